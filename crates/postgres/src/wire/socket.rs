//! The byte stream to the server, which gives up at a deadline or when cancelled.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::error::Error;
use crate::address::Host;

/// How often a waiting call looks at its deadline and its token.
const TICK: Duration = Duration::from_millis(20);

trait Transport: Read + Write + Send {}
impl<T: Read + Write + Send> Transport for T {}

pub(super) struct Socket {
    transport: Box<dyn Transport>,
    pub(super) deadline: Option<Instant>,
    pub(super) cancel: Option<CancellationToken>,
}

fn tcp(host: &Host, deadline: Instant) -> Result<Box<dyn Transport>, Error> {
    let left = || deadline.saturating_duration_since(Instant::now()).max(TICK);
    let targets = match host.ip {
        Some(ip) => vec![(ip, host.port).into()],
        // The resolver has no timeout of its own.
        None => {
            let (found, resolved) = mpsc::channel();
            let name = (host.name.clone(), host.port);
            thread::spawn(move || found.send(name.to_socket_addrs()));
            resolved.recv_timeout(left()).map_err(|_| Error::TimedOut)??.collect()
        }
    };
    let mut failure = io::Error::other("the host has no address");
    for (index, target) in targets.iter().enumerate() {
        match TcpStream::connect_timeout(target, left() / (targets.len() - index) as u32) {
            Ok(stream) => {
                stream.set_nodelay(true)?;
                stream.set_read_timeout(Some(TICK))?;
                stream.set_write_timeout(Some(TICK))?;
                return Ok(Box::new(stream));
            }
            Err(error) => failure = error,
        }
    }
    Err(failure.into())
}

#[cfg(unix)]
fn unix(host: &Host) -> Result<Box<dyn Transport>, Error> {
    let path = format!("{}/.s.PGSQL.{}", host.name, host.port);
    let stream = std::os::unix::net::UnixStream::connect(path)?;
    stream.set_read_timeout(Some(TICK))?;
    stream.set_write_timeout(Some(TICK))?;
    Ok(Box::new(stream))
}

#[cfg(not(unix))]
fn unix(_: &Host) -> Result<Box<dyn Transport>, Error> {
    Err(Error::Setup("this system has no Unix sockets; name a host".into()))
}

impl Socket {
    pub(super) fn connect(host: &Host, deadline: Instant) -> Result<Self, Error> {
        let transport = if host.is_socket() { unix(host)? } else { tcp(host, deadline)? };
        Ok(Self { transport, deadline: Some(deadline), cancel: None })
    }

    fn patiently(
        &mut self,
        mut attempt: impl FnMut(&mut dyn Transport) -> io::Result<usize>,
    ) -> io::Result<usize> {
        const WAITING: [ErrorKind; 3] =
            [ErrorKind::WouldBlock, ErrorKind::TimedOut, ErrorKind::Interrupted];
        loop {
            if self.cancel.as_ref().is_some_and(CancellationToken::is_cancelled) {
                return Err(io::Error::other(Error::Cancelled));
            }
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(io::Error::other(Error::TimedOut));
            }
            match attempt(&mut *self.transport) {
                Err(error) if WAITING.contains(&error.kind()) => {}
                result => return result,
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|transport| transport.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|transport| transport.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
