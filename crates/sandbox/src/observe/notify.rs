//! The kernel's side: receiving stopped system calls, and answering them.

#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::confine::receive_handover;

/// What becomes of a stopped call.
pub(super) enum Answer {
    /// The kernel makes it, and Landlock may yet refuse it.
    Continue,
    /// It does nothing, and reports success.
    Pretend,
    Fail(Errno),
    /// It gives a copy of this descriptor.
    Descriptor {
        descriptor: OwnedFd,
        close_on_exec: bool,
    },
    /// Another thread answers it.
    Later,
}

impl Answer {
    pub(super) const REFUSE: Self = Self::Fail(Errno::EACCES);
}

pub(super) struct Notifications(OwnedFd);

impl Notifications {
    /// Waits for the child to send its filter's descriptor. None comes if it failed before that.
    pub(super) fn receive(handover: &OwnedFd) -> Option<Self> {
        /// The two sides then hand one CPU back and forth, which is several times faster.
        const SYNC_WAKE_UP: u64 = 1;
        let descriptor = receive_handover(handover)?;
        let request = libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS;
        // SAFETY: this request reads no memory.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), request, SYNC_WAKE_UP) };
        Some(Self(descriptor))
    }

    /// Waits for a call. There is none once the whole tree has gone.
    pub(super) fn next(&self) -> Option<libc::seccomp_notif> {
        loop {
            let mut ready = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
            match poll(&mut ready, PollTimeout::NONE) {
                Err(Errno::EINTR) => continue,
                other => other.ok()?,
            };
            let flags = ready[0].revents()?;
            if flags.contains(PollFlags::POLLHUP) {
                return None;
            }
            if !flags.contains(PollFlags::POLLIN) {
                continue;
            }
            // SAFETY: the kernel wants all zeros, which is a valid value of these integers.
            let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            match self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) {
                Ok(()) => return Some(call),
                // A signal has interrupted us, or the caller.
                Err(Errno::EINTR | Errno::ENOENT) => {}
                Err(_) => return None,
            }
        }
    }

    pub(super) fn is_waiting(&self, mut id: u64) -> bool {
        self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id).is_ok()
    }

    pub(super) fn answer(&self, id: u64, answer: Answer) {
        let (error, flags) = match answer {
            Answer::Later => return,
            Answer::Continue => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Pretend => (0, 0),
            Answer::Fail(errno) => (-(errno as i32), 0),
            Answer::Descriptor { descriptor, close_on_exec } => {
                let mut addition = libc::seccomp_notif_addfd {
                    id,
                    flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                    srcfd: descriptor.as_raw_fd().cast_unsigned(),
                    newfd: 0,
                    newfd_flags: if close_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 },
                };
                match self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition) {
                    Ok(()) => return,
                    Err(errno) => (-(errno as i32), 0),
                }
            }
        };
        let mut response = libc::seccomp_notif_resp { id, val: 0, error, flags };
        // Any other failure means that the caller was killed meanwhile.
        while self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) == Err(Errno::EINTR) {}
    }

    fn request<T>(&self, request: libc::Ioctl, argument: &mut T) -> nix::Result<()> {
        // SAFETY: each use above passes the structure that its request is defined with.
        let result =
            unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) };
        Errno::result(result).map(drop)
    }
}
