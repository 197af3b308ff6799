//! What the worker asks of the operating system, and does without where there is no such thing.

pub(super) use imp::*;

/// Where this is false, SQLite is given no temporary disk at all.
pub(super) const MEASURES_TEMP: bool = cfg!(target_os = "linux");

#[cfg(unix)]
mod imp {
    use std::fs::{self, File, Metadata};
    use std::os::unix::fs::MetadataExt;

    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc;
    use nix::sys::resource::{Resource, setrlimit};
    use nix::sys::signal::{SigSet, Signal};

    use crate::Limits;
    use crate::limits::MIB;

    /// The bytes that SQLite locks: <https://sqlite.org/fileformat.html#the_lock_byte_page>.
    const PENDING_BYTE: libc::off_t = 0x4000_0000;
    const FIRST_SHARED_BYTE: libc::off_t = PENDING_BYTE + 2;

    /// Each step fails only where a stricter limit is already in force, or the system has none.
    pub(in crate::worker) fn confine(limits: &Limits) {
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

    pub(in crate::worker) fn inode(file: &Metadata) -> u64 {
        file.ino()
    }

    pub(in crate::worker) fn is_orphan(server: u32) -> bool {
        std::os::unix::process::parent_id() != server
    }

    /// The size of the open files that have no name, as SQLite's temporary files have none.
    pub(in crate::worker) fn temp_bytes() -> u64 {
        let open = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        // A database that has been replaced has no name either, but it is not open for writing.
        let writable = open.filter(|link| link.metadata().is_ok_and(|m| m.mode() & 0o200 != 0));
        let files = writable.filter_map(|link| fs::metadata(link.path()).ok());
        files.filter(|file| file.is_file() && file.nlink() == 0).map(|file| file.len()).sum()
    }

    /// Whether another process is ready to commit, and is waiting for readers to finish.
    pub(in crate::worker) fn writer_is_waiting(database: &File) -> bool {
        write_locked(database, PENDING_BYTE) && !write_locked(database, FIRST_SHARED_BYTE)
    }

    fn write_locked(file: &File, byte: libc::off_t) -> bool {
        let mut lock = libc::flock {
            l_type: libc::F_RDLCK as _,
            l_whence: libc::SEEK_SET as _,
            l_start: byte,
            l_len: 1,
            l_pid: 0,
            #[cfg(target_os = "freebsd")]
            l_sysid: 0,
        };
        fcntl(file, FcntlArg::F_GETLK(&mut lock)).is_ok()
            && lock.l_type == libc::F_WRLCK as libc::c_short
    }
}

#[cfg(not(unix))]
mod imp {
    use std::fs::{File, Metadata};

    pub(in crate::worker) fn confine(_: &crate::Limits) {}

    pub(in crate::worker) fn inode(_: &Metadata) -> u64 {
        0
    }

    pub(in crate::worker) fn is_orphan(_: u32) -> bool {
        false
    }

    pub(in crate::worker) fn temp_bytes() -> u64 {
        0
    }

    pub(in crate::worker) fn writer_is_waiting(_: &File) -> bool {
        false
    }
}
