//! The names that an address may use, and the values that were given for them.

use std::collections::BTreeMap;

use super::error::AddressError;

/// What this client does about a parameter.
#[derive(Clone, Copy, PartialEq)]
enum Support {
    Honoured,
    /// It tunes something that this client does another way.
    NoEffect,
    /// It asks for a protection that this client lacks, unless it has one of these values.
    Only(&'static [&'static str]),
}

use Support::{Honoured, NoEffect, Only};

/// Each parameter of libpq 18 with its variable, and then those of other clients.
const KNOWN: &[(&str, &str, Support)] = &[
    ("host", "PGHOST", Honoured),
    ("hostaddr", "PGHOSTADDR", Honoured),
    ("port", "PGPORT", Honoured),
    ("dbname", "PGDATABASE", Honoured),
    ("user", "PGUSER", Honoured),
    ("password", "PGPASSWORD", Honoured),
    ("passfile", "PGPASSFILE", Honoured),
    ("service", "PGSERVICE", Honoured),
    ("require_auth", "PGREQUIREAUTH", Honoured),
    ("channel_binding", "PGCHANNELBINDING", Honoured),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Honoured),
    ("options", "PGOPTIONS", Honoured),
    ("application_name", "PGAPPNAME", Honoured),
    ("fallback_application_name", "", Honoured),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", Honoured),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", Honoured),
    ("sslmode", "PGSSLMODE", Honoured),
    ("requiressl", "PGREQUIRESSL", Honoured),
    ("sslnegotiation", "PGSSLNEGOTIATION", Honoured),
    ("sslcert", "PGSSLCERT", Honoured),
    ("sslkey", "PGSSLKEY", Honoured),
    ("sslrootcert", "PGSSLROOTCERT", Honoured),
    ("sslsni", "PGSSLSNI", Honoured),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Honoured),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Honoured),
    ("sslcertmode", "PGSSLCERTMODE", Only(&["allow", "disable"])),
    ("gssencmode", "PGGSSENCMODE", Only(&["disable", "prefer"])),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", Only(&["3.0"])),
    ("replication", "", Only(&["false", "off", "no", "0"])),
    ("sslcrl", "PGSSLCRL", Only(&[])),
    ("sslcrldir", "PGSSLCRLDIR", Only(&[])),
    ("requirepeer", "PGREQUIREPEER", Only(&[])),
    ("scram_client_key", "", Only(&[])),
    ("scram_server_key", "", Only(&[])),
    ("oauth_issuer", "", Only(&[])),
    ("oauth_client_id", "", Only(&[])),
    ("oauth_client_secret", "", Only(&[])),
    ("oauth_scope", "", Only(&[])),
    ("client_encoding", "", NoEffect),
    ("keepalives", "", NoEffect),
    ("keepalives_idle", "", NoEffect),
    ("keepalives_interval", "", NoEffect),
    ("keepalives_count", "", NoEffect),
    ("tcp_user_timeout", "", NoEffect),
    ("max_protocol_version", "", NoEffect),
    ("sslcompression", "", NoEffect),
    ("sslpassword", "", NoEffect),
    ("sslkeylogfile", "", NoEffect),
    ("krbsrvname", "", NoEffect),
    ("gsslib", "", NoEffect),
    ("gssdelegation", "", NoEffect),
    ("schema", "", Honoured),
    ("search_path", "", Honoured),
    ("pgbouncer", "", Honoured),
    ("timezone", "PGTZ", Honoured),
    ("connection_limit", "", NoEffect),
    ("pool", "", NoEffect),
    ("pool_timeout", "", NoEffect),
    ("pool_max_conns", "", NoEffect),
    ("pool_min_conns", "", NoEffect),
    ("socket_timeout", "", NoEffect),
    ("statement_cache_size", "", NoEffect),
    ("prepared_statements", "", NoEffect),
    ("prepareThreshold", "", NoEffect),
    ("encoding", "", NoEffect),
    ("uselibpqcompat", "", NoEffect),
    ("supa", "", NoEffect),
];

/// Values, by libpq's names. An empty value counts as none.
#[derive(Default)]
pub(super) struct Parameters(BTreeMap<&'static str, String>);

impl Parameters {
    pub(super) fn from_variables(variable: &dyn Fn(&str) -> Option<String>) -> Self {
        let named = KNOWN.iter().filter(|(_, name, _)| !name.is_empty());
        let set = named.filter_map(|(key, name, _)| Some((*key, variable(name)?)));
        Self(set.filter(|(_, value)| !value.is_empty()).collect())
    }

    /// Replaces any earlier value.
    pub(super) fn set(&mut self, key: &str, value: &str) -> Result<(), AddressError> {
        let (key, value) = match (key, value) {
            ("ssl", "true" | "1") | ("sslmode", "no-verify") => ("sslmode", "require"),
            ("ssl", "false" | "0") => ("sslmode", "disable"),
            ("ssl", mode) => ("sslmode", mode),
            ("sslaccept", "strict") => ("sslmode", "verify-full"),
            ("currentSchema", path) => ("search_path", path),
            ("ApplicationName", name) => ("application_name", name),
            ("TimeZone", zone) => ("timezone", zone),
            same => same,
        };
        let Some((key, ..)) = KNOWN.iter().find(|(known, ..)| *known == key) else {
            let near = |name: &&str| key.len() < 40 && strsim::osa_distance(key, name) <= 2;
            let nearest = KNOWN.iter().map(|(name, ..)| *name).find(near);
            return Err(AddressError::UnknownParameter { nearest });
        };
        // An error of the server's would quote the value that a password has run into.
        let lower = value.to_ascii_lowercase();
        if !key.ends_with("password") && (lower.contains("password=") || lower.contains("pwd=")) {
            return Err(AddressError::Malformed("has its password inside another value"));
        }
        if value.contains('\0') {
            return Err(AddressError::Malformed("holds a NUL character"));
        }
        if !value.is_empty() {
            self.0.insert(key, value.to_owned());
        }
        Ok(())
    }

    /// Takes from `other` what is left out here.
    pub(super) fn fill_from(&mut self, other: Self) {
        for (key, value) in other.0 {
            self.0.entry(key).or_insert(value);
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub(super) fn list(&self, key: &str) -> Vec<&str> {
        self.get(key).map(|list| list.split(',').map(str::trim).collect()).unwrap_or_default()
    }

    /// What the value stands for, if there is one.
    pub(super) fn choice<T: Copy>(
        &self,
        name: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, AddressError> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let chosen = choices.iter().find(|(text, _)| *text == value).map(|(_, choice)| *choice);
        chosen.map(Some).ok_or_else(|| {
            let texts: Vec<_> = choices.iter().map(|(text, _)| *text).collect();
            AddressError::BadValue { name, expected: format!("one of {}", texts.join(", ")) }
        })
    }

    pub(super) fn refuse_unsupported(&self) -> Result<(), AddressError> {
        for (key, _, support) in KNOWN {
            if let (Only(values), Some(value)) = (support, self.get(key))
                && !values.contains(&value)
            {
                return Err(AddressError::Unsupported(key));
            }
        }
        Ok(())
    }
}
