//! A connection that can only read. Each layer here stops something that the others let through,
//! or stands behind one that might fail; none looks at the text of the SQL.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use blastradius_server_kit::sqlite::collations;
use rusqlite::config::DbConfig;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Batch, Connection, Statement};

use super::failure::Failure;
use super::os;
use super::rules::{Offered, Refusal, authorize, authorize_shielded};
use crate::Limits;
use crate::limits::MIB;
use crate::settings::Settings;

/// The steps of SQLite's virtual machine that [`Guarded::briefly`] allows.
const BRIEF_STEPS: i32 = 20_000;

/// What the authorizer has met since the last statement was prepared.
#[derive(Default)]
struct Seen {
    refusal: Option<Refusal>,
    journal_mode: bool,
    sources: Sources,
}

/// What a statement reads from, which matters only under a policy.
#[derive(Clone, Copy, Default)]
pub(super) struct Sources {
    pub(super) pragma: bool,
    /// `sqlite_schema`, or a pragma's function.
    pub(super) schema: bool,
    pub(super) data: bool,
}

impl Sources {
    fn note(&mut self, action: AuthAction<'_>, offered: &Offered) {
        match action {
            AuthAction::Pragma { .. } => self.pragma = true,
            AuthAction::Read { table_name, .. } => {
                let name = table_name.to_ascii_lowercase();
                if offered.contains_key(&name) {
                    self.data = true;
                } else if name.starts_with("sqlite_") || name.starts_with("pragma_") {
                    self.schema = true;
                }
            }
            _ => {}
        }
    }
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

/// The settings of every connection, whether or not it runs a client's SQL.
pub(super) fn harden(db: &Connection, limits: &Limits) -> rusqlite::Result<()> {
    // `trusted_schema` stays on. Off, it would refuse views that use `highlight()` or a pragma
    // function, and the authorizer already checks a view as it checks a query.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, false)?;
    // Otherwise a misspelt "column" is taken for text, and comes back on every row.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    // By the time that it closes, the log at that path may be another database's.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // The read-only flag allows ATTACH, and VACUUM INTO, which attaches its copy.
    db.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    let memory = limits.max_memory * MIB;
    db.set_limit(Limit::SQLITE_LIMIT_LENGTH, memory.try_into().unwrap_or(i32::MAX))?;
    let on_disk = limits.max_temp > 0 && os::MEASURES_TEMP;
    db.pragma_update(None, "temp_store", if on_disk { "FILE" } else { "MEMORY" })?;
    db.pragma_update(None, "cell_size_check", true)?;
    db.pragma_update(None, "query_only", true)
}

/// Bounds SQLite's memory in the whole process.
pub(super) fn limit_heap(limits: &Limits) -> rusqlite::Result<()> {
    let bytes = (limits.max_memory * MIB).cast_signed();
    let db = Connection::open_in_memory()?;
    db.pragma_update_and_check(None, "hard_heap_limit", bytes, |_| Ok(()))
}

impl Guarded {
    /// With `offered`, `db` is one of the in-memory databases that stand for the file under a policy.
    pub(super) fn new(
        mut db: Connection,
        settings: &Settings,
        offered: Option<Arc<Offered>>,
    ) -> rusqlite::Result<Self> {
        let limits = &settings.limits;
        harden(&db, limits)?;
        (settings.functions)(&db)?;
        collations::stand_in(&db)?;

        let brief = Arc::<AtomicBool>::default();
        let stop = Arc::clone(&brief);
        let must_stop = move || stop.load(Ordering::Relaxed) || collations::one_was_needed();
        db.progress_handler(BRIEF_STEPS, Some(must_stop))?;
        db.busy_timeout(limits.lock_wait())?;

        // It stays for good: some pragmas act while being prepared, and others are prepared while
        // a query runs.
        let seen = Arc::<Mutex<Seen>>::default();
        let shared = Arc::clone(&seen);
        db.authorizer(Some(move |context: AuthContext<'_>| {
            if let AuthAction::Pragma { pragma_name, .. } = context.action {
                lock(&shared).journal_mode |= pragma_name.eq_ignore_ascii_case("journal_mode");
            }
            let mut verdict = authorize(context.action);
            if let Some(offered) = &offered {
                lock(&shared).sources.note(context.action, offered);
                verdict = verdict.and_then(|()| authorize_shielded(context.action, offered));
            }
            let Err(refusal) = verdict else { return Authorization::Allow };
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
        Ok(statement)
    }

    /// What the last statement was seen to read from.
    pub(super) fn sources(&self) -> Sources {
        lock(&self.seen).sources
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

#[cfg(test)]
mod tests {
    use super::*;

    /// A guard on a connection that lacks the read-only flag.
    fn writable() -> Guarded {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch("CREATE TABLE t(x)").unwrap();
        let settings = Settings::new("".as_ref(), Limits::default());
        Guarded::new(db, &settings, None).unwrap()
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
