//! Logging in to one host: SCRAM, MD5, a plain password, or none.

use std::time::Instant;

use bytes::Buf;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    self, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;

use super::error::{Error, ServerError};
use super::message::c_string;
use super::stream::Stream;
use crate::address::{Address, ChannelBinding, Host, SslMode};

const ACCEPTED: u32 = 0;
const PLAIN_PASSWORD: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

/// The SQLSTATE of a login that `pg_hba.conf` has no line for.
const NOT_ALLOWED: &str = "28000";

/// A stream on which the server has accepted the login.
pub(super) fn log_in(address: &Address, host: &Host, deadline: Instant) -> Result<Stream, Error> {
    let attempt = |asks_tls| {
        let stream = Stream::connect(host, &address.security, asks_tls, deadline)?;
        Login { address, host, deadline, stream }.run()
    };
    let asks_tls = host.ssl_mode > SslMode::Allow;
    let first = attempt(asks_tls);
    let has_another_way = matches!(host.ssl_mode, SslMode::Allow | SslMode::Prefer);
    let may_help = match &first {
        Err(Error::Server(error)) => error.code == NOT_ALLOWED,
        Err(Error::Tls(_)) => address.security.authorities.is_none(),
        _ => false,
    };
    if has_another_way && may_help { attempt(!asks_tls).or(first) } else { first }
}

struct Login<'a> {
    address: &'a Address,
    host: &'a Host,
    deadline: Instant,
    stream: Stream,
}

impl Login<'_> {
    fn run(mut self) -> Result<Stream, Error> {
        let Address { user, database, startup, security, .. } = self.address;
        let own = [("user", user.as_str()), ("database", database), ("client_encoding", "UTF8")];
        let given = startup.iter().map(|(name, value)| (*name, value.as_str()));
        frontend::startup_message(own.into_iter().chain(given), &mut self.stream.queued)?;
        self.stream.flush()?;

        let (step, data) = self.challenge()?;
        let method = match step {
            ACCEPTED => "none",
            PLAIN_PASSWORD => "password",
            MD5 => "md5",
            SASL => "scram-sha-256",
            _ => return Err(unsupported()),
        };
        if !security.methods.contains(&method) {
            return Err(Error::Setup(format!("require_auth rules out the server's way, {method}")));
        }
        match step {
            SASL => self.scram(&data)?,
            _ if security.channel_binding == ChannelBinding::Require => return Err(not_bound()),
            ACCEPTED => return Ok(self.stream),
            MD5 => {
                let salt = data.as_slice().try_get_u32()?.to_be_bytes();
                self.send_password(&md5_hash(user.as_bytes(), self.password()?.as_bytes(), salt))?;
            }
            _ => self.send_password(&self.password()?)?,
        }
        self.expect(ACCEPTED)?;
        Ok(self.stream)
    }

    fn password(&self) -> Result<String, Error> {
        let Address { user, database, password, .. } = self.address;
        let port = self.host.port.to_string();
        Ok(password.get([&self.host.name, &port, database, user], self.deadline)?)
    }

    fn scram(&mut self, mut offered: &[u8]) -> Result<(), Error> {
        let mechanisms = [c_string(&mut offered), c_string(&mut offered)];
        let can_bind = mechanisms.iter().any(|name| name == SCRAM_SHA_256_PLUS);
        let wish = self.address.security.channel_binding;
        let hash = self.stream.channel_binding().filter(|_| wish != ChannelBinding::Disable);
        let (mechanism, binding) = match hash {
            Some(hash) if can_bind => {
                (SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
            }
            _ if wish == ChannelBinding::Require => return Err(not_bound()),
            Some(_) => (SCRAM_SHA_256, sasl::ChannelBinding::unrequested()),
            None => (SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
        };
        let mut scram = ScramSha256::new(self.password()?.as_bytes(), binding);
        frontend::sasl_initial_response(mechanism, scram.message(), &mut self.stream.queued)?;
        self.stream.flush()?;
        scram.update(&self.expect(SASL_CONTINUE)?)?;
        frontend::sasl_response(scram.message(), &mut self.stream.queued)?;
        self.stream.flush()?;
        Ok(scram.finish(&self.expect(SASL_FINAL)?)?)
    }

    fn send_password(&mut self, password: &str) -> Result<(), Error> {
        frontend::password_message(password.as_bytes(), &mut self.stream.queued)?;
        self.stream.flush()
    }

    fn expect(&mut self, step: u32) -> Result<Vec<u8>, Error> {
        let (found, data) = self.challenge()?;
        if found == step { Ok(data) } else { Err(unsupported()) }
    }

    /// The kind of the server's next step, and its data.
    fn challenge(&mut self) -> Result<(u32, Vec<u8>), Error> {
        loop {
            let (tag, length) = self.stream.header()?;
            if !b"REN".contains(&tag) {
                return Err(unsupported());
            }
            let body = self.stream.body(length)?;
            let mut body = body.as_slice();
            match tag {
                b'R' => return Ok((body.try_get_u32()?, body.to_vec())),
                b'E' => return Err(Error::Server(ServerError::parse(body).into())),
                _ => {}
            }
        }
    }
}

fn unsupported() -> Error {
    Error::Setup("the server asks for a login other than by password or certificate".into())
}

fn not_bound() -> Error {
    Error::Setup("channel_binding=require needs SCRAM over TLS, which was not offered".into())
}
