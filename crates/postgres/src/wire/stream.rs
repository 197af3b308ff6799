//! Whole messages to and from one host, in the clear or over TLS.

use std::io::{self, BufReader, Read, Write};
use std::time::Instant;

use bytes::{Buf, BytesMut};
use postgres_protocol::message::frontend;
use rustls::{ClientConnection, StreamOwned};

use super::certificate::Certificate;
use super::error::Error;
use super::socket::Socket;
use super::tls;
use crate::address::{Host, Security, SslMode};

/// The most bytes kept of a message other than a row. The widest row description is 140 kB.
const MESSAGE_BYTES: u64 = 256 * 1024;

pub(super) struct Stream {
    pub(super) input: BufReader<Transport>,
    /// What the next [`Stream::flush`] sends.
    pub(super) queued: BytesMut,
}

pub(super) enum Transport {
    Plain(Socket),
    Tls(Box<StreamOwned<ClientConnection, Socket>>),
}

impl Stream {
    /// With `asks_tls` it is encrypted, unless the server declines and the host's mode allows that.
    pub(super) fn connect(
        host: &Host,
        security: &Security,
        asks_tls: bool,
        deadline: Instant,
    ) -> Result<Self, Error> {
        let mut socket = Socket::connect(host, deadline)?;
        let transport = if asks_tls && (security.is_direct || offers_tls(&mut socket)?) {
            Transport::Tls(Box::new(tls::handshake(host, security, socket)?))
        } else if host.ssl_mode < SslMode::Require {
            Transport::Plain(socket)
        } else {
            return Err(Error::Setup(
                "the server does not offer TLS; on a network that you trust, add ?sslmode=disable"
                    .into(),
            ));
        };
        Ok(Self { input: BufReader::with_capacity(1 << 16, transport), queued: BytesMut::new() })
    }

    pub(super) fn socket(&mut self) -> &mut Socket {
        match self.input.get_mut() {
            Transport::Plain(socket) => socket,
            Transport::Tls(stream) => &mut stream.sock,
        }
    }

    pub(super) fn is_encrypted(&self) -> bool {
        matches!(self.input.get_ref(), Transport::Tls(_))
    }

    /// The hash of the server's certificate, which ties a login to this TLS session.
    pub(super) fn channel_binding(&self) -> Option<Vec<u8>> {
        let Transport::Tls(stream) = self.input.get_ref() else { return None };
        Certificate::parse(stream.conn.peer_certificates()?.first()?)?.end_point_hash()
    }

    pub(super) fn flush(&mut self) -> Result<(), Error> {
        let sent = match self.input.get_mut() {
            Transport::Plain(socket) => socket.write_all(&self.queued),
            Transport::Tls(stream) => stream.write_all(&self.queued).and_then(|()| stream.flush()),
        };
        self.queued.clear();
        Ok(sent?)
    }

    /// The next message's tag, and the length of its body.
    pub(super) fn header(&mut self) -> io::Result<(u8, u64)> {
        let mut header = [0; 5];
        self.input.read_exact(&mut header)?;
        let length = (&header[1..]).get_u32().checked_sub(4).ok_or(io::ErrorKind::InvalidData)?;
        Ok((header[0], length.into()))
    }

    /// Reads a message's body, and returns no more than the start of a long one.
    pub(super) fn body(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut body = vec![0; length.min(MESSAGE_BYTES) as usize];
        self.input.read_exact(&mut body)?;
        if length > MESSAGE_BYTES {
            io::copy(&mut (&mut self.input).take(length - MESSAGE_BYTES), &mut io::sink())?;
        }
        Ok(body)
    }
}

fn offers_tls(socket: &mut Socket) -> Result<bool, Error> {
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    socket.write_all(&request)?;
    // Exactly one byte, so that nothing sent in the clear can pass for part of the session.
    let mut answer = [0];
    socket.read_exact(&mut answer)?;
    match answer {
        [b'S'] => Ok(true),
        [b'N'] => Ok(false),
        _ => Err(Error::Setup("what answers there is not PostgreSQL; check the port".into())),
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.read(buffer),
            Self::Tls(stream) => stream.read(buffer),
        }
    }
}
