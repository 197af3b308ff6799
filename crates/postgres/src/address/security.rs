//! What an address asks of TLS and of the login.

use std::path::PathBuf;

use super::error::AddressError;
use super::parameters::Parameters;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChannelBinding {
    Disable,
    Prefer,
    Require,
}

/// The ways of logging in that `require_auth` can name.
const METHODS: [&str; 7] = ["password", "md5", "scram-sha-256", "none", "gss", "sspi", "oauth"];

#[derive(Clone)]
pub(crate) struct Security {
    /// With `None`, each host has its own default.
    pub(super) mode: Option<SslMode>,
    /// The authorities to trust in place of the system's.
    pub(crate) authorities: Option<PathBuf>,
    /// A client's certificate, and its key.
    pub(crate) identity: Option<(PathBuf, PathBuf)>,
    pub(crate) allows_tls_1_2: bool,
    pub(crate) allows_tls_1_3: bool,
    pub(crate) sends_name: bool,
    /// Whether TLS starts with no question first.
    pub(crate) is_direct: bool,
    pub(crate) channel_binding: ChannelBinding,
    /// Those of [`METHODS`] that the server may ask for.
    pub(crate) methods: Vec<&'static str>,
}

impl Security {
    pub(super) fn new(
        given: &Parameters,
        default_authorities: Option<PathBuf>,
    ) -> Result<Self, AddressError> {
        let versions = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
        let versions = given.choice("ssl_min_protocol_version", &versions)?.unwrap_or(2)
            ..=given.choice("ssl_max_protocol_version", &versions)?.unwrap_or(3);
        if !versions.contains(&2) && !versions.contains(&3) {
            return Err(AddressError::Unsupported("a version of TLS other than 1.2 and 1.3"));
        }
        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        let is_direct = given.choice("sslnegotiation", &[("postgres", false), ("direct", true)])?;
        let is_direct = is_direct.unwrap_or(false);
        Ok(Self {
            mode: mode(given, is_direct)?,
            authorities: match given.get("sslrootcert") {
                Some("system") => None,
                named => named.map(PathBuf::from).or(default_authorities),
            },
            identity: match (given.get("sslcert"), given.get("sslkey")) {
                _ if given.get("sslcertmode") == Some("disable") => None,
                (Some(certificate), Some(key)) => Some((certificate.into(), key.into())),
                (Some(_), None) => {
                    return Err(AddressError::Malformed(
                        "has sslcert and no sslkey (a server's authority goes in sslrootcert)",
                    ));
                }
                (None, _) => None,
            },
            allows_tls_1_2: versions.contains(&2),
            allows_tls_1_3: versions.contains(&3),
            sends_name: given.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true),
            is_direct,
            channel_binding: given
                .choice("channel_binding", &bindings)?
                .unwrap_or(ChannelBinding::Prefer),
            methods: methods(&given.list("require_auth"))?,
        })
    }
}

fn mode(given: &Parameters, is_direct: bool) -> Result<Option<SslMode>, AddressError> {
    let modes = [
        ("disable", SslMode::Disable),
        ("allow", SslMode::Allow),
        ("prefer", SslMode::Prefer),
        ("require", SslMode::Require),
        ("verify-ca", SslMode::VerifyCa),
        ("verify-full", SslMode::VerifyFull),
    ];
    let authorities = given.get("sslrootcert");
    let is_required = given.choice("requiressl", &[("0", false), ("1", true)])? == Some(true);
    let mode = given
        .choice("sslmode", &modes)?
        .or(authorities.map(|_| SslMode::VerifyFull))
        .or(is_required.then_some(SslMode::Require));
    let weak =
        |expected: &str| AddressError::BadValue { name: "sslmode", expected: expected.into() };
    match mode {
        Some(mode) if authorities == Some("system") && mode < SslMode::VerifyCa => {
            Err(weak("verify-full with sslrootcert=system, or any certificate would pass"))
        }
        _ if is_direct && mode < Some(SslMode::Require) => {
            Err(weak("require or stricter with sslnegotiation=direct"))
        }
        _ => Ok(mode),
    }
}

/// A list names the methods that are allowed, or else with `!` those that are not.
fn methods(listed: &[&str]) -> Result<Vec<&'static str>, AddressError> {
    let excludes = listed.iter().all(|name| name.starts_with('!'));
    let names: Vec<_> = listed.iter().map(|name| &name[usize::from(excludes)..]).collect();
    if !names.iter().all(|name| METHODS.contains(name)) {
        let expected = format!("a list from {}, each with ! or none with it", METHODS.join(", "));
        return Err(AddressError::BadValue { name: "require_auth", expected });
    }
    Ok(METHODS.into_iter().filter(|method| names.contains(method) != excludes).collect())
}
