//! A connection, with what is known of its server. Nothing here outlasts a transaction but two
//! prepared statements, and behind a pooler not even those.

use std::time::{Duration, Instant};

use postgres_protocol::escape::escape_literal;

use crate::guard::{LOOKUP, Names};
use crate::{Address, Connection, Error, Settings};

const OLDEST_VERSION: u32 = 12_00_00;

const FACTS: &str = "
    SELECT pg_catalog.pg_backend_pid(), pg_catalog.current_setting('server_version_num'),
           pg_catalog.current_setting('is_superuser'),
           pg_catalog.has_function_privilege('pg_catalog.pg_advisory_unlock_all()', 'EXECUTE')";

/// Makes a backend end when its client has gone, which no function can catch. It needs version 14,
/// and not every system has it.
const CLIENT_CHECK: &str = "pg_catalog.set_config('client_connection_check_interval', '100', true)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

pub(crate) struct Session {
    pub(crate) connection: Connection,
    pub(crate) is_superuser: bool,
    pub(crate) used: Instant,
    /// Sets everything that a query runs under. Its parameter is the time left.
    enter: String,
    /// A pooler may hand each transaction to another backend, which knows nothing of this one.
    is_pooled: bool,
    is_prepared: bool,
    can_unlock: bool,
}

impl Session {
    pub(crate) fn open(
        address: &Address,
        settings: &Settings,
        deadline: Instant,
    ) -> Result<Self, Error> {
        let mut connection = Connection::open(address, Some(deadline))?;
        let facts: Vec<_> = connection.script(FACTS)?.into_iter().flatten().flatten().collect();
        let [process, version, superuser, can_unlock] = facts.as_slice() else {
            return Err(Error::Setup("the server does not answer as PostgreSQL does".into()));
        };
        if version.parse().unwrap_or(0) < OLDEST_VERSION {
            return Err(Error::Setup("the server is older than PostgreSQL 12; upgrade it".into()));
        }
        let is_superuser = superuser == "on";
        let mut enter = format!(
            "SELECT pg_catalog.set_config('statement_timeout', $1, true), {}",
            fixed_settings(settings, is_superuser).join(", ")
        );
        if let Some(path) = &address.search_path {
            enter +=
                &format!(", pg_catalog.set_config('search_path', {}, true)", escape_literal(path));
        }
        match connection.script(&format!("SELECT {CLIENT_CHECK}")) {
            Ok(_) => enter += &format!(", {CLIENT_CHECK}"),
            Err(Error::Server(_)) if connection.is_ready() => {}
            Err(error) => return Err(error),
        }
        Ok(Self {
            is_pooled: address.is_pooled || *process != connection.process_id().to_string(),
            connection,
            is_superuser,
            used: Instant::now(),
            enter,
            is_prepared: false,
            can_unlock: can_unlock == "t",
        })
    }

    /// Starts a transaction, and in the same round trip looks up `names`.
    pub(crate) fn begin(
        &mut self,
        access: Access,
        time: Duration,
        names: Option<&Names>,
    ) -> Result<Vec<Vec<Option<String>>>, Error> {
        let begin = match access {
            Access::Read => "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY",
            // The rows that a write reports as its before are then the ones that it changed.
            Access::Write => "BEGIN ISOLATION LEVEL REPEATABLE READ",
        };
        self.connection.queue(begin, &[])?;
        if !self.is_pooled && !self.is_prepared {
            self.connection.queue_parse("blastradius_enter", &self.enter, &[])?;
            self.connection.queue_parse("blastradius_lookup", LOOKUP, &[])?;
            self.is_prepared = true;
        }
        let time = milliseconds(time);
        match self.is_prepared {
            true => self.connection.queue_run("blastradius_enter", [Some(time.as_str())], 0)?,
            false => self.connection.queue(&self.enter, &[&time])?,
        }
        if let Some(names) = names {
            self.queue_lookup(names)?;
        }
        self.connection.send()?;
        Ok(self.connection.rows()?.into_iter().skip(1).collect())
    }

    pub(crate) fn queue_lookup(&mut self, names: &Names) -> Result<(), Error> {
        let parameters = names.parameters();
        let parameters = parameters.each_ref().map(String::as_str);
        match self.is_prepared {
            true => self.connection.queue_run("blastradius_lookup", parameters.map(Some), 0),
            false => self.connection.queue(LOOKUP, &parameters),
        }
    }

    /// Queues the end of the transaction. An advisory lock would outlast it: the guard refuses
    /// them, but cannot see into every function.
    pub(crate) fn queue_end(&mut self, command: &str) -> Result<(), Error> {
        self.connection.queue(command, &[])?;
        if self.can_unlock {
            self.connection.queue("SELECT pg_catalog.pg_advisory_unlock_all()", &[])?;
        }
        Ok(())
    }
}

fn fixed_settings(settings: &Settings, is_superuser: bool) -> Vec<String> {
    let mut values = vec![
        ("lock_timeout", milliseconds(settings.lock_wait)),
        // In case this process is frozen between two round trips.
        ("idle_in_transaction_session_timeout", milliseconds(settings.deadline * 2)),
        // The guard reads the SQL in the same way.
        ("standard_conforming_strings", "on".into()),
        ("client_encoding", "UTF8".into()),
        // Values are exact, and in the forms that `Value` expects.
        ("extra_float_digits", "3".into()),
        ("bytea_output", "hex".into()),
        // Compiling a query cannot be interrupted.
        ("jit", "off".into()),
    ];
    if is_superuser {
        values.push(("temp_file_limit", format!("{}MB", settings.max_temp_mib)));
    }
    values.extend(settings.role.clone().map(|role| ("role", role)));
    let set = |(name, value): (&str, String)| {
        format!("pg_catalog.set_config('{name}', {}, true)", escape_literal(&value))
    };
    values.into_iter().map(set).collect()
}

/// Never 0, which would mean no limit.
pub(crate) fn milliseconds(time: Duration) -> String {
    time.as_millis().clamp(1, i32::MAX as u128).to_string()
}
