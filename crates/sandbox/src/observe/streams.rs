//! Takes a TCP connection to our own listener, so that we hear what is sent on it.
//!
//! One that the confinement allows is passed on to its peer. Any other goes no further.

#![allow(unsafe_code)]

use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;
use std::thread::Builder;
use std::time::Duration;

use memchr::memmem;
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};

use super::log::Log;
use super::notify::Answer;
use crate::activity::Destination;

const CONNECTING: Duration = Duration::from_secs(10);
/// A stand-in hangs up on a client that waits this long for it to speak.
const SILENCE: Duration = Duration::from_secs(2);
const HTTP_REPLY: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\
    Content-Length: 2\r\nConnection: close\r\n\r\n{}";
/// Of a request, while we wait for its end.
const LONGEST_REQUEST: usize = 1 << 20;

pub(super) struct Diversion {
    /// The tree's own socket, not yet connected.
    pub(super) socket: OwnedFd,
    pub(super) to: Destination,
    /// Where to pass it on.
    pub(super) peer: Option<SocketAddr>,
}

impl Diversion {
    /// Answers the tree's `connect`, and then serves the connection until the tree closes it.
    pub(super) fn run(self, log: &Log, answer: impl FnOnce(Answer)) {
        let theirs = TcpStream::from(self.socket);
        let connected = || {
            if theirs.peer_addr().is_ok() {
                return Err(Errno::EISCONN.into());
            }
            let peer = self.peer.map(|peer| TcpStream::connect_timeout(&peer, CONNECTING));
            io::Result::Ok((peer.transpose()?, Arc::new(join(&theirs)?)))
        };
        let (peer, ours) = match connected() {
            Ok(streams) => streams,
            Err(error) => {
                let errno = error.raw_os_error().map_or(Errno::ETIMEDOUT, Errno::from_raw);
                return answer(Answer::Fail(errno));
            }
        };
        drop(theirs);
        log.follow_stream(&ours);
        answer(Answer::Pretend);
        let heard = Heard { stream: &ours, to: &self.to, log };
        // An error is the end of the connection.
        let _ = match peer {
            Some(peer) => heard.pass_on(peer),
            None => heard.stand_in(),
        };
    }
}

/// Connects the tree's socket to our listener, and gives our end.
fn join(theirs: &TcpStream) -> io::Result<TcpStream> {
    let listener = crate::listener::shared()?;
    // So that what a call has sent is with us before its reply is.
    theirs.set_nodelay(true)?;
    let socket = listener.socket.lock().expect("no holder panics");
    // Strangers that nobody accepts would fill its queue.
    while socket.accept().is_ok() {}
    match connect_to_loopback(theirs, listener.address.port()) {
        Ok(()) | Err(Errno::EINPROGRESS) => {}
        Err(errno) => return Err(errno.into()),
    }
    let port = theirs.local_addr()?.port();
    loop {
        match socket.accept() {
            Ok((ours, from)) if from.port() == port => return Ok(ours),
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let mut ready = [PollFd::new(socket.as_fd(), PollFlags::POLLIN)];
                if poll(&mut ready, 2000_u16) == Ok(0) {
                    return Err(Errno::ETIMEDOUT.into());
                }
            }
            Err(error) => return Err(error),
        }
    }
}

/// The standard library connects only sockets that it makes.
fn connect_to_loopback(socket: &TcpStream, port: u16) -> nix::Result<()> {
    let is_v6 = socket.local_addr().is_ok_and(|own| own.is_ipv6());
    let family = if is_v6 { libc::AF_INET6 } else { libc::AF_INET } as u16;
    let mut address = [family.to_ne_bytes(), port.to_be_bytes()].concat();
    match is_v6 {
        true => address.extend(
            [&[0; 4][..], &Ipv4Addr::LOCALHOST.to_ipv6_mapped().octets(), &[0; 4]].concat(),
        ),
        false => address.extend([&Ipv4Addr::LOCALHOST.octets()[..], &[0; 8]].concat()),
    }
    let (socket, off) = (socket.as_raw_fd(), 0_i32);
    // SAFETY: each call reads as many bytes as it is told of. The first fails harmlessly for IPv4.
    let result = unsafe {
        libc::setsockopt(socket, libc::SOL_IPV6, libc::IPV6_V6ONLY, (&raw const off).cast(), 4);
        libc::connect(socket, address.as_ptr().cast(), address.len() as u32)
    };
    Errno::result(result).map(drop)
}

struct Heard<'a> {
    stream: &'a TcpStream,
    to: &'a Destination,
    log: &'a Log,
}

impl Heard<'_> {
    /// Gives each piece that the tree sends, once it is in the log.
    fn each(&self, mut visit: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match self.stream.peek(&mut [0]) {
                Ok(0) => return Ok(()),
                Ok(_) => {
                    let count = self.log.read(self.stream, self.to, &mut buffer);
                    visit(&buffer[..count])?;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.stream.set_read_timeout(None)?;
                    self.stream.shutdown(Shutdown::Write)?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn pass_on(&self, mut peer: TcpStream) -> io::Result<()> {
        peer.set_nodelay(true)?;
        self.stream.set_nodelay(true)?;
        let (mut from, mut to) = (peer.try_clone()?, self.stream.try_clone()?);
        Builder::new().spawn(move || {
            let _ = io::copy(&mut from, &mut to);
            let _ = to.shutdown(Shutdown::Write);
        })?;
        let passed = self.each(|bytes| peer.write_all(bytes));
        peer.shutdown(if passed.is_ok() { Shutdown::Write } else { Shutdown::Both })
    }

    /// Answers an HTTP request with success, so that the tool goes on. It says nothing else.
    fn stand_in(&self) -> io::Result<()> {
        self.stream.set_read_timeout(Some(SILENCE))?;
        let mut request = Some(Vec::new());
        self.each(|bytes| {
            let Some(so_far) = &mut request else { return Ok(()) };
            so_far.extend_from_slice(bytes);
            match is_whole_request(so_far) {
                Some(false) if so_far.len() < LONGEST_REQUEST => return Ok(()),
                Some(_) => drop((&*self.stream).write_all(HTTP_REPLY)),
                None => {}
            }
            request = None;
            // The tree may have closed it already, and what it sent before is still to be read.
            let _ = self.stream.shutdown(Shutdown::Write);
            Ok(())
        })
    }
}

/// There is no answer if it is not HTTP.
fn is_whole_request(bytes: &[u8]) -> Option<bool> {
    memmem::find(&bytes[..memchr::memchr(b'\n', bytes)?], b" HTTP/1.")?;
    let Some(end) = memmem::find(bytes, b"\r\n\r\n") else { return Some(false) };
    let head = String::from_utf8_lossy(&bytes[..end]).to_ascii_lowercase();
    let header = |name| head.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let body = &bytes[end + 4..];
    Some(match header("content-length:").and_then(|length| length.parse().ok()) {
        Some(length) => body.len() >= length,
        None => header("transfer-encoding:").is_none() || body.ends_with(b"0\r\n\r\n"),
    })
}
