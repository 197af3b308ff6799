//! This server as an OAuth protected resource: its metadata, and the check of a token.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use hyper::Uri;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Header, Validation};
use serde_json::{Value, json};

use super::flags::Flags;
use super::keys::Keys;
use super::signature;
use crate::caller::{self, Caller};
use crate::error::Error;

const METADATA: &str = "/.well-known/oauth-protected-resource";

/// How far ahead of ours the issuer's clock may be, in seconds.
const SKEW: u64 = 60;

/// Why a request is turned away. The text goes in a header, so it holds nothing of the token's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Denial {
    #[error("Send a token as `Authorization: Bearer TOKEN`.")]
    NoToken,
    #[error("The token is not a JWT that is signed with a public key.")]
    Malformed,
    #[error("The token is not signed with a known key of the issuer.")]
    UnknownKey,
    #[error("The token has expired, or is not valid yet.")]
    OutOfTime,
    #[error("The token is for another audience.")]
    Audience,
    #[error("The token is from another issuer.")]
    Issuer,
    #[error("The token lacks `iss`, `aud`, `exp` or the claim that names its caller.")]
    Incomplete,
    #[error("The token is bound to a key of the client, which this server cannot check.")]
    Bound,
    #[error("The token lacks a scope that this server needs.")]
    Scope,
}

pub(crate) struct Resource {
    url: String,
    /// The part of `url` after its host.
    path: String,
    issuer: String,
    audience: String,
    scopes: Vec<String>,
    /// The claim behind each of the caller's values.
    claims: BTreeMap<String, String>,
    keys: Arc<Keys>,
}

impl Resource {
    pub(crate) fn new(
        issuer: &str,
        flags: &Flags,
        address: SocketAddr,
        needed: &[String],
    ) -> Result<Self, Error> {
        let own = || address.ip().is_loopback().then(|| format!("http://{address}/mcp"));
        let url = flags.resource.clone().or_else(own).ok_or(Error::NoResource(address))?;
        let path = url.parse().map_or(String::new(), |url: Uri| url.path().to_owned());
        let mut claims = BTreeMap::from([(caller::NAME.to_owned(), "sub".to_owned())]);
        claims.extend(flags.claim.iter().cloned());
        // A claim is never guessed from a name: some are the user's own to edit.
        if let Some(name) = needed.iter().find(|name| !claims.contains_key(*name)) {
            return Err(Error::MissingClaim(name.clone()));
        }
        signature::install();
        Ok(Self {
            audience: flags.audience.clone().unwrap_or_else(|| url.clone()),
            path: if path == "/" { String::new() } else { path },
            url,
            issuer: issuer.to_owned(),
            scopes: flags.scope.clone(),
            claims,
            keys: Keys::watch(issuer.to_owned()),
        })
    }

    /// The document of RFC 9728, if `path` asks for it.
    pub(crate) fn metadata(&self, path: &str) -> Option<Value> {
        path.strip_prefix(METADATA).filter(|rest| ["", &self.path].contains(rest))?;
        let mut metadata = json!({
            "resource": self.url,
            "authorization_servers": [self.issuer],
            "bearer_methods_supported": ["header"],
        });
        if !self.scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.scopes);
        }
        Some(metadata)
    }

    /// The value of `WWW-Authenticate`, which tells a client where to sign in.
    pub(crate) fn challenge(&self, denial: Denial) -> String {
        let origin = self.url.strip_suffix(&self.path).unwrap_or(&self.url).trim_end_matches('/');
        let mut parts = vec![format!("resource_metadata=\"{origin}{METADATA}{}\"", self.path)];
        if !self.scopes.is_empty() {
            parts.push(format!("scope=\"{}\"", self.scopes.join(" ")));
        }
        let error = if denial == Denial::Scope { "insufficient_scope" } else { "invalid_token" };
        if denial != Denial::NoToken {
            parts.push(format!("error=\"{error}\", error_description=\"{denial}\""));
        }
        format!("Bearer {}", parts.join(", "))
    }

    pub(crate) async fn admit(&self, token: &str) -> Result<Caller, Denial> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| Denial::Malformed)?;
        if AlgorithmFamily::Hmac.algorithms().contains(&header.alg) {
            return Err(Denial::Malformed);
        }
        let mut claims = self.verify(token, &header);
        if claims == Err(Denial::UnknownKey) {
            self.keys.refresh().await;
            claims = self.verify(token, &header);
        }
        self.caller(&claims?)
    }

    fn verify(&self, token: &str, header: &Header) -> Result<Value, Denial> {
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["iss", "aud", "exp"]);
        rules.set_issuer(&[&self.issuer]);
        rules.set_audience(&[&self.audience]);
        rules.validate_nbf = true;
        // The second takes the first back from `exp`, so that no token outlives it.
        (rules.leeway, rules.reject_tokens_expiring_in_less_than) = (SKEW, SKEW);
        for key in self.keys.fitting(header) {
            let error = match jsonwebtoken::decode(token, &key, &rules) {
                Ok(token) => return Ok(token.claims),
                Err(error) => error.into_kind(),
            };
            return Err(match error {
                ErrorKind::InvalidSignature => continue,
                ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature => Denial::OutOfTime,
                ErrorKind::InvalidAudience => Denial::Audience,
                ErrorKind::InvalidIssuer => Denial::Issuer,
                ErrorKind::MissingRequiredClaim(_) => Denial::Incomplete,
                _ => Denial::Malformed,
            });
        }
        Err(Denial::UnknownKey)
    }

    fn caller(&self, claims: &Value) -> Result<Caller, Denial> {
        if !claims["cnf"].is_null() {
            return Err(Denial::Bound);
        }
        if !self.scopes.iter().all(|scope| has_scope(claims, scope)) {
            return Err(Denial::Scope);
        }
        let values =
            self.claims.iter().filter_map(|(name, path)| Some((name, text(claims, path)?)));
        let values: Vec<_> = values.collect();
        let caller =
            Caller::new(values.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        caller.ok().filter(|caller| caller.name().is_some()).ok_or(Denial::Incomplete)
    }
}

/// Providers write scopes in `scope` or `scp`, as words or as a list.
fn has_scope(claims: &Value, scope: &str) -> bool {
    [&claims["scope"], &claims["scp"]].into_iter().any(|granted| match granted {
        Value::String(words) => words.split(' ').any(|word| word == scope),
        Value::Array(list) => list.iter().any(|item| item == scope),
        _ => false,
    })
}

/// A claim by its whole name, which may be a URL, or else by a path with dots.
fn text(claims: &Value, path: &str) -> Option<String> {
    let nested = || path.split('.').try_fold(claims, |value, key| value.get(key));
    match claims.get(path).or_else(nested)? {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        // A number with a fraction or an exponent may have been rounded to another caller's.
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_one_text_or_one_integer() {
        let claims = json!({
            "https://a.example/org": "x", "app": { "team": 7 }, "list": ["a"], "big": 1e30, "none": "",
        });
        assert_eq!(text(&claims, "https://a.example/org").unwrap(), "x");
        assert_eq!(text(&claims, "app.team").unwrap(), "7");
        for path in ["app", "list", "big", "none", "absent", "app.team.x"] {
            assert_eq!(text(&claims, path), None, "{path}");
        }
    }
}
