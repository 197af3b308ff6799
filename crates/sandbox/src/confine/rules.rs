//! The Landlock rules. They can only allow, so a folder is hidden by allowing all around it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, NetPort, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope, make_bitflags,
};
use nix::libc;

use super::confinement::Confinement;
use crate::{cannot, scratch};

/// The newest version that was tried. An older kernel enforces the part that it knows.
const VERSION: ABI = ABI::V9;
const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | Execute});
pub(super) const HARMLESS_DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

/// A confinement's paths, canonical.
#[derive(Clone, Default)]
pub(super) struct Paths {
    pub(super) writable: Vec<PathBuf>,
    pub(super) readable: Vec<PathBuf>,
    pub(super) hidden: Vec<PathBuf>,
}

impl Paths {
    pub(super) fn resolve(confinement: &Confinement) -> io::Result<Self> {
        let existing = |paths: &[PathBuf], action| -> io::Result<Vec<PathBuf>> {
            paths.iter().map(|path| path.canonicalize().map_err(cannot(action, path))).collect()
        };
        let mut hidden = scratch::roots();
        for path in &confinement.hidden {
            hidden.push(canonical_once_made(path).map_err(cannot("hide", path))?);
        }
        Ok(Self {
            writable: existing(&confinement.writable, "allow writing to")?,
            readable: existing(&confinement.readable, "allow reading")?,
            hidden,
        })
    }
}

fn canonical_once_made(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Err(error), Some((parent, name))) if error.kind() == io::ErrorKind::NotFound => {
            Ok(canonical_once_made(parent)?.join(name))
        }
        (result, _) => result,
    }
}

/// What shared memory and semaphores need of `/dev/shm`.
pub(super) fn plain_files() -> u64 {
    make_bitflags!(AccessFs::{ReadFile | WriteFile | Truncate | MakeReg | RemoveFile}).bits()
}

pub(super) fn build(confinement: &Confinement, paths: &Paths) -> io::Result<OwnedFd> {
    let ruleset = with_ports(confinement).map_err(io::Error::other)?;
    let mut rules = Rules { ruleset, hidden: &paths.hidden };
    let root = Path::new("/");
    // Python lists a folder to import from it, and that folder may hold a hidden one.
    rules.allow(root, AccessFs::ReadDir.into())?;
    rules.allow_around_hidden(root, READ)?;
    for path in &paths.readable {
        rules.allow_around_hidden(path, READ)?;
    }
    let write = AccessFs::from_all(VERSION) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    for path in &paths.writable {
        rules.allow_around_hidden(path, write)?;
    }
    for device in HARMLESS_DEVICES {
        rules.allow(Path::new(device), AccessFs::WriteFile | AccessFs::IoctlDev)?;
    }
    Option::from(rules.ruleset).ok_or_else(|| io::Error::other("Landlock made no rule set"))
}

fn with_ports(confinement: &Confinement) -> Result<RulesetCreated, RulesetError> {
    let ruleset = Ruleset::default().handle_access(AccessFs::from_all(VERSION))?;
    let ruleset = ruleset.scope(Scope::from_all(VERSION))?;
    if !confinement.closed.is_empty() {
        let open = (1..=u16::MAX).filter(|port| !confinement.closed.contains(port));
        let rules = open.map(|port| Ok(NetPort::new(port, AccessNet::ConnectTcp)));
        return ruleset.handle_access(AccessNet::ConnectTcp)?.create()?.add_rules(rules);
    }
    if confinement.whole_network {
        return ruleset.create();
    }
    let tcp = AccessNet::BindTcp | AccessNet::ConnectTcp;
    let mut ruleset = ruleset.handle_access(tcp)?.create()?;
    for &port in confinement.connect.iter().chain(&confinement.connect_local) {
        ruleset = ruleset.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
    }
    for &port in &confinement.bind {
        ruleset = ruleset.add_rule(NetPort::new(port, tcp))?;
    }
    Ok(ruleset)
}

struct Rules<'a> {
    ruleset: RulesetCreated,
    hidden: &'a [PathBuf],
}

impl Rules<'_> {
    /// Allows `path`, but for the hidden folders inside it.
    fn allow_around_hidden(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        if !self.hidden.iter().any(|hidden| hidden != path && hidden.starts_with(path)) {
            return self.allow(path, access);
        }
        for name in self.names_in(path).map_err(cannot("list", path))? {
            // The scratch folders of other runs are no more a server's business than our own.
            let is_scratch = name.as_encoded_bytes().starts_with(scratch::PREFIX.as_bytes());
            let path = path.join(name);
            if !is_scratch && !self.hidden.contains(&path) {
                self.allow_around_hidden(&path, access)?;
            }
        }
        Ok(())
    }

    /// In a folder that we may enter but not list, as `/home` can be, we know only the way through.
    fn names_in(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        if let Some(entries) = within_reach(fs::read_dir(folder))? {
            return entries.map(|entry| Ok(entry?.file_name())).collect();
        }
        let below = self.hidden.iter().filter_map(|hidden| hidden.strip_prefix(folder).ok());
        Ok(below.filter_map(|rest| Some(rest.iter().next()?.to_owned())).collect())
    }

    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        // A link is not followed: where it leads has a rule of its own, or is hidden.
        let flags = libc::O_PATH | libc::O_NOFOLLOW;
        let opened = File::options().read(true).custom_flags(flags).open(path);
        let Some(file) = within_reach(opened).map_err(cannot("open", path))? else { return Ok(()) };
        // For a file, the crate leaves out the rights that only a folder can have.
        (&mut self.ruleset).add_rule(PathBeneath::new(file, access)).map_err(io::Error::other)?;
        Ok(())
    }
}

/// What has just been removed, or is closed to us, needs no rule.
fn within_reach<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotFound, PermissionDenied};
    match result {
        Err(error) if matches!(error.kind(), NotFound | PermissionDenied) => Ok(None),
        other => other.map(Some),
    }
}
