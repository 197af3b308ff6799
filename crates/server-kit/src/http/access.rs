//! Who may call: the bearer token, and the Host and Origin headers.

use std::net::SocketAddr;
use std::{env, fs};

use hyper::header::{AUTHORIZATION, HeaderMap};
use hyper::http::uri::Authority;
use subtle::ConstantTimeEq;

use crate::{Error, Options};

/// The name of a request's token.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Caller(pub(crate) String);

pub(super) struct Token {
    pub(super) caller: Option<Caller>,
    secret: String,
}

pub(super) struct Tokens(Vec<Token>);

impl Tokens {
    /// The tokens to ask for, which are `None` only under `--no-auth` on loopback.
    pub(super) fn load(address: SocketAddr, options: &Options) -> Result<Option<Self>, Error> {
        if options.no_auth {
            return if address.ip().is_loopback() { Ok(None) } else { Err(Error::NoAuth(address)) };
        }
        if let Some(path) = &options.named_tokens {
            let text = fs::read_to_string(path).map_err(|cause| format!("cannot read it: {cause}"));
            let tokens = text.and_then(|text| Self::parse_named(&text)).map(Some);
            return tokens.map_err(|problem| Error::NamedTokens { path: path.clone(), problem });
        }
        let text = match &options.token_file {
            Some(path) => fs::read_to_string(path)
                .map_err(|cause| Error::TokenFile { path: path.clone(), cause })?,
            None => env::var("BLASTRADIUS_TOKEN").map_err(|_| Error::NoToken)?,
        };
        let secret = text.trim_start_matches('\u{feff}').trim();
        if !is_token(secret) {
            return Err(Error::BadToken);
        }
        Ok(Some(Self(vec![Token { caller: None, secret: secret.to_owned() }])))
    }

    /// A name may have several tokens, as it does while one is being replaced. No error quotes a
    /// line, which may hold a token.
    fn parse_named(text: &str) -> Result<Self, String> {
        let mut tokens = Vec::<Token>::new();
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                [first, ..] if first.starts_with('#') => {}
                [_, secret] if tokens.iter().any(|token| token.secret == secret) => {
                    return Err(format!("line {number} repeats a token: give each its own"));
                }
                [name, secret] if is_token(secret) => {
                    let caller = Some(Caller(name.to_owned()));
                    tokens.push(Token { caller, secret: secret.to_owned() });
                }
                _ => {
                    return Err(format!(
                        "line {number} must be a name, a space, and a token of printable ASCII"
                    ));
                }
            }
        }
        if tokens.is_empty() {
            return Err("it has no token: write `NAME TOKEN` on each line".to_owned());
        }
        Ok(Self(tokens))
    }

    pub(super) fn find(&self, headers: &HeaderMap) -> Option<&Token> {
        let (scheme, given) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let given = given.trim().as_bytes();
        let found = self.0.iter().find(|token| given.ct_eq(token.secret.as_bytes()).into());
        found.filter(|_| scheme.eq_ignore_ascii_case("bearer"))
    }
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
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
    fn a_bad_line_of_named_tokens_is_numbered_and_never_quoted() {
        let problem = |text| Tokens::parse_named(text).err().unwrap();
        assert!(problem("# staff\nann s3cret\nbob s3cret").starts_with("line 3 repeats"));
        assert!(problem("s3cret").starts_with("line 1") && !problem("s3cret").contains("s3cret"));
        assert!(problem("\n").contains("no token"));
    }

    #[test]
    fn the_bound_address_is_a_host_unless_it_is_the_wildcard() {
        let last = |address: &str| hosts(address.parse().unwrap(), &[]).pop().unwrap();
        assert_eq!(last("192.0.2.1:80"), "192.0.2.1:80");
        assert_eq!(last("0.0.0.0:80"), "[::1]");
    }
}
