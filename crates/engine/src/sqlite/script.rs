//! Running a fixture's or a scenario's SQL on a database of ours.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use blastradius_base::text::pattern;
use blastradius_server_kit::sqlite::collations;
use blastradius_sql::Dialect;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection, ErrorCode};
use tokio_util::sync::CancellationToken;

use super::shell;
use crate::error::SqlError;
use crate::seam::{Limit, ScriptFailure};

/// How many of SQLite's instructions run between two looks at the limit.
const INSTRUCTIONS: i32 = 100_000;

/// When the statement that is running must end, and what ends it sooner.
#[derive(Clone, Default)]
pub(super) struct Deadline(Arc<Mutex<Option<(Instant, CancellationToken)>>>);

impl Deadline {
    pub(super) fn install(db: &mut Connection) -> rusqlite::Result<Self> {
        let deadline = Self::default();
        let shared = deadline.0.clone();
        let is_over = move || {
            let set = shared.lock().expect("no holder panics");
            set.as_ref().is_some_and(|(end, stop)| stop.is_cancelled() || Instant::now() > *end)
        };
        db.progress_handler(INSTRUCTIONS, Some(is_over))?;
        Ok(deadline)
    }

    pub(super) fn set(&self, limit: Option<&Limit>) {
        let end = limit.map(|limit| (Instant::now() + limit.time, limit.stop.clone()));
        *self.0.lock().expect("no holder panics") = end;
    }
}

pub(super) fn run(
    db: &Connection,
    deadline: &Deadline,
    script: &str,
    limit: &Limit,
) -> Result<(), ScriptFailure> {
    let mut done = 0;
    let result = execute(db, script, &mut done, || deadline.set(Some(limit)));
    deadline.set(None);
    let failure = |error| match error {
        rusqlite::Error::SqlInputError { msg, sql, offset, .. } => {
            let start = (script.len() + 1).saturating_sub(sql.len());
            ScriptFailure { offset: start + usize::try_from(offset).unwrap_or(0), message: msg }
        }
        other => {
            let message = match other.sqlite_error_code() {
                Some(ErrorCode::OperationInterrupted) => SqlError::Stopped(limit.time).to_string(),
                _ => other.to_string(),
            };
            ScriptFailure { offset: next_statement(script, done), message }
        }
    };
    result.map_err(failure).map_err(|mut failure| {
        if needs_application(&failure.message) {
            failure.message += &format!(". If it is an application's own: {}", shell::BUILD_IT);
        }
        failure
    })
}

/// Whether SQLite says that it lacks a collation, function, module or tokenizer.
pub(super) fn needs_application(message: &str) -> bool {
    pattern!("(no such|unknown) (collation|function|module|tokenizer)").is_match(message)
}

fn execute(
    db: &Connection,
    script: &str,
    done: &mut usize,
    before_each: impl Fn(),
) -> rusqlite::Result<()> {
    let misuse = |message: &str| {
        let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_MISUSE);
        Err(rusqlite::Error::SqliteFailure(code, Some(message.to_owned())))
    };
    if let Some(nul) = script.find('\0') {
        *done = nul;
        return misuse("it holds a NUL character, where SQLite stops reading. Save it as UTF-8");
    }
    // Without a final NUL, SQLite copies the rest of the script for every statement.
    let terminated = format!("{script}\0");
    let mut batch = Batch::new(db, &terminated);
    loop {
        let start = next_statement(script, *done);
        match shell::skipped(&script[start..]) {
            Ok(None) => {}
            Ok(Some(length)) => {
                *done = start + length;
                batch = Batch::new(db, &terminated[*done..]);
                continue;
            }
            Err(message) => return misuse(&message),
        }
        let Some(mut statement) = batch.next()? else { break };
        before_each();
        collations::exact(|| {
            let mut rows = statement.raw_query();
            while rows.next()?.is_some() {}
            Ok::<_, rusqlite::Error>(())
        })?;
        let text = statement.expanded_sql().unwrap_or_default();
        *done += script[*done..].find(&text).map_or(0, |start| start + text.len());
    }
    if !db.is_autocommit() {
        return misuse("a transaction is left open. End it with COMMIT");
    }
    // An empty script should still leave a database, not an empty file.
    let version: i32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    db.pragma_update(None, "user_version", version)
}

/// Skips the blank space and comments that follow the last statement that worked.
fn next_statement(script: &str, from: usize) -> usize {
    let first = Dialect::Sqlite.tokens(&script[from..]).find(|token| !token.is(";"));
    first.map_or(script.len(), |token| from + token.span.start)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_endless_statement_is_stopped_by_the_time_limit_and_by_a_signal() {
        let script = "SELECT 1;\nWITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) \
                      SELECT count(*) FROM n";
        let signalled = Limit::default();
        signalled.stop.cancel();
        for limit in [Limit { time: Duration::ZERO, ..Limit::default() }, signalled] {
            let mut db = Connection::open_in_memory().unwrap();
            let deadline = Deadline::install(&mut db).unwrap();
            let failure = run(&db, &deadline, script, &limit).unwrap_err();
            assert!(script[failure.offset..].starts_with("WITH"));
            assert!(failure.message.contains("was stopped"));
        }
    }
}
