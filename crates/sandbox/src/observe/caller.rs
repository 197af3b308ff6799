//! The thread that made a stopped call: its arguments, memory and descriptors.

#![allow(unsafe_code)]

use std::ffi::OsString;
use std::fs;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::libc;

/// No page is smaller, so a read that stops at a multiple of this touches only one.
const PAGE: u64 = 4096;
/// The kernel's limit on one argument of a program.
const LONGEST_TEXT: usize = 128 << 10;
const MOST_ARGUMENTS: u64 = 4096;

pub(super) struct Caller {
    pub(super) id: u64,
    pub(super) call: i64,
    pub(super) args: [u64; 6],
    thread: u32,
}

pub(super) enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
    Abstract(String),
    Other,
}

impl Caller {
    pub(super) fn new(call: &libc::seccomp_notif) -> Self {
        Self { id: call.id, call: call.data.nr.into(), args: call.data.args, thread: call.pid }
    }

    /// An argument of C's type `int`, whose upper half may hold anything.
    pub(super) fn int(&self, index: usize) -> i32 {
        self.args[index] as i32
    }

    pub(super) fn bytes(&self, at: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0_u8; count];
        let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: count };
        let theirs = libc::iovec { iov_base: at as *mut libc::c_void, iov_len: count };
        // SAFETY: at most `count` bytes are written, to a buffer of that size.
        let read =
            unsafe { libc::process_vm_readv(self.thread.cast_signed(), &ours, 1, &theirs, 1, 0) };
        match Errno::result(read)?.unsigned_abs() == count {
            true => Ok(bytes),
            false => Err(Errno::EFAULT.into()),
        }
    }

    /// A pointer or a size.
    pub(super) fn word(&self, at: u64) -> io::Result<u64> {
        Ok(u64::from_ne_bytes(self.bytes(at, 8)?.try_into().expect("eight bytes were read")))
    }

    /// A C string.
    pub(super) fn text(&self, mut at: u64) -> io::Result<OsString> {
        let mut text = Vec::new();
        while text.len() < LONGEST_TEXT {
            let count = (PAGE - at % PAGE).min(512);
            let part = self.bytes(at, count as usize)?;
            let end = memchr::memchr(0, &part);
            text.extend_from_slice(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                break;
            }
            at += count;
        }
        Ok(OsString::from_vec(text))
    }

    /// A list of C strings that a null pointer ends.
    pub(super) fn texts(&self, at: u64) -> io::Result<Vec<String>> {
        let mut texts = Vec::new();
        for index in (0..MOST_ARGUMENTS).take_while(|_| at != 0) {
            match self.word(at.wrapping_add(8 * index))? {
                0 => break,
                text => texts.push(self.text(text)?.to_string_lossy().into_owned()),
            }
        }
        Ok(texts)
    }

    /// `path` made absolute, starting at a descriptor or at `AT_FDCWD`.
    pub(super) fn absolute(&self, folder: i32, path: PathBuf) -> io::Result<PathBuf> {
        match folder {
            _ if path.is_absolute() => Ok(path),
            libc::AT_FDCWD => Ok(self.link("cwd")?.join(path)),
            _ => Ok(self.descriptor(folder)?.join(path)),
        }
    }

    pub(super) fn address(&self, at: u64, length: u64) -> io::Result<Address> {
        let bytes = self.bytes(at, (length as u32).min(128) as usize)?;
        let Some((family, rest)) = bytes.split_first_chunk() else { return Ok(Address::Other) };
        let internet = |ip: Option<IpAddr>| match ip.zip(rest.first_chunk()) {
            Some((ip, port)) => Address::Internet((ip, u16::from_be_bytes(*port)).into()),
            None => Address::Other,
        };
        let after = |skipped| rest.get(skipped..).unwrap_or_default();
        Ok(match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (libc::AF_INET, _) => internet(after(2).first_chunk::<4>().map(|ip| (*ip).into())),
            (libc::AF_INET6, _) => internet(after(6).first_chunk::<16>().map(|ip| (*ip).into())),
            (libc::AF_UNIX, [0, name @ ..]) => {
                Address::Abstract(String::from_utf8_lossy(name).into())
            }
            (libc::AF_UNIX, [_, ..]) => {
                let path = rest.iter().copied().take_while(|byte| *byte != 0).collect();
                Address::Path(self.absolute(libc::AT_FDCWD, OsString::from_vec(path).into())?)
            }
            _ => Address::Other,
        })
    }

    /// What a descriptor leads to: a path, or a name such as `socket:[1234]`.
    pub(super) fn descriptor(&self, number: i32) -> io::Result<PathBuf> {
        // The kernel fails a call on a closed descriptor, as it does one with a bad pointer.
        self.link(&format!("fd/{number}")).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Errno::EFAULT.into(),
            _ => error,
        })
    }

    pub(super) fn executable(&self) -> io::Result<PathBuf> {
        self.link("exe")
    }

    fn link(&self, name: &str) -> io::Result<PathBuf> {
        fs::read_link(format!("/proc/{}/{name}", self.thread))
    }

    /// A descriptor of ours for the same open file. Containers often refuse this.
    pub(super) fn borrow(&self, number: i32) -> io::Result<OwnedFd> {
        let status = fs::read(format!("/proc/{}/status", self.thread))?;
        let status = String::from_utf8_lossy(&status);
        let process =
            status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok());
        let process: i32 = process.ok_or(Errno::ESRCH)?;
        // SAFETY: neither call reads memory, and each gives a new descriptor or fails.
        unsafe {
            let owned = |result| Errno::result(result).map(|new| OwnedFd::from_raw_fd(new as i32));
            let process = owned(libc::syscall(libc::SYS_pidfd_open, process, 0))?;
            Ok(owned(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0))?)
        }
    }
}
