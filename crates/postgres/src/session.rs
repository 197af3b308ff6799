//! A connection, with what is known of its server. Nothing here outlasts a transaction but some
//! prepared statements, and behind a pooler not even those.

use std::time::{Duration, Instant};

use blastradius_sql::{Dialect, literal};

use crate::address::Address;
use crate::settings::Settings;
use crate::wire::{Connection, Error};

const OLDEST_VERSION: u32 = 12_00_00;

const FACTS: &str = "
    SELECT pg_catalog.pg_backend_pid(), pg_catalog.current_setting('server_version_num'),
           pg_catalog.current_setting('is_superuser'), pg_catalog.current_setting('server_encoding'),
           pg_catalog.has_function_privilege('pg_catalog.pg_advisory_unlock_all()', 'EXECUTE')";

/// Makes a backend end when its client has gone, which no function can catch. It needs version 14,
/// and not every system has it.
const CLIENT_CHECK: &str = "pg_catalog.set_config('client_connection_check_interval', '100', true)";

/// Undoes what a committed trigger or function may have left in the session.
const RESET: &str = "CLOSE ALL; RESET ROLE; RESET ALL; UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES";

/// The statements of our own that most calls run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Routine {
    BeginRead,
    /// Sets everything that a query runs under. Its parameter is the time left.
    Enter,
    /// Sets `$1` to `$2` until the transaction ends.
    Set,
    Versions,
    Unchanged,
    Lookup,
    Rollback,
    Unlock,
}

/// Each with its prepared name.
const ROUTINES: [(Routine, &str); 8] = [
    (Routine::BeginRead, "blastradius_begin"),
    (Routine::Enter, "blastradius_enter"),
    (Routine::Set, "blastradius_set"),
    (Routine::Versions, "blastradius_versions"),
    (Routine::Unchanged, "blastradius_unchanged"),
    (Routine::Lookup, "blastradius_lookup"),
    (Routine::Rollback, "blastradius_rollback"),
    (Routine::Unlock, "blastradius_unlock"),
];

pub(crate) struct Session {
    pub(crate) connection: Connection,
    pub(crate) is_superuser: bool,
    pub(crate) used: Instant,
    enter: String,
    /// A pooler may hand each transaction to another backend, which knows nothing of this one.
    is_pooled: bool,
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
        let [process, version, superuser, encoding, can_unlock] = facts.as_slice() else {
            return Err(Error::Setup("the server does not answer as PostgreSQL does".into()));
        };
        if version.parse().unwrap_or(0) < OLDEST_VERSION {
            return Err(Error::Setup("the server is older than PostgreSQL 12; upgrade it".into()));
        }
        let is_superuser = superuser == "on";
        let mut sets = vec!["pg_catalog.set_config('statement_timeout', $1, true)".to_owned()];
        sets.extend(fixed_settings(address, settings, is_superuser, encoding));
        match connection.script(&format!("SELECT {CLIENT_CHECK}")) {
            Ok(_) => sets.push(CLIENT_CHECK.to_owned()),
            Err(Error::Server(_)) if connection.is_ready() => {}
            Err(error) => return Err(error),
        }
        let mut session = Self {
            is_pooled: address.is_pooled || *process != connection.process_id().to_string(),
            connection,
            is_superuser,
            used: Instant::now(),
            enter: format!("SELECT {}", sets.join(", ")),
            can_unlock: can_unlock == "t",
        };
        if !session.is_pooled {
            for (routine, name) in ROUTINES {
                session.connection.queue_parse(name, routine.sql(&session.enter), &[])?;
            }
            session.connection.send()?;
            session.connection.rows()?;
        }
        Ok(session)
    }

    pub(crate) fn queue<'a>(
        &mut self,
        routine: Routine,
        parameters: impl IntoIterator<Item = Option<&'a str>>,
    ) -> Result<(), Error> {
        let mut name = ROUTINES[routine as usize].1;
        if self.is_pooled {
            name = "";
            self.connection.queue_parse(name, routine.sql(&self.enter), &[])?;
        }
        self.connection.queue_run(name, parameters, 0)
    }

    /// An advisory lock would outlast the transaction: the guard refuses them, but cannot see into
    /// every function.
    pub(crate) fn queue_rollback(&mut self) -> Result<(), Error> {
        self.queue(Routine::Rollback, [])?;
        if self.can_unlock { self.queue(Routine::Unlock, []) } else { Ok(()) }
    }

    /// Makes it fit for another caller after a commit. Behind a pooler, the backend has gone already.
    pub(crate) fn reset(&mut self) -> Result<(), Error> {
        if !self.is_pooled {
            let unlock = if self.can_unlock { Routine::Unlock.sql("") } else { "" };
            self.connection.script(&format!("{RESET}; {unlock}"))?;
        }
        Ok(())
    }
}

impl Routine {
    fn sql(self, enter: &str) -> &str {
        match self {
            Self::BeginRead => "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY",
            Self::Enter => enter,
            Self::Set => "SELECT pg_catalog.set_config($1, $2, true)",
            Self::Versions => include_str!("sql/versions.sql"),
            Self::Unchanged => include_str!("sql/unchanged.sql"),
            Self::Lookup => include_str!("sql/lookup.sql"),
            Self::Rollback => "ROLLBACK",
            Self::Unlock => "SELECT pg_catalog.pg_advisory_unlock_all()",
        }
    }
}

fn fixed_settings(
    address: &Address,
    settings: &Settings,
    is_superuser: bool,
    encoding: &str,
) -> Vec<String> {
    let mut values = vec![
        ("lock_timeout", milliseconds(settings.lock_wait)),
        // In case this process is frozen between two round trips.
        ("idle_in_transaction_session_timeout", milliseconds(settings.deadline * 2)),
        // The guard reads the SQL in the same way.
        ("standard_conforming_strings", "on".into()),
        // Such a database holds any bytes, and would fail on those that are not UTF-8.
        ("client_encoding", if encoding == "SQL_ASCII" { encoding } else { "UTF8" }.into()),
        // Values are exact, and in the forms that `Value` expects.
        ("extra_float_digits", "3".into()),
        ("bytea_output", "hex".into()),
        // Compiling a query cannot be interrupted.
        ("jit", "off".into()),
    ];
    if is_superuser {
        values.push(("temp_file_limit", format!("{}MB", settings.max_temp_mib)));
    }
    values.extend(address.search_path.clone().map(|path| ("search_path", path)));
    values.extend(settings.role.clone().map(|role| ("role", role)));
    let set = |(name, value): (&str, String)| {
        format!("pg_catalog.set_config('{name}', {}, true)", literal(Dialect::Postgres, &value))
    };
    values.into_iter().map(set).collect()
}

/// Never 0, which would mean no limit.
pub(crate) fn milliseconds(time: Duration) -> String {
    time.as_millis().clamp(1, i32::MAX as u128).to_string()
}
