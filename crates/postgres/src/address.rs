//! Where a database is, and how to log in to it.

use std::net::IpAddr;
use std::path::PathBuf;
use std::{env, fmt};

use percent_encoding::percent_decode_str;

/// A parsed `postgresql://` URL. It never shows its password.
///
/// Unlike other clients it has no default host, so it reaches only the server that was named.
#[derive(Clone)]
pub struct Address {
    /// A name, an IP address, or the folder of a Unix socket.
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) user: String,
    pub(crate) password: Option<String>,
    pub(crate) database: String,
    pub(crate) options: Option<String>,
    pub(crate) application_name: String,
    pub(crate) ssl_mode: SslMode,
    pub(crate) root_certificates: Option<PathBuf>,
    pub(crate) client_certificate: Option<PathBuf>,
    pub(crate) client_key: Option<PathBuf>,
    pub(crate) needs_channel_binding: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// What is wrong with a URL. It quotes no part of it, since any part may be a stray password.
#[derive(Debug, thiserror::Error)]
#[error(
    "the PostgreSQL address {0}. Write it as postgresql://USER@HOST:PORT/DATABASE, with the \
     password in PGPASSWORD"
)]
pub struct AddressError(&'static str);

const UNKNOWN_PARAMETER: AddressError = AddressError(
    "has a parameter other than host, port, user, password, dbname, options, application_name, \
     sslmode, sslrootcert, sslcert, sslkey, channel_binding and connect_timeout",
);

impl Address {
    /// Whether `text` is meant as an address, and not as the name of a file.
    pub fn is_url(text: &str) -> bool {
        text.split_once("://").is_some_and(|(scheme, _)| {
            scheme.to_ascii_lowercase().starts_with("postg") && !scheme.contains('/')
        })
    }

    /// Parses `url`, taking the password from `PGPASSWORD` if it has none.
    pub fn parse(url: &str) -> Result<Self, AddressError> {
        let mut address = Self::from_parameters(parameters(url.trim())?)?;
        address.password = address.password.or_else(|| env::var("PGPASSWORD").ok());
        Ok(address)
    }

    fn from_parameters(parameters: Vec<(String, String)>) -> Result<Self, AddressError> {
        let mut address = Self {
            host: String::new(),
            port: 5432,
            user: String::new(),
            password: None,
            database: String::new(),
            options: None,
            application_name: "blastradius".to_owned(),
            ssl_mode: SslMode::VerifyFull,
            root_certificates: None,
            client_certificate: None,
            client_key: None,
            needs_channel_binding: false,
        };
        let mut ssl_mode = None;
        for (key, value) in parameters.into_iter().filter(|(_, value)| !value.is_empty()) {
            match key.as_str() {
                "host" => address.host = value,
                "port" => {
                    address.port = value.parse().map_err(|_| {
                        AddressError("has a bad port, or a password that needs percent-encoding")
                    })?;
                }
                "user" => address.user = value,
                "password" => address.password = Some(value),
                "dbname" => address.database = value,
                "options" => address.options = Some(value),
                "application_name" => address.application_name = value,
                "sslmode" => ssl_mode = Some(SslMode::parse(&value)?),
                "sslrootcert" => {
                    address.root_certificates = (value != "system").then(|| value.into());
                    ssl_mode = ssl_mode.or(Some(SslMode::VerifyFull));
                }
                "sslcert" => address.client_certificate = Some(value.into()),
                "sslkey" => address.client_key = Some(value.into()),
                "channel_binding" => address.needs_channel_binding = value == "require",
                // The caller's deadline covers connecting.
                "connect_timeout" => {}
                _ => return Err(UNKNOWN_PARAMETER),
            }
        }
        if address.host.is_empty() || address.host.contains(',') {
            return Err(AddressError("must name one host"));
        }
        if address.user.is_empty() {
            return Err(AddressError("names no user"));
        }
        if address.client_certificate.is_some() != address.client_key.is_some() {
            return Err(AddressError("needs both sslcert and sslkey, or neither"));
        }
        if address.database.is_empty() {
            address.database.clone_from(&address.user);
        }
        address.ssl_mode = match ssl_mode {
            _ if address.is_socket() => SslMode::Disable,
            Some(mode) => mode,
            None if address.is_loopback() => SslMode::Prefer,
            None => SslMode::VerifyFull,
        };
        Ok(address)
    }

    pub(crate) fn is_socket(&self) -> bool {
        self.host.starts_with('/')
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl SslMode {
    fn parse(text: &str) -> Result<Self, AddressError> {
        match text {
            "disable" => Ok(Self::Disable),
            "allow" | "prefer" => Ok(Self::Prefer),
            "require" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" => Ok(Self::VerifyFull),
            _ => Err(AddressError(
                "has an sslmode other than disable, prefer, require, verify-ca and verify-full",
            )),
        }
    }
}

/// Every part of the URL under libpq's name for it. Later ones override earlier ones.
fn parameters(url: &str) -> Result<Vec<(String, String)>, AddressError> {
    let (_, rest) = url.split_once("://").ok_or(AddressError("is not a URL"))?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    // Otherwise the start of the password would be taken for the host, and the rest be shown.
    if database.contains('@') {
        return Err(AddressError("has a / in its password, which must be written %2F"));
    }
    let (login, server) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (host, port) = match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, port)) => (ipv6, port.trim_start_matches(':')),
        None => server.split_once(':').unwrap_or((server, "")),
    };
    let mut parts = vec![
        ("host", host),
        ("port", port),
        ("user", user),
        ("password", password),
        ("dbname", database),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        parts.push(pair.split_once('=').ok_or(UNKNOWN_PARAMETER)?);
    }
    let decode = |(key, value): (&str, &str)| match percent_decode_str(value).decode_utf8() {
        Ok(value) if !value.contains('\0') => Ok((key.to_owned(), value.into_owned())),
        _ => Err(AddressError("has a percent-encoded part that is not text")),
    };
    parts.into_iter().map(decode).collect()
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { user, host, port, database, .. } = self;
        write!(out, "{}", format!("{user}@{host}:{port}/{database}").escape_debug())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_url_is_decoded() {
        let address = Address::parse("postgres://a%40b:p%2Fw@d@[::1]:6432/my%20db").unwrap();
        assert_eq!(address.to_string(), "a@b@::1:6432/my db");
        assert_eq!(address.password.as_deref(), Some("p/w@d"));
        let socket = Address::parse("postgresql:///shop?host=%2Ftmp%2Fs&user=u&port=7").unwrap();
        assert_eq!(format!("{socket:?}"), "u@/tmp/s:7/shop");
    }

    #[test]
    fn another_machine_must_prove_its_name_unless_the_url_says_otherwise() {
        let mode = |url| Address::parse(url).unwrap().ssl_mode;
        assert_eq!(mode("postgresql://u@db.example.org/d"), SslMode::VerifyFull);
        assert_eq!(mode("postgresql://u@db.example.org/d?sslmode=require"), SslMode::Require);
        assert_eq!(mode("postgresql://u@127.0.0.1/d"), SslMode::Prefer);
        assert_eq!(mode("postgresql://u@127.0.0.1/d?sslrootcert=ca.pem"), SslMode::VerifyFull);
    }

    #[test]
    fn a_bad_url_is_refused_without_showing_its_password() {
        for url in [
            "postgresql://",
            "postgresql://u:hunter2@/d",
            "postgresql://u:hunter2/x@h/d",
            "postgresql://u:12/hunter2@h/d",
            "postgresql://u:x?hunter2@h/d",
            "postgresql://u@h/d?hunter2=1",
            "postgresql://u@h/d?sslmode=hunter2",
            "postgresql://u:hunter2@h1,h2/d",
        ] {
            let error = Address::parse(url).unwrap_err().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
