//! Who may call: the bearer token, and the Host and Origin headers.

use std::net::SocketAddr;
use std::sync::Arc;

use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HeaderMap};
use hyper::http::uri::Authority;

use super::tokens::{self, NamedTokens, TokenHash};
use crate::caller::Caller;
use crate::error::Error;
use crate::oauth::{Denial, Resource};
use crate::options::Options;

/// How a request's caller is known.
pub(super) enum Gate {
    /// Only under `--no-auth`, on loopback.
    Open(Arc<Caller>),
    Shared(TokenHash, Arc<Caller>),
    Named(NamedTokens),
    SignIn(Resource),
}

impl Gate {
    pub(super) fn new(
        address: SocketAddr,
        options: &Options,
        needed: &[String],
    ) -> Result<Self, Error> {
        if let Some(issuer) = &options.sign_in.issuer {
            return Resource::new(issuer, &options.sign_in, address, needed).map(Self::SignIn);
        }
        if let Some(path) = &options.named_tokens {
            return NamedTokens::open(path, needed).map(Self::Named);
        }
        let caller = options.only_caller(needed)?;
        if options.no_auth {
            return Ok(Self::Open(caller));
        }
        Ok(Self::Shared(tokens::shared(options.token_file.as_deref())?, caller))
    }

    pub(super) async fn admit(&self, headers: &HeaderMap) -> Result<Arc<Caller>, Rejection> {
        let token = bearer(headers);
        let caller = match self {
            Self::Open(caller) => Some(Arc::clone(caller)),
            Self::Shared(shared, caller) => {
                (token.map(tokens::hash) == Some(*shared)).then(|| Arc::clone(caller))
            }
            Self::Named(tokens) => token.and_then(|token| tokens.find(token)),
            Self::SignIn(resource) => {
                let admitted = async { resource.admit(token.ok_or(Denial::NoToken)?).await };
                return admitted.await.map(Arc::new).map_err(|denial| Rejection {
                    status: match denial {
                        Denial::Scope => StatusCode::FORBIDDEN,
                        _ => StatusCode::UNAUTHORIZED,
                    },
                    challenge: resource.challenge(denial),
                    advice: denial.to_string(),
                });
            }
        };
        caller.ok_or_else(|| Rejection {
            status: StatusCode::UNAUTHORIZED,
            challenge: "Bearer".to_owned(),
            advice: "Send the server's token as `Authorization: Bearer TOKEN`.".to_owned(),
        })
    }

    /// The document that tells anyone how to sign in, if `path` asks for it.
    pub(super) fn metadata(&self, path: &str) -> Option<serde_json::Value> {
        let Self::SignIn(resource) = self else { return None };
        resource.metadata(path)
    }
}

pub(super) struct Rejection {
    pub(super) status: StatusCode,
    /// The value of `WWW-Authenticate`.
    pub(super) challenge: String,
    pub(super) advice: String,
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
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
