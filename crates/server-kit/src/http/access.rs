//! Who may call: the bearer token, and the Host and Origin headers.

use std::net::SocketAddr;
use std::{env, fs};

use hyper::header::{AUTHORIZATION, HeaderMap};
use hyper::http::uri::Authority;
use subtle::ConstantTimeEq;

use crate::{Error, Options};

pub(super) struct Token(String);

impl Token {
    /// The token to ask for, which is `None` only under `--no-auth` on loopback.
    pub(super) fn load(address: SocketAddr, options: &Options) -> Result<Option<Self>, Error> {
        if options.no_auth {
            return if address.ip().is_loopback() { Ok(None) } else { Err(Error::NoAuth(address)) };
        }
        let text = match &options.token_file {
            Some(path) => fs::read_to_string(path)
                .map_err(|cause| Error::TokenFile { path: path.clone(), cause })?,
            None => env::var("BLASTRADIUS_TOKEN").map_err(|_| Error::NoToken)?,
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::BadToken);
        }
        Ok(Some(Self(token.to_owned())))
    }

    pub(super) fn is_in(&self, headers: &HeaderMap) -> bool {
        let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        header.and_then(|value| value.split_once(' ')).is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer")
                && bool::from(given.trim().as_bytes().ct_eq(self.0.as_bytes()))
        })
    }
}

/// The names under which clients may reach the server. Any other may be DNS rebinding.
pub(super) fn hosts(address: SocketAddr, allowed: &[Authority]) -> Vec<Authority> {
    let bound = address.to_string();
    let names = ["localhost", "127.0.0.1", "[::1]"];
    let names = names.into_iter().chain((!address.ip().is_unspecified()).then_some(&*bound));
    names.filter_map(|name| name.parse().ok()).chain(allowed.iter().cloned()).collect()
}

/// The web pages that may call the server: those served from its own names.
pub(super) fn origins(hosts: &[Authority]) -> impl Iterator<Item = String> {
    hosts.iter().flat_map(|host| {
        let port = host.port().map_or("*".to_owned(), |port| port.to_string());
        ["http", "https"].map(|scheme| format!("{scheme}://{}:{port}", host.host()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_address_is_a_host_unless_it_is_the_wildcard() {
        let last = |address: &str| hosts(address.parse().unwrap(), &[]).pop().unwrap();
        assert_eq!(last("192.0.2.1:80"), "192.0.2.1:80");
        assert_eq!(last("0.0.0.0:80"), "[::1]");
    }
}
