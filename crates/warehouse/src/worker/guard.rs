//! A connection that can only read. Each layer here stops something that the others let through,
//! or stands behind one that might fail; none looks at the text of the SQL.

use std::error::Error;
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use blastradius_server_kit::sqlite::{self, Access};
use rusqlite::config::DbConfig;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Batch, Connection, Statement};

use super::advice::Failure;
use super::os;
use crate::Limits;
use crate::limits::MIB;

/// Pragmas whose argument says what to report on.
const REPORTS: &[&str] = &[
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
    "table_xinfo",
];

/// Pragmas that report when they have no argument. With one, most would set something.
const READINGS: &[&str] = &[
    "analysis_limit",
    "application_id",
    "auto_vacuum",
    "automatic_index",
    "busy_timeout",
    "cache_size",
    "cache_spill",
    "cell_size_check",
    "checkpoint_fullfsync",
    "collation_list",
    "compile_options",
    "data_version",
    "database_list",
    "defer_foreign_keys",
    "encoding",
    "foreign_keys",
    "freelist_count",
    "fullfsync",
    "function_list",
    "hard_heap_limit",
    "ignore_check_constraints",
    "journal_mode",
    "journal_size_limit",
    "legacy_alter_table",
    "locking_mode",
    "max_page_count",
    "mmap_size",
    "module_list",
    "page_count",
    "page_size",
    "pragma_list",
    "query_only",
    "read_uncommitted",
    "recursive_triggers",
    "reverse_unordered_selects",
    "schema_version",
    "secure_delete",
    "soft_heap_limit",
    "synchronous",
    "temp_store",
    "threads",
    "trusted_schema",
    "user_version",
    "wal_autocheckpoint",
    "writable_schema",
];

/// Functions that reach outside the database: one loads code, the other handles raw pointers.
const UNSAFE_FUNCTIONS: &[&str] = &["load_extension", "fts3_tokenizer"];

/// The steps of SQLite's virtual machine that [`Guarded::briefly`] allows.
const BRIEF_STEPS: i32 = 20_000;

/// What a refused statement tried to do.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Refusal {
    Write,
    OtherFile,
    Transaction,
    Pragma(String),
    Function(String),
}

/// What the authorizer has met since the last statement was prepared.
#[derive(Default)]
struct Seen {
    refusal: Option<Refusal>,
    journal_mode: bool,
}

pub(super) struct Guarded {
    db: Connection,
    seen: Arc<Mutex<Seen>>,
    brief: Arc<AtomicBool>,
    lock_wait: Duration,
}

impl Deref for Guarded {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.db
    }
}

impl Guarded {
    pub(super) fn open(path: &Path, limits: &Limits) -> Result<Self, Box<dyn Error>> {
        Ok(Self::new(sqlite::open(path, Access::ReadOnly)?, limits)?)
    }

    fn new(mut db: Connection, limits: &Limits) -> rusqlite::Result<Self> {
        // `trusted_schema` stays on. Off, it would refuse views that use `highlight()` or a pragma
        // function, and the authorizer already checks a view as it checks a query.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, false)?;
        // Otherwise a misspelt "column" is taken for text, and comes back on every row.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        // The read-only flag allows ATTACH, and VACUUM INTO, which attaches its copy.
        db.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        let memory = limits.max_memory * MIB;
        db.set_limit(Limit::SQLITE_LIMIT_LENGTH, memory.try_into().unwrap_or(i32::MAX))?;
        db.pragma_update_and_check(None, "hard_heap_limit", memory.cast_signed(), |_| Ok(()))?;
        let on_disk = limits.max_temp > 0 && os::MEASURES_TEMP;
        db.pragma_update(None, "temp_store", if on_disk { "FILE" } else { "MEMORY" })?;
        db.pragma_update(None, "cell_size_check", true)?;
        db.pragma_update(None, "query_only", true)?;
        db.busy_timeout(limits.lock_wait())?;

        let brief = Arc::<AtomicBool>::default();
        let stop = Arc::clone(&brief);
        db.progress_handler(BRIEF_STEPS, Some(move || stop.load(Ordering::Relaxed)))?;

        // It stays for good: some pragmas act while being prepared, and others are prepared while
        // a query runs.
        let seen = Arc::<Mutex<Seen>>::default();
        let shared = Arc::clone(&seen);
        db.authorizer(Some(move |context: AuthContext<'_>| {
            if let AuthAction::Pragma { pragma_name, .. } = context.action {
                lock(&shared).journal_mode |= pragma_name.eq_ignore_ascii_case("journal_mode");
            }
            let Err(refusal) = authorize(context.action) else { return Authorization::Allow };
            lock(&shared).refusal.get_or_insert(refusal);
            Authorization::Deny
        }))?;
        Ok(Self { db, seen, brief, lock_wait: limits.lock_wait() })
    }

    /// Prepares `sql` if it is exactly one statement, and one that only reads.
    pub(super) fn prepare_read(&self, sql: &str) -> Result<Statement<'_>, Failure> {
        // SQLite would stop reading there, and run the first half of the query.
        if sql.contains('\0') {
            return Err(Failure::Nul);
        }
        *lock(&self.seen) = Seen::default();
        // `Connection::prepare` recurses once for each further statement, until the stack ends.
        let mut statements = Batch::new(&self.db, sql);
        let statement = statements.next()?.ok_or(Failure::Empty)?;
        // SQLite counts asking for the journal mode as a write, since the same opcode sets it.
        let reads = statement.readonly() || lock(&self.seen).journal_mode;
        if !reads || statement.column_count() == 0 {
            return Err(Failure::Refused(Refusal::Write));
        }
        if !matches!(statements.next(), Ok(None)) {
            return Err(Failure::Several);
        }
        // They would all be NULL.
        if statement.parameter_count() > 0 {
            return Err(Failure::Parameters);
        }
        Ok(statement)
    }

    /// Why the authorizer failed the last statement, if it did.
    pub(super) fn take_refusal(&self) -> Option<Refusal> {
        lock(&self.seen).refusal.take()
    }

    /// Whether a query has opened the `temp` database, which later ones could tell.
    pub(super) fn has_temp(&self) -> bool {
        self.db.is_readonly(rusqlite::TEMP_DB).is_ok()
    }

    /// Brings SQLite's copy of the schema up to date.
    pub(super) fn read_schema(&self, wait: Duration) -> rusqlite::Result<()> {
        self.db.busy_timeout(wait)?;
        let read = self.db.execute_batch("SELECT 1 FROM sqlite_schema WHERE 0");
        self.db.busy_timeout(self.lock_wait).and(read)
    }

    /// Runs `work`, interrupting any statement that is not over in a few thousand rows. Unlike a
    /// time limit, this gives the same result under any load.
    pub(super) fn briefly<T>(&self, work: impl FnOnce() -> T) -> T {
        self.brief.store(true, Ordering::Relaxed);
        let result = work();
        self.brief.store(false, Ordering::Relaxed);
        result
    }

    /// Runs `work` with "text" allowed as a string, as older views write it.
    pub(super) fn with_quoted_strings<T>(
        &self,
        work: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, true)?;
        let result = work();
        self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        result
    }
}

fn lock(seen: &Mutex<Seen>) -> MutexGuard<'_, Seen> {
    seen.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Refuses whatever is not known to be part of a read.
fn authorize(action: AuthAction<'_>) -> Result<(), Refusal> {
    let among = |names: &[&str], name: &str| names.iter().any(|n| n.eq_ignore_ascii_case(name));
    match action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => Ok(()),
        AuthAction::Function { function_name: name } if among(UNSAFE_FUNCTIONS, name) => {
            Err(Refusal::Function(name.to_owned()))
        }
        AuthAction::Function { .. } => Ok(()),
        AuthAction::Pragma { pragma_name: name, pragma_value: value } => {
            let reports = among(REPORTS, name) || (value.is_none() && among(READINGS, name));
            if reports { Ok(()) } else { Err(Refusal::Pragma(name.to_owned())) }
        }
        // An R*Tree prepares writes to its three tables as it opens, even to be read. A client's
        // own write to such a name gets no further than `prepare_read`.
        AuthAction::Insert { table_name }
        | AuthAction::Delete { table_name }
        | AuthAction::Update { table_name, .. }
            if ["_node", "_rowid", "_parent"].iter().any(|end| table_name.ends_with(end)) =>
        {
            Ok(())
        }
        AuthAction::Attach { .. }
        | AuthAction::Detach { .. }
        | AuthAction::Unknown { code: rusqlite::ffi::SQLITE_ATTACH, .. } => Err(Refusal::OtherFile),
        AuthAction::Transaction { .. } | AuthAction::Savepoint { .. } => Err(Refusal::Transaction),
        _ => Err(Refusal::Write),
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    /// A guard on a connection that lacks the read-only flag.
    fn writable() -> Guarded {
        let defaults = Limits::augment_args(Command::new("test")).get_matches_from(["test"]);
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch("CREATE TABLE t(x)").unwrap();
        Guarded::new(db, &Limits::from_arg_matches(&defaults).unwrap()).unwrap()
    }

    #[test]
    fn the_authorizer_refuses_a_write_before_any_other_layer_sees_it() {
        let db = writable();
        assert!(db.prepare("INSERT INTO t VALUES (1)").is_err());
        assert_eq!(db.take_refusal(), Some(Refusal::Write));
    }

    #[test]
    fn the_settings_hold_without_the_authorizer_and_the_flag() {
        let mut guarded = writable();
        guarded.db.authorizer(None::<fn(AuthContext<'_>) -> Authorization>).unwrap();
        for sql in ["INSERT INTO t VALUES (1)", "CREATE TEMP TABLE u(x)", "ATTACH '' AS other"] {
            assert!(guarded.execute_batch(sql).is_err(), "{sql}");
        }
    }
}
