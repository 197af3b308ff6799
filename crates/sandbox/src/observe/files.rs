//! The calls that name a file or run a program.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::libc::{self, AT_FDCWD};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::caller::Caller;
use super::log::{Log, MOST_BYTES, Written};
use super::notify::Answer;
use crate::activity::{Access, Event, FileUse, Program};
use crate::confine::{Permissions, SYS_FCHMODAT2, changes_metadata};

pub(super) const CALLS: &[i64] = &[
    libc::SYS_openat,
    libc::SYS_openat2,
    libc::SYS_newfstatat,
    libc::SYS_statx,
    libc::SYS_faccessat,
    libc::SYS_faccessat2,
    libc::SYS_readlinkat,
    libc::SYS_chdir,
    libc::SYS_truncate,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_symlinkat,
    libc::SYS_linkat,
    libc::SYS_unlinkat,
    #[cfg(not(target_arch = "riscv64"))]
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_execve,
    libc::SYS_execveat,
    libc::SYS_exit_group,
];

/// Those that newer architectures have left out.
#[cfg(target_arch = "x86_64")]
pub(super) const OLD_CALLS: &[i64] = &[
    libc::SYS_open,
    libc::SYS_creat,
    libc::SYS_stat,
    libc::SYS_lstat,
    libc::SYS_access,
    libc::SYS_readlink,
    libc::SYS_mkdir,
    libc::SYS_mknod,
    libc::SYS_symlink,
    libc::SYS_link,
    libc::SYS_unlink,
    libc::SYS_rmdir,
    libc::SYS_rename,
    libc::SYS_chmod,
    libc::SYS_chown,
    libc::SYS_lchown,
];
#[cfg(not(target_arch = "x86_64"))]
pub(super) const OLD_CALLS: &[i64] = &[];

/// Where a call has its path: the arguments that hold the folder to start at, and the name.
type Place = (Option<usize>, usize);
const FIRST: Place = (None, 0);
const AT: Place = (Some(0), 1);

pub(super) fn answer(caller: &Caller, permissions: &Permissions, log: &Log) -> io::Result<Answer> {
    let call = FileCall { caller, permissions, log };
    match caller.call {
        libc::SYS_openat => return call.open(AT, caller.int(2), false),
        libc::SYS_openat2 => {
            let [flags, resolve] = [0, 16].map(|at| caller.word(caller.args[2].wrapping_add(at)));
            let stays_beneath = resolve? & (libc::RESOLVE_BENEATH | libc::RESOLVE_IN_ROOT) != 0;
            return call.open(AT, flags? as i32, stays_beneath);
        }
        libc::SYS_newfstatat | libc::SYS_statx | libc::SYS_faccessat | libc::SYS_faccessat2 => {
            call.look(AT)?;
        }
        // `realpath` asks after each part of a path with this.
        libc::SYS_readlinkat => call.look(AT)?,
        libc::SYS_chdir => call.look(FIRST)?,
        libc::SYS_truncate => call.change(FIRST, Access::Replace)?,
        libc::SYS_mkdirat | libc::SYS_mknodat => call.change(AT, Access::Make)?,
        libc::SYS_symlinkat => call.change((Some(1), 2), Access::Make)?,
        libc::SYS_linkat => call.change((Some(2), 3), Access::Make)?,
        libc::SYS_unlinkat => call.change(AT, Access::Remove)?,
        #[cfg(not(target_arch = "riscv64"))]
        libc::SYS_renameat => call.rename(AT, (Some(2), 3))?,
        libc::SYS_renameat2 => call.rename(AT, (Some(2), 3))?,
        libc::SYS_fchmodat | SYS_FCHMODAT2 | libc::SYS_fchownat | libc::SYS_utimensat => {
            call.change(AT, Access::Touch)?;
        }
        libc::SYS_execve => call.run(FIRST)?,
        libc::SYS_execveat => call.run(AT)?,
        libc::SYS_exit_group => log.push(Event::Exit(caller.args[0] as u8)),
        #[cfg(target_arch = "x86_64")]
        old => match old {
            libc::SYS_open => return call.open(FIRST, caller.int(1), false),
            libc::SYS_creat => {
                return call.open(FIRST, libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, false);
            }
            libc::SYS_stat | libc::SYS_lstat | libc::SYS_access | libc::SYS_readlink => {
                call.look(FIRST)?
            }
            libc::SYS_mkdir | libc::SYS_mknod => call.change(FIRST, Access::Make)?,
            libc::SYS_symlink | libc::SYS_link => call.change((None, 1), Access::Make)?,
            libc::SYS_unlink | libc::SYS_rmdir => call.change(FIRST, Access::Remove)?,
            libc::SYS_rename => call.rename(FIRST, (None, 1))?,
            _ => call.change(FIRST, Access::Touch)?,
        },
        #[cfg(not(target_arch = "x86_64"))]
        _ => {}
    }
    Ok(usual_answer(caller.call, permissions))
}

pub(super) fn usual_answer(call: i64, permissions: &Permissions) -> Answer {
    match permissions.ignores_metadata && changes_metadata(call) {
        true => Answer::Pretend,
        false => Answer::Continue,
    }
}

struct FileCall<'a> {
    caller: &'a Caller,
    permissions: &'a Permissions,
    log: &'a Log,
}

impl FileCall<'_> {
    fn folder(&self, (folder, _): Place) -> i32 {
        folder.map_or(AT_FDCWD, |index| self.caller.int(index))
    }

    /// There is none if the call is about a descriptor, whose opening was seen.
    fn path(&self, place: Place) -> io::Result<Option<PathBuf>> {
        let at = self.caller.args[place.1];
        let name = if at == 0 { Default::default() } else { self.caller.text(at)? };
        if name.is_empty() {
            return Ok(None);
        }
        self.caller.absolute(self.folder(place), name.into()).map(Some)
    }

    /// A start-up makes thousands of these, and none of them matters.
    fn look(&self, place: Place) -> io::Result<()> {
        if self.log.has_started()
            && let Some(path) = self.path(place)?
        {
            let file = FileUse { path, access: Access::Look, exists: false, refused: false };
            self.log.push(Event::File(file));
        }
        Ok(())
    }

    fn change(&self, place: Place, access: Access) -> io::Result<()> {
        let Some(path) = self.path(place)? else { return Ok(()) };
        let (path, exists) = resolve(&path, false);
        // Making a folder that is there already is how programs make sure of it.
        let access = if access == Access::Make && exists { Access::Look } else { access };
        if access == Access::Remove && self.is_outside(&path) {
            self.log.catch_up_on_files();
        }
        self.record(path, access, exists);
        Ok(())
    }

    fn rename(&self, from: Place, to: Place) -> io::Result<()> {
        self.change(from, Access::Remove)?;
        if let Some((path, _)) = self.path(to)?.map(|path| resolve(&path, false))
            && self.is_outside(&path)
            && self.permissions.may_change(&path)
        {
            self.log.follow_file(Written { path, stand_in: None, from: 0 });
        }
        self.change(to, Access::Replace)
    }

    fn open(&self, place: Place, flags: i32, stays_beneath: bool) -> io::Result<Answer> {
        let Some(named) = self.path(place)? else { return Ok(Answer::Continue) };
        let has = |flag| flags & flag == flag;
        let (path, exists) = resolve(&named, !has(libc::O_NOFOLLOW));
        let start = || self.caller.absolute(self.folder(place), PathBuf::new());
        let access = match flags & libc::O_ACCMODE {
            _ if has(libc::O_PATH) => Access::Look,
            // The kernel refuses it, as the program has asked.
            _ if stays_beneath && !path.starts_with(start()?) => Access::Look,
            _ if has(libc::O_TRUNC) => Access::Replace,
            libc::O_RDONLY if has(libc::O_DIRECTORY) => Access::List,
            libc::O_RDONLY if exists || !has(libc::O_CREAT) => Access::Read,
            _ if has(libc::O_APPEND) => Access::Append,
            _ => Access::Write,
        };
        let refused = self.record(path.clone(), access, exists);
        if !access.changes() || !self.is_outside(&path) {
            return Ok(Answer::Continue);
        }
        if !refused {
            let kept = fs::metadata(&path).ok().filter(|_| access != Access::Replace);
            let from = kept.map_or(0, |file| file.len());
            self.log.follow_file(Written { path, stand_in: None, from });
            return Ok(Answer::Continue);
        }
        // A program that also reads the file, as SQLite does, would be misled by an empty one.
        let only_writes = flags & libc::O_ACCMODE == libc::O_WRONLY;
        let would_open = match exists {
            true => path.is_file() && !has(libc::O_EXCL),
            false => has(libc::O_CREAT) && path.parent().is_some_and(Path::is_dir),
        };
        if !(only_writes && would_open && self.log.has_started()) {
            return Ok(Answer::Continue);
        }
        let stand_in = file_in_memory()?;
        let descriptor = stand_in.try_clone()?.into();
        self.log.follow_file(Written { path, stand_in: Some(stand_in), from: 0 });
        Ok(Answer::Descriptor { descriptor, close_on_exec: has(libc::O_CLOEXEC) })
    }

    fn run(&self, place: Place) -> io::Result<()> {
        let path = match self.path(place)? {
            Some(path) => path,
            None => self.caller.absolute(self.folder(place), PathBuf::new())?,
        };
        let args = self.caller.texts(self.caller.args[place.1 + 1])?.into_iter().skip(1).collect();
        let started_by = self.caller.executable()?;
        self.log.push(Event::Run(Program { exists: path.is_file(), path, args, started_by }));
        Ok(())
    }

    /// Says whether the confinement refuses it.
    fn record(&self, path: PathBuf, access: Access, exists: bool) -> bool {
        let refused = match access {
            Access::Look | Access::List => false,
            Access::Read => exists && !self.permissions.may_read(&path),
            _ => !self.permissions.may_change(&path),
        };
        self.log.push(Event::File(FileUse { path, access, exists, refused }));
        refused
    }

    fn is_outside(&self, path: &Path) -> bool {
        !is_special(path) && !self.permissions.is_own(path)
    }
}

/// These mean one thing to the caller and another to us.
fn is_special(path: &Path) -> bool {
    (path.starts_with("/proc") || path.starts_with("/dev") && !path.starts_with("/dev/shm"))
        && !path.components().any(|part| part == Component::ParentDir)
}

/// Where a path leads, and whether something is there.
pub(super) fn resolve(path: &Path, follow_last: bool) -> (PathBuf, bool) {
    if is_special(path) {
        return (path.to_owned(), true);
    }
    let flags = libc::O_PATH | if follow_last { 0 } else { libc::O_NOFOLLOW };
    let real = |path: &Path, flags| {
        let file = File::options().read(true).custom_flags(flags).open(path).ok()?;
        fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
    };
    if let Some(found) = real(path, flags) {
        return (found, true);
    }
    let mut above = path.ancestors().skip(1);
    let found = above
        .find_map(|folder| Some((real(folder, libc::O_PATH)?, path.strip_prefix(folder).ok()?)));
    let (mut resolved, rest) = found.unwrap_or((PathBuf::new(), path));
    for part in rest.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(part),
        }
    }
    (resolved, false)
}

/// It has a fixed size, so that it cannot fill our memory. Its position tells how much was written.
fn file_in_memory() -> io::Result<File> {
    let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
    let file = File::from(memfd_create(c"stand-in", flags)?);
    file.set_len(MOST_BYTES as u64)?;
    fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_GROW))?;
    Ok(file)
}
