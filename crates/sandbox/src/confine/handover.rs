//! Installs the filter that notifies, and hands its descriptor to the observer.

#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::libc;
use seccompiler::BpfProgram;

/// The filter lets a `sendmsg` pass that has this as a fourth argument, which the kernel does not
/// read. Nobody could answer for the one that hands over the descriptor.
pub(super) const PASS: i32 = 0x6861_6e64;

pub(super) struct Handover {
    pub(super) filter: BpfProgram,
    pub(super) socket: OwnedFd,
}

/// A control message that holds one descriptor, on a 64-bit system.
#[derive(Default)]
#[repr(C)]
struct Rights {
    length: usize,
    level: i32,
    kind: i32,
    descriptor: i32,
}

impl Handover {
    /// In a forked child.
    pub(super) fn install(&self) -> nix::Result<()> {
        let filter = self.filter.as_ptr().cast_mut().cast();
        let program = libc::sock_fprog { len: self.filter.len() as u16, filter };
        // With the second, a signal cannot interrupt a call that we are looking at.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: seccompiler's instructions have the kernel's layout, and outlive the call.
        let listener = Errno::result(unsafe {
            libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program)
        })?;

        let mut rights = Rights {
            length: std::mem::offset_of!(Rights, descriptor) + size_of::<i32>(),
            level: libc::SOL_SOCKET,
            kind: libc::SCM_RIGHTS,
            descriptor: listener as i32,
        };
        let socket = self.socket.as_raw_fd();
        // SAFETY: the message is whole, and the descriptor is ours.
        let sent = rights.in_message(|message| unsafe {
            let sent = libc::syscall(libc::SYS_sendmsg, socket, message, libc::MSG_NOSIGNAL, PASS);
            // If the observer has gone, our next watched call must fail, and not wait for us.
            libc::close(listener as i32);
            Errno::result(sent)
        });
        sent.map(drop)
    }
}

/// Waits for the descriptor. None comes if the child has failed before it was sent.
pub(crate) fn receive_handover(socket: &OwnedFd) -> Option<OwnedFd> {
    let mut rights = Rights::default();
    // SAFETY: the message is whole, and has room for what the kernel writes.
    let receive =
        |message| unsafe { libc::recvmsg(socket.as_raw_fd(), message, libc::MSG_CMSG_CLOEXEC) };
    while Errno::result(rights.in_message(receive)) == Err(Errno::EINTR) {}
    let has_descriptor = rights.kind == libc::SCM_RIGHTS && rights.descriptor > 0;
    // SAFETY: the kernel has just made it for us.
    has_descriptor.then(|| unsafe { OwnedFd::from_raw_fd(rights.descriptor) })
}

impl Rights {
    /// Lends a message that holds this and one byte.
    fn in_message<T>(&mut self, call: impl FnOnce(*mut libc::msghdr) -> T) -> T {
        let mut byte = 0_u8;
        let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
        // SAFETY: all zeros is an empty message.
        let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
        message.msg_iov = &raw mut data;
        message.msg_iovlen = 1;
        message.msg_control = std::ptr::from_mut(self).cast();
        message.msg_controllen = size_of::<Self>() as _;
        call(&raw mut message)
    }
}
