//! What the worker asks of the operating system, and does without where there is no such thing.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

pub(super) use imp::*;

/// Where this is false, SQLite is given no temporary disk at all.
pub(super) const MEASURES_TEMP: bool = cfg!(target_os = "linux");

/// Which file is at a path, and in what state.
#[derive(PartialEq)]
pub(super) struct Version {
    modified: Option<SystemTime>,
    pub(super) bytes: u64,
    pub(super) inode: u64,
}

impl Version {
    pub(super) fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self { modified: file.modified().ok(), bytes: file.len(), inode: inode(&file) })
    }
}

#[cfg(unix)]
mod imp {
    use std::fs::{self, File, Metadata};
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::fs::{FileExt, MetadataExt};
    use std::time::Duration;

    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc;
    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
    use nix::sys::resource::{Resource, setrlimit};
    use nix::sys::signal::{SigSet, Signal};

    use crate::Limits;
    use crate::limits::MIB;

    /// The bytes that SQLite locks: <https://sqlite.org/fileformat.html#the_lock_byte_page>.
    const PENDING_BYTE: i64 = 0x4000_0000;
    const FIRST_SHARED_BYTE: i64 = PENDING_BYTE + 2;
    const SHARED_BYTES: i64 = 510;

    /// Each step fails only where a stricter limit is already in force, or the system has none.
    pub(crate) fn confine(limits: &Limits) {
        // A crash must not write the data to a file.
        let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        // SQLite limits its own heap. This also covers what is allocated around it.
        let data = (limits.max_memory + 32) * MIB + 16 * limits.max_chars as u64;
        let _ = setrlimit(Resource::RLIMIT_DATA, data as _, data as _);
        // These go to the whole process group, and the server may want to finish its calls first.
        let _ = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]).thread_block();
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_name(c"sqlite-worker");
    }

    pub(crate) fn inode(file: &Metadata) -> u64 {
        file.ino()
    }

    pub(crate) fn is_orphan(server: u32) -> bool {
        std::os::unix::process::parent_id() != server
    }

    /// The size of the open files that have no name, as SQLite's temporary files have none.
    pub(crate) fn temp_bytes() -> u64 {
        let open = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        // A database that has been replaced has no name either, but it is not open for writing.
        let writable = open.filter(|link| link.metadata().is_ok_and(|m| m.mode() & 0o200 != 0));
        let files = writable.filter_map(|link| fs::metadata(link.path()).ok());
        files.filter(|file| file.is_file() && file.nlink() == 0).map(|file| file.len()).sum()
    }

    /// Whether another process is ready to commit, and is waiting for readers to finish.
    pub(crate) fn writer_is_waiting(database: &File) -> bool {
        write_locked(database, PENDING_BYTE) && !write_locked(database, FIRST_SHARED_BYTE)
    }

    /// The process whose lock keeps readers out: its id, and its name where that can be had.
    pub(crate) fn exclusive_holder(database: &File) -> Option<String> {
        let holder = |byte| conflict(database, libc::F_RDLCK, byte);
        let id = holder(FIRST_SHARED_BYTE).or_else(|| holder(PENDING_BYTE))?;
        // The id is 0 for a process in another namespace.
        let name = fs::read_to_string(format!("/proc/{id}/comm")).ok();
        let name = name.map(|name| format!(" ({})", name.trim().escape_debug()));
        (id > 0).then(|| format!("{id}{}", name.unwrap_or_default()))
    }

    /// Whether another process has any lock on the byte.
    pub(crate) fn is_locked(file: &File, byte: i64) -> bool {
        conflict(file, libc::F_WRLCK, byte).is_some()
    }

    /// Takes a reader's lock as SQLite does, giving way to a writer that is waiting.
    pub(crate) fn lock_database(database: &File) -> bool {
        !write_locked(database, PENDING_BYTE)
            && lock_shared(database, FIRST_SHARED_BYTE, SHARED_BYTES)
    }

    pub(crate) fn lock_shared(file: &File, start: i64, bytes: i64) -> bool {
        fcntl(file, FcntlArg::F_SETLK(&range(libc::F_RDLCK, start, bytes))).is_ok()
    }

    /// Drops all of this process's locks on the file, through whichever descriptor they were taken.
    pub(crate) fn unlock(file: &File) -> bool {
        fcntl(file, FcntlArg::F_SETLK(&range(libc::F_UNLCK, 0, 0))).is_ok()
    }

    pub(crate) fn byte_at(file: &File, offset: u64) -> Option<u8> {
        let mut byte = [0];
        file.read_exact_at(&mut byte, offset).ok().map(|()| byte[0])
    }

    pub(crate) fn input_comes_within(time: Duration) -> bool {
        let input = io::stdin();
        let time = PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX);
        poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], time) != Ok(0)
    }

    fn write_locked(file: &File, byte: i64) -> bool {
        conflict(file, libc::F_RDLCK, byte).is_some()
    }

    /// The process that would keep this one from taking a lock of that kind.
    fn conflict(file: &File, kind: impl Into<i32>, byte: i64) -> Option<libc::pid_t> {
        let mut lock = range(kind, byte, 1);
        fcntl(file, FcntlArg::F_GETLK(&mut lock)).ok()?;
        (lock.l_type != libc::F_UNLCK as libc::c_short).then_some(lock.l_pid)
    }

    fn range(kind: impl Into<i32>, start: i64, bytes: i64) -> libc::flock {
        libc::flock {
            l_type: kind.into() as _,
            l_whence: libc::SEEK_SET as _,
            l_start: start as _,
            l_len: bytes as _,
            l_pid: 0,
            #[cfg(target_os = "freebsd")]
            l_sysid: 0,
        }
    }
}

#[cfg(not(unix))]
mod imp {
    use std::fs::{File, Metadata};

    pub(crate) fn confine(_: &crate::Limits) {}

    pub(crate) fn inode(_: &Metadata) -> u64 {
        0
    }

    pub(crate) fn is_orphan(_: u32) -> bool {
        false
    }

    pub(crate) fn temp_bytes() -> u64 {
        0
    }

    pub(crate) fn writer_is_waiting(_: &File) -> bool {
        false
    }

    pub(crate) fn exclusive_holder(_: &File) -> Option<String> {
        None
    }

    pub(crate) fn is_locked(_: &File, _: i64) -> bool {
        false
    }

    pub(crate) fn lock_database(_: &File) -> bool {
        false
    }

    pub(crate) fn lock_shared(_: &File, _: i64, _: i64) -> bool {
        false
    }

    pub(crate) fn unlock(_: &File) -> bool {
        false
    }

    pub(crate) fn byte_at(_: &File, _: u64) -> Option<u8> {
        None
    }

    /// So the database is closed after every job.
    pub(crate) fn input_comes_within(_: std::time::Duration) -> bool {
        false
    }
}
