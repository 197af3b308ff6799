//! Where a database is, and how to log in to it, as libpq reads an address.

mod environment;
mod error;
mod parameters;
mod password;
mod security;
mod syntax;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt};

use blastradius_sql::quote;

pub use self::error::AddressError;
use self::parameters::Parameters;
use self::password::Password;
pub use self::password::PasswordError;
pub(crate) use self::security::{ChannelBinding, Security, SslMode};

/// A parsed address. It never shows its password.
///
/// Unlike other clients it has no default host, so it reaches only a server that was named.
#[derive(Clone)]
pub struct Address {
    pub(crate) hosts: Vec<Host>,
    pub(crate) shuffles_hosts: bool,
    pub(crate) wanted: Wanted,
    /// For each host.
    pub(crate) connect_timeout: Option<Duration>,
    pub(crate) user: String,
    pub(crate) password: Password,
    pub(crate) database: String,
    /// Further parameters of the first message.
    pub(crate) startup: Vec<(&'static str, String)>,
    /// It is set in each transaction, since a pooler would refuse it at login.
    pub(crate) search_path: Option<String>,
    /// Whether the address says that a pooler answers.
    pub(crate) is_pooled: bool,
    pub(crate) security: Security,
}

#[derive(Clone, Debug)]
pub(crate) struct Host {
    /// A name, an IP address, or the folder of a Unix socket.
    pub(crate) name: String,
    /// With `None`, the name is looked up.
    pub(crate) ip: Option<IpAddr>,
    pub(crate) port: u16,
    pub(crate) ssl_mode: SslMode,
}

/// `target_session_attrs`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Address {
    /// Takes everything from `text`, so that nothing of the user's can lead it to another server.
    pub fn parse(text: &str) -> Result<Self, AddressError> {
        Self::new(&syntax::read(text)?, None)
    }

    /// Takes what `text` leaves out from a service file, the `PG` variables and the home folder.
    pub fn with_environment(text: &str) -> Result<Self, AddressError> {
        Self::with_variables(text, &|name| env::var(name).ok())
    }

    /// Has the shell run `line` for the password of each login.
    pub fn set_password_command(&mut self, line: &str) {
        self.password = Password::Command(line.to_owned());
    }

    pub fn database(&self) -> &str {
        &self.database
    }

    /// The hosts and the database, which are the same for every user of it.
    pub fn location(&self) -> String {
        let hosts: Vec<_> = self.hosts.iter().map(|h| format!("{}:{}", h.name, h.port)).collect();
        format!("{}/{}", hosts.join(","), self.database)
    }

    fn with_variables(
        text: &str,
        variable: environment::Variables<'_>,
    ) -> Result<Self, AddressError> {
        let mut given = syntax::read(text)?;
        environment::fill(&mut given, variable)?;
        Self::new(&given, environment::default_authorities(variable))
    }

    fn new(given: &Parameters, authorities: Option<PathBuf>) -> Result<Self, AddressError> {
        given.refuse_unsupported()?;
        let security = Security::new(given, authorities)?;
        let hosts = hosts(given, security.mode)?;
        let user = given.get("user").ok_or(AddressError::Malformed("names no user"))?;
        let application = given.get("application_name").or(given.get("fallback_application_name"));
        let startup = [
            ("application_name", application.or(Some("blastradius"))),
            ("options", given.get("options")),
            ("TimeZone", given.get("timezone")),
        ];
        let sessions = [
            ("any", Wanted::Any),
            ("read-write", Wanted::ReadWrite),
            ("read-only", Wanted::ReadOnly),
            ("primary", Wanted::Primary),
            ("standby", Wanted::Standby),
            ("prefer-standby", Wanted::PreferStandby),
        ];
        let orders = [("disable", false), ("random", true)];
        let flags = [("true", true), ("false", false), ("1", true), ("0", false)];
        Ok(Self {
            hosts,
            shuffles_hosts: given.choice("load_balance_hosts", &orders)?.unwrap_or(false),
            wanted: given.choice("target_session_attrs", &sessions)?.unwrap_or(Wanted::Any),
            connect_timeout: connect_timeout(given)?,
            user: user.to_owned(),
            password: match (given.get("password"), given.get("passfile")) {
                (Some(password), _) => Password::Given(password.to_owned()),
                (None, Some(file)) => Password::File(file.into()),
                (None, None) => Password::Missing,
            },
            database: given.get("dbname").unwrap_or(user).to_owned(),
            startup: startup.iter().filter_map(|(k, v)| Some((*k, (*v)?.to_owned()))).collect(),
            search_path: given
                .get("schema")
                .map(quote)
                .or(given.get("search_path").map(Into::into)),
            is_pooled: given.choice("pgbouncer", &flags)?.unwrap_or(false),
            security,
        })
    }
}

fn hosts(given: &Parameters, mode: Option<SslMode>) -> Result<Vec<Host>, AddressError> {
    let bad = |name, expected: &str| AddressError::BadValue { name, expected: expected.into() };
    let [names, ips, ports] = ["host", "hostaddr", "port"].map(|key| given.list(key));
    let count = names.len().max(ips.len()).max(1);
    let fits = |list: &[&str]| list.is_empty() || list.len() == count;
    if !fits(&names) || !fits(&ips) || !fits(&ports) && ports.len() != 1 {
        return Err(AddressError::Malformed("has lists of hosts and ports of unequal length"));
    }
    let host = |index: usize| {
        let [name, ip] = [&names, &ips].map(|list| list.get(index).filter(|one| !one.is_empty()));
        let name = name.or(ip).ok_or(AddressError::Malformed("names no host"))?;
        let ip = match ip {
            Some(ip) => Some(ip.parse().map_err(|_| bad("hostaddr", "an IP address"))?),
            None => name.parse::<IpAddr>().ok(),
        };
        let port = match ports.get(index).or(ports.first()).filter(|port| !port.is_empty()) {
            Some(port) => port.parse().map_err(|_| {
                AddressError::Malformed("has a bad port, or a password that needs percent-encoding")
            })?,
            None => 5432,
        };
        let is_plain = |c: char| c.is_alphanumeric() || "-._:%".contains(c);
        if !name.starts_with('/') && !name.chars().all(is_plain) {
            return Err(bad("host", "a name, an IP address or the folder of a socket"));
        }
        let mut host = Host { name: (*name).to_owned(), ip, port, ssl_mode: SslMode::Disable };
        if !host.is_socket() {
            let is_loopback = ip.map_or(*name == "localhost", |ip| ip.is_loopback());
            let default = if is_loopback { SslMode::Prefer } else { SslMode::VerifyFull };
            host.ssl_mode = mode.unwrap_or(default);
        }
        Ok(host)
    };
    (0..count).map(host).collect()
}

fn connect_timeout(given: &Parameters) -> Result<Option<Duration>, AddressError> {
    let seconds: i32 = given.get("connect_timeout").map_or(Ok(0), str::parse).map_err(|_| {
        AddressError::BadValue { name: "connect_timeout", expected: "whole seconds".into() }
    })?;
    Ok((seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs().into())))
}

impl Host {
    pub(crate) fn is_socket(&self) -> bool {
        self.ip.is_none() && self.name.starts_with('/')
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", format!("{}@{}", self.user, self.location()).escape_debug())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
