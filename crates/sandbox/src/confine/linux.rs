//! Confinement on Linux: Landlock, a filter for what it misses, and read-only mounts if allowed.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use nix::errno::Errno;
use nix::libc;
use seccompiler::BpfProgram;

use super::confinement::Confinement;
use super::filter::{self, Filters};
use super::handover::Handover;
use super::mounts::Mounts;
use super::permissions::Permissions;
use super::rules::{self, Paths};
use super::unavailable::Unavailable;

/// The first versions of Landlock that confine TCP, signals and Unix sockets with a path.
const WITH_TCP: i64 = 4;
const WITH_SIGNALS: i64 = 6;
const WITH_UNIX_SOCKETS: i64 = 9;

pub(super) fn describe() -> Result<String, Unavailable> {
    let version = landlock_version()?;
    let mut text = format!("Landlock {version}, seccomp");
    if has_namespaces().map_err(Unavailable::Namespace)? {
        text += ", read-only mounts";
    }
    if version < WITH_SIGNALS {
        text += "; signals not confined";
    }
    Ok(text)
}

fn landlock_version() -> Result<i64, Unavailable> {
    const ASK_VERSION: u32 = 1;
    filter::architecture()?;
    // SAFETY: with this flag the call reads no memory.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, ASK_VERSION) };
    match Errno::result(version) {
        Ok(version @ WITH_TCP..) => Ok(version),
        Ok(version) => Err(Unavailable::OldLandlock(version)),
        Err(Errno::EOPNOTSUPP) => Err(Unavailable::LandlockOff),
        Err(_) => Err(Unavailable::NoLandlock),
    }
}

/// Found by trying, once: Ubuntu grants a user namespace, and then refuses to mount in it.
fn has_namespaces() -> io::Result<bool> {
    static KNOWN: OnceLock<bool> = OnceLock::new();
    if let Some(known) = KNOWN.get() {
        return Ok(*known);
    }
    let mounts = Mounts::new(&Paths::default())?;
    let mut command = Command::new("/");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: the closure makes only system calls. It exits, so no program is run.
    unsafe { command.pre_exec(move || libc::_exit(mounts.enter().is_err().into())) };
    let works = command.status()?.success();
    Ok(*KNOWN.get_or_init(|| works))
}

/// A confinement that a forked child can enter without allocating.
pub(crate) struct Prepared {
    ruleset: OwnedFd,
    mounts: Option<Mounts>,
    programs: Vec<BpfProgram>,
    handover: Option<Handover>,
    /// What these were made from.
    filters: Filters,
    paths: Paths,
}

impl Prepared {
    pub(crate) fn new(confinement: &Confinement) -> io::Result<Self> {
        Self::with_paths(confinement, Paths::resolve(confinement)?)
    }

    /// One that hides nothing, which is much quicker to make.
    pub(crate) fn unwalled(confinement: &Confinement) -> io::Result<Self> {
        Self::with_paths(confinement, Paths::default())
    }

    fn with_paths(confinement: &Confinement, paths: Paths) -> io::Result<Self> {
        let version =
            landlock_version().map_err(|why| io::Error::new(io::ErrorKind::Unsupported, why))?;
        let with_mounts = !confinement.like_an_older_system && has_namespaces()?;
        let filters = Filters {
            confinement: confinement.clone(),
            unix_sockets: !confinement.like_an_older_system && version >= WITH_UNIX_SOCKETS,
            ignores_metadata: !with_mounts && !confinement.installs,
        };
        Ok(Self {
            ruleset: rules::build(confinement, &paths)?,
            mounts: with_mounts.then(|| Mounts::new(&paths)).transpose()?,
            programs: filters.answering(None)?,
            handover: None,
            filters,
            paths,
        })
    }

    /// Has the child stop at the `watched` calls, and send the means to answer them on `socket`.
    pub(crate) fn notify(&mut self, watched: &[i64], socket: OwnedFd) -> io::Result<Permissions> {
        self.programs = self.filters.answering(Some(watched))?;
        self.handover = Some(Handover { filter: self.filters.notifying(watched)?, socket });
        Ok(Permissions::new(
            self.filters.confinement.clone(),
            self.paths.clone(),
            self.mounts.as_ref().and_then(Mounts::shared_memory),
            self.filters.ignores_metadata,
        ))
    }

    /// For a child that has no keeper, and needs no namespace.
    pub(crate) fn restrict_on_spawn(self, command: &mut Command) {
        // SAFETY: the closure makes only system calls, on data that was prepared before the fork.
        unsafe { command.pre_exec(move || self.restrict()) };
    }

    /// In the child, while it is still our user.
    pub(crate) fn enter_namespace(&self) -> io::Result<()> {
        let Some(mounts) = &self.mounts else { return Ok(()) };
        if let Some(shared_memory) = mounts.enter()? {
            self.allow_files_in(&shared_memory)?;
        }
        Ok(())
    }

    /// The `landlock` crate does not promise to do this without allocating.
    fn allow_files_in(&self, folder: &OwnedFd) -> nix::Result<()> {
        #[repr(C, packed)]
        struct PathBeneath(u64, i32);
        const PATH_BENEATH: u32 = 1;
        let rule = PathBeneath(rules::plain_files(), folder.as_raw_fd());
        let ruleset = self.ruleset.as_raw_fd();
        // SAFETY: the rule has the layout of `landlock_path_beneath_attr`, and outlives the call.
        let result = unsafe {
            libc::syscall(libc::SYS_landlock_add_rule, ruleset, PATH_BENEATH, &raw const rule, 0)
        };
        Errno::result(result).map(drop)
    }

    /// In the child, last.
    pub(crate) fn restrict(&self) -> io::Result<()> {
        nix::sys::prctl::set_no_new_privs()?;
        drop_capabilities()?;
        // SAFETY: neither call reads memory, and no descriptor closes before `exec`.
        unsafe {
            // A descriptor that we inherited would be a way out.
            let on_exec = libc::CLOSE_RANGE_CLOEXEC;
            Errno::result(libc::syscall(libc::SYS_close_range, 3, u32::MAX, on_exec))?;
            let ruleset = self.ruleset.as_raw_fd();
            Errno::result(libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0))?;
        }
        for filter in &self.programs {
            seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
        }
        Ok(self.handover.as_ref().map_or(Ok(()), Handover::install)?)
    }
}

/// Root keeps only its right to pass over file modes, which it may need to read a server in
/// someone's home. With no new privileges, `exec` gives none of the others back.
fn drop_capabilities() -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    const DAC_OVERRIDE: u32 = 1 << 1;
    let mut header = [VERSION_3, 0];
    // Effective, permitted and inheritable, for the low and then the high capabilities.
    let mut sets = [0_u32; 6];
    // SAFETY: both arrays have the layout that version 3 prescribes.
    unsafe {
        Errno::result(libc::syscall(libc::SYS_capget, &raw mut header, &raw mut sets))?;
        let kept = sets[1] & DAC_OVERRIDE;
        sets = [kept, kept, 0, 0, 0, 0];
        Errno::result(libc::syscall(libc::SYS_capset, &raw mut header, &raw const sets)).map(drop)
    }
}
