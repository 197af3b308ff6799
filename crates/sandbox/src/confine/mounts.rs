//! A mount namespace in which all is read-only but the writable paths, and `/dev/shm` is private.
//! Unlike Landlock, it also protects a file's mode, owner and times.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::libc;
use nix::sys::stat::Mode;
use nix::unistd::{Gid, Uid, write};

use super::rules::Paths;

const SHARED_MEMORY: &str = "/dev/shm";

pub(super) struct Mounts {
    writable: Vec<CString>,
    private_shared_memory: bool,
    /// An ordinary user needs a user namespace, in which these map them to themselves.
    id_maps: Option<(String, String)>,
}

impl Mounts {
    pub(super) fn new(paths: &Paths) -> io::Result<Self> {
        let writable = paths.writable.iter().map(|path| CString::new(path.as_os_str().as_bytes()));
        let mut named = paths.writable.iter().chain(&paths.readable).chain(&paths.hidden);
        let in_use = named.any(|path| path.starts_with(SHARED_MEMORY));
        let uid = Uid::effective();
        let gid = Gid::effective();
        Ok(Self {
            writable: writable.collect::<Result<_, _>>()?,
            private_shared_memory: !in_use && Path::new(SHARED_MEMORY).is_dir(),
            id_maps: (!uid.is_root()).then(|| (format!("{uid} {uid} 1"), format!("{gid} {gid} 1"))),
        })
    }

    /// The folder that the tree gets an empty one of its own for.
    pub(super) fn shared_memory(&self) -> Option<&'static Path> {
        self.private_shared_memory.then_some(Path::new(SHARED_MEMORY))
    }

    /// In a forked child. Gives the private `/dev/shm`, if it made one.
    pub(super) fn enter(&self) -> nix::Result<Option<OwnedFd>> {
        let user = if self.id_maps.is_some() { libc::CLONE_NEWUSER } else { 0 };
        // SAFETY: it reads no memory.
        Errno::result(unsafe { libc::unshare(libc::CLONE_NEWNS | user) })?;
        if let Some((uid_map, gid_map)) = &self.id_maps {
            write_to(c"/proc/self/setgroups", "deny")?;
            write_to(c"/proc/self/uid_map", uid_map)?;
            write_to(c"/proc/self/gid_map", gid_map)?;
        }
        // First of all, so that nothing below reaches the machine's own mounts.
        mount(c"none", c"/", libc::MS_REC | libc::MS_PRIVATE)?;
        if !self.writable.iter().any(|path| path.as_c_str() == c"/") {
            self.make_the_rest_read_only()?;
        }
        if !self.private_shared_memory {
            return Ok(None);
        }
        mount(c"tmpfs", c"/dev/shm", libc::MS_NOSUID | libc::MS_NODEV)?;
        open(c"/dev/shm", OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).map(Some)
    }

    fn make_the_rest_read_only(&self) -> nix::Result<()> {
        change_mounts(c"/", libc::AT_RECURSIVE, libc::MOUNT_ATTR_RDONLY, 0)?;
        for path in &self.writable {
            mount(path, path, libc::MS_BIND | libc::MS_REC)?;
            // The first fails if a mount below it was read-only to begin with.
            change_mounts(path, libc::AT_RECURSIVE, 0, libc::MOUNT_ATTR_RDONLY)
                .or_else(|_| change_mounts(path, 0, 0, libc::MOUNT_ATTR_RDONLY))?;
        }
        // The working folder is still the one on the read-only mount underneath.
        let mut folder = [0; libc::PATH_MAX as usize];
        // SAFETY: `getcwd` writes a terminated path within the length given, or fails.
        unsafe {
            if !libc::getcwd(folder.as_mut_ptr(), folder.len()).is_null() {
                libc::chdir(folder.as_ptr());
            }
        }
        Ok(())
    }
}

fn write_to(path: &CStr, text: &str) -> nix::Result<()> {
    write(open(path, OFlag::O_WRONLY, Mode::empty())?, text.as_bytes()).map(drop)
}

/// `source` is also the type of file system, which only a new one heeds.
fn mount(source: &CStr, target: &CStr, flags: libc::c_ulong) -> nix::Result<()> {
    let source = source.as_ptr();
    // SAFETY: the strings are terminated, and outlive the call.
    Errno::result(unsafe { libc::mount(source, target.as_ptr(), source, flags, null()) }).map(drop)
}

fn change_mounts(path: &CStr, flags: libc::c_int, set: u64, clear: u64) -> nix::Result<()> {
    let change = libc::mount_attr { attr_set: set, attr_clr: clear, propagation: 0, userns_fd: 0 };
    let call = libc::SYS_mount_setattr;
    let size = size_of_val(&change);
    // SAFETY: the path is terminated, and `change` has the size given.
    let result = unsafe {
        libc::syscall(call, libc::AT_FDCWD, path.as_ptr(), flags, &raw const change, size)
    };
    Errno::result(result).map(drop)
}
