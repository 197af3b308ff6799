//! Logging in: SCRAM, MD5, a plain password, or none.

use bytes::Buf;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;

use super::{Connection, Error, ServerError, c_string};
use crate::Address;

const ACCEPTED: u32 = 0;
const PLAIN_PASSWORD: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

impl Connection {
    pub(super) fn log_in(&mut self, address: &Address) -> Result<(), Error> {
        let mut parameters = vec![
            ("user", address.user.as_str()),
            ("database", &address.database),
            ("application_name", &address.application_name),
            ("client_encoding", "UTF8"),
        ];
        parameters.extend(address.options.as_deref().map(|options| ("options", options)));
        frontend::startup_message(parameters, &mut self.queued)?;
        self.flush()?;

        match self.challenge()? {
            (SASL, mechanisms) => self.scram(address, &mechanisms)?,
            _ if address.needs_channel_binding => return Err(no_channel_binding()),
            (ACCEPTED, _) => return self.rows().map(drop),
            (PLAIN_PASSWORD, _) => self.send_password(password(address)?)?,
            (MD5, salt) => {
                let salt = salt.as_slice().try_get_u32()?.to_be_bytes();
                let hash = md5_hash(address.user.as_bytes(), password(address)?, salt);
                self.send_password(hash.as_bytes())?;
            }
            _ => return Err(unsupported()),
        }
        self.expect(ACCEPTED)?;
        self.rows().map(drop)
    }

    fn scram(&mut self, address: &Address, mut offered: &[u8]) -> Result<(), Error> {
        let mechanisms = [c_string(&mut offered), c_string(&mut offered)];
        let can_bind = mechanisms.iter().any(|name| name == SCRAM_SHA_256_PLUS);
        let (mechanism, binding) = match self.stream.get_ref().channel_binding() {
            Some(hash) if can_bind => {
                (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash))
            }
            _ if address.needs_channel_binding => return Err(no_channel_binding()),
            Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
            None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
        };
        let mut scram = ScramSha256::new(password(address)?, binding);
        frontend::sasl_initial_response(mechanism, scram.message(), &mut self.queued)?;
        self.flush()?;
        scram.update(&self.expect(SASL_CONTINUE)?)?;
        frontend::sasl_response(scram.message(), &mut self.queued)?;
        self.flush()?;
        Ok(scram.finish(&self.expect(SASL_FINAL)?)?)
    }

    fn send_password(&mut self, password: &[u8]) -> Result<(), Error> {
        frontend::password_message(password, &mut self.queued)?;
        self.flush()
    }

    fn expect(&mut self, step: u32) -> Result<Vec<u8>, Error> {
        let (found, data) = self.challenge()?;
        if found == step { Ok(data) } else { Err(unsupported()) }
    }

    /// The kind of the server's next step, and its data.
    fn challenge(&mut self) -> Result<(u32, Vec<u8>), Error> {
        loop {
            let (tag, length) = self.header()?;
            if !b"REN".contains(&tag) {
                return Err(unsupported());
            }
            let body = self.body(length)?;
            let mut body = body.as_slice();
            match tag {
                b'R' => return Ok((body.try_get_u32()?, body.to_vec())),
                b'E' => return Err(Error::Server(ServerError::parse(body).into())),
                _ => {}
            }
        }
    }
}

fn password(address: &Address) -> Result<&[u8], Error> {
    let missing = || Error::Setup("the server asks for a password; put it in PGPASSWORD".into());
    address.password.as_deref().map(str::as_bytes).ok_or_else(missing)
}

fn unsupported() -> Error {
    Error::Setup("the server asks for a login other than by password or certificate".into())
}

fn no_channel_binding() -> Error {
    Error::Setup("channel_binding=require needs SCRAM over TLS, which was not offered".into())
}
