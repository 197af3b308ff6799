//! The byte stream to the server, which gives up at a deadline or when cancelled.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::{ClientConnection, StreamOwned};
use tokio_util::sync::CancellationToken;

use super::{Error, tls};
use crate::Address;
use crate::address::SslMode;

/// How often a waiting call looks at its deadline and its token.
const TICK: Duration = Duration::from_millis(20);

/// How long to try an address when there is no deadline.
const CONNECT_LIMIT: Duration = Duration::from_secs(30);

trait Transport: Read + Write + Send {}
impl<T: Read + Write + Send> Transport for T {}

pub(super) struct Socket {
    transport: Box<dyn Transport>,
    pub(super) deadline: Option<Instant>,
    pub(super) cancel: Option<CancellationToken>,
}

pub(super) enum Stream {
    Plain(Socket),
    Tls(Box<StreamOwned<ClientConnection, Socket>>),
}

impl Stream {
    pub(super) fn connect(address: &Address, deadline: Option<Instant>) -> Result<Self, Error> {
        let transport = match address.is_socket() {
            true => unix(address)?,
            false => tcp(address, deadline.unwrap_or_else(|| Instant::now() + CONNECT_LIMIT))?,
        };
        let mut socket = Socket { transport, deadline, cancel: None };
        if address.ssl_mode == SslMode::Disable {
            return Ok(Self::Plain(socket));
        }
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        socket.write_all(&request)?;
        // Exactly one byte, so that nothing sent in the clear can pass for part of the session.
        let mut answer = [0];
        socket.read_exact(&mut answer)?;
        match answer {
            [b'S'] => Ok(Self::Tls(Box::new(tls::handshake(address, socket)?))),
            [b'N'] if address.ssl_mode == SslMode::Prefer => Ok(Self::Plain(socket)),
            [b'N'] => Err(Error::Setup(
                "the server does not offer TLS; on a network that you trust, add ?sslmode=disable"
                    .into(),
            )),
            _ => Err(Error::Setup("what answers there is not PostgreSQL; check the port".into())),
        }
    }

    pub(super) fn socket(&mut self) -> &mut Socket {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => &mut stream.sock,
        }
    }

    /// The hash of the server's certificate, which ties a login to this TLS session.
    pub(super) fn channel_binding(&self) -> Option<Vec<u8>> {
        let Self::Tls(stream) = self else { return None };
        tls::certificate_hash(stream.conn.peer_certificates()?.first()?)
    }

    fn transport(&mut self) -> &mut dyn Transport {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => stream,
        }
    }
}

fn tcp(address: &Address, deadline: Instant) -> Result<Box<dyn Transport>, Error> {
    let left = || deadline.saturating_duration_since(Instant::now()).max(TICK);
    let targets = match address.host.parse::<std::net::IpAddr>() {
        Ok(ip) => vec![(ip, address.port).into()],
        // The resolver has no timeout of its own.
        Err(_) => {
            let (found, resolved) = mpsc::channel();
            let name = (address.host.clone(), address.port);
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
fn unix(address: &Address) -> Result<Box<dyn Transport>, Error> {
    let path = format!("{}/.s.PGSQL.{}", address.host, address.port);
    let stream = std::os::unix::net::UnixStream::connect(path)?;
    stream.set_read_timeout(Some(TICK))?;
    stream.set_write_timeout(Some(TICK))?;
    Ok(Box::new(stream))
}

#[cfg(not(unix))]
fn unix(_: &Address) -> Result<Box<dyn Transport>, Error> {
    Err(Error::Setup("this system has no Unix sockets; name a host".into()))
}

impl Socket {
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

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.transport().read(buffer)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.transport().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.transport().flush()
    }
}
