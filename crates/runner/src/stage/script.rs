//! Running a fixture's or a scenario's SQL on a database of ours.

use std::path::Path;

use blastradius_server_kit::sqlite::add_functions;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Batch, Connection};

/// A statement that failed.
pub(super) struct Failure {
    /// Where in the script, in bytes.
    pub(super) offset: usize,
    pub(super) message: String,
}

/// Opens or creates a database as the `sqlite3` shell would, with no way to reach another file.
pub(super) fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let mut db = Connection::open(path)?;
    db.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF")?;
    add_functions(&db)?;
    db.authorizer(Some(|context: AuthContext<'_>| match context.action {
        // A plain VACUUM attaches the empty name.
        AuthAction::Attach { filename: "" } => Authorization::Allow,
        AuthAction::Attach { .. } => Authorization::Deny,
        AuthAction::Unknown { code: rusqlite::ffi::SQLITE_ATTACH, .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }))?;
    Ok(db)
}

pub(super) fn run(path: &Path, script: &str) -> Result<(), Failure> {
    let mut done = 0;
    execute(path, script, &mut done).map_err(|error| match error {
        rusqlite::Error::SqlInputError { msg, sql, offset, .. } => {
            let start = (script.len() + 1).saturating_sub(sql.len());
            Failure { offset: start + usize::try_from(offset).unwrap_or(0), message: msg }
        }
        other => Failure { offset: next_statement(script, done), message: other.to_string() },
    })
}

fn execute(path: &Path, script: &str, done: &mut usize) -> rusqlite::Result<()> {
    let misuse = |message: &str| {
        let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_MISUSE);
        Err(rusqlite::Error::SqliteFailure(code, Some(message.to_owned())))
    };
    if let Some(nul) = script.find('\0') {
        *done = nul;
        return misuse("it holds a NUL character, where SQLite stops reading. Save it as UTF-8");
    }
    let db = connect(path)?;
    // Without a final NUL, SQLite copies the rest of the script for every statement.
    let terminated = format!("{script}\0");
    let mut batch = Batch::new(&db, &terminated);
    while let Some(mut statement) = batch.next()? {
        let mut rows = statement.raw_query();
        while rows.next()?.is_some() {}
        drop(rows);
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
    let mut rest = script[from..].trim_start();
    let skip = |rest: &str, open, close: &str| {
        Some(rest.strip_prefix(open)?.find(close)? + 2 + close.len())
    };
    while let Some(length) = skip(rest, "--", "\n").or_else(|| skip(rest, "/*", "*/")) {
        rest = rest[length..].trim_start();
    }
    script.len() - rest.len()
}
