//! The sockets that we make for a tree, and what a call that sends on one holds.
//!
//! Where UDP or Unix sockets are refused, the tree gets one end of a pair whose other end is ours.
//! Nothing can leave by it, whatever the tree does, and we learn where it wanted to send.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use nix::libc;
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockType, recv, send, socket, socketpair,
};

use super::caller::{Address, Caller};
use super::notify::Answer;

const LONGEST_DATAGRAM: u64 = 1 << 16;
/// The kernel's limit on the messages of one call, and on the parts of one message.
const MOST_PARTS: u64 = 1024;

pub(super) struct Socket {
    pub(super) family: i32,
    /// Our end, if the tree has a stand-in.
    ours: Option<OwnedFd>,
    pub(super) peer: Option<SocketAddr>,
}

impl Socket {
    pub(super) fn is_stand_in(&self) -> bool {
        self.ours.is_some()
    }

    /// Gives a datagram to the holder of a stand-in.
    pub(super) fn deliver(&self, bytes: &[u8]) {
        if let Some(ours) = &self.ours {
            let _ = send(ours.as_raw_fd(), bytes, MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL);
        }
    }

    /// Throws away what was sent to a stand-in, and says whether the tree may still hold it.
    fn drain(&self) -> bool {
        let Some(ours) = &self.ours else { return true };
        loop {
            match recv(ours.as_raw_fd(), &mut [0], MsgFlags::MSG_DONTWAIT) {
                Ok(1..) => {}
                other => return other == Err(nix::Error::EAGAIN),
            }
        }
    }
}

/// By the name that `/proc` gives each.
#[derive(Default)]
pub(super) struct Sockets(HashMap<PathBuf, Socket>);

impl Sockets {
    /// Answers a call of `socket` with a real UDP socket, or with a stand-in.
    pub(super) fn make(&mut self, caller: &Caller, is_real: bool) -> io::Result<Answer> {
        self.0.retain(|_, socket| socket.drain());
        let (family, kind) = (caller.int(0), caller.int(1));
        let flags = SockFlag::from_bits_truncate(kind) | SockFlag::SOCK_CLOEXEC;
        let (descriptor, ours) = if is_real {
            let domain = AddressFamily::from_i32(family).unwrap_or(AddressFamily::Inet);
            match socket(domain, SockType::Datagram, flags, None) {
                Ok(real) => (real, None),
                Err(errno) => return Ok(Answer::Fail(errno)),
            }
        } else {
            // This type cannot be connected anew, and passes over the address of each message.
            let (theirs, ours) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags)?;
            (theirs, Some(ours))
        };
        let name = std::fs::read_link(format!("/proc/self/fd/{}", descriptor.as_raw_fd()))?;
        self.0.insert(name, Socket { family, ours, peer: None });
        Ok(Answer::Descriptor { descriptor, close_on_exec: kind & libc::SOCK_CLOEXEC != 0 })
    }

    /// The socket that a call is about, if we made it.
    pub(super) fn of(&mut self, caller: &Caller) -> io::Result<Option<&mut Socket>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let socket = self.0.get_mut(&caller.descriptor(caller.int(0))?);
        // A full stand-in would hold up its sender for ever.
        Ok(socket.filter(|socket| socket.drain()))
    }
}

pub(super) struct Datagram {
    pub(super) to: Option<Address>,
    pub(super) bytes: Vec<u8>,
}

/// What a call of `sendto`, `sendmsg` or `sendmmsg` sends.
pub(super) fn datagrams(caller: &Caller) -> io::Result<Vec<Datagram>> {
    let [_, data, count, _, address, address_length] = caller.args;
    if caller.call == libc::SYS_sendto {
        let to = (address != 0).then(|| caller.address(address, address_length)).transpose()?;
        let bytes = caller.bytes(data, count.min(LONGEST_DATAGRAM) as usize)?;
        return Ok(vec![Datagram { to, bytes }]);
    }
    let count = if caller.call == libc::SYS_sendmsg { 1 } else { u64::from(count as u32) };
    let size = size_of::<libc::mmsghdr>() as u64;
    (0..count.min(MOST_PARTS))
        .map(|index| message(caller, data.wrapping_add(index * size)))
        .collect()
}

/// Reads a `msghdr`, whose first four words are an address, its length, the parts and their count.
fn message(caller: &Caller, at: u64) -> io::Result<Datagram> {
    let word = |at: u64, index: u64| caller.word(at.wrapping_add(8 * index));
    let (address, parts) = (word(at, 0)?, word(at, 2)?);
    let to = (address != 0).then(|| caller.address(address, word(at, 1)?)).transpose()?;
    let mut bytes = Vec::new();
    for part in 0..word(at, 3)?.min(MOST_PARTS) {
        let length = word(parts, 2 * part + 1)?.min(LONGEST_DATAGRAM - bytes.len() as u64);
        bytes.extend(caller.bytes(word(parts, 2 * part)?, length as usize)?);
    }
    Ok(Datagram { to, bytes })
}
