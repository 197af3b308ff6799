//! Our own connection to a database at rest.

use std::hash::Hash;
use std::ops::ControlFlow;
use std::path::Path;

use blastradius_base::error::{Error, Result};
use blastradius_policy::schema::Schema;
use blastradius_server_kit::sqlite::{self, add_functions, collations};
use rusqlite::ErrorCode;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use xxhash_rust::xxh3::Xxh3;

use super::catalog;
use super::dialect::{SqliteDialect, quoted};
use super::script::{self, Deadline};
use crate::catalog::Table;
use crate::crossing::{Census, RowRule};
use crate::error::SqlError;
use crate::seam::{Connection, Dialect, Limit, ScriptFailure, Value};

pub(super) struct SqliteConnection {
    db: rusqlite::Connection,
    deadline: Deadline,
    limit: Limit,
}

impl SqliteConnection {
    /// Opens or creates a database as the `sqlite3` shell would, with no way to reach another file.
    pub(super) fn open(path: &Path, limit: &Limit) -> Result<Self> {
        let open = || {
            let mut db = rusqlite::Connection::open(path)?;
            db.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF")?;
            add_functions(&db)?;
            collations::stand_in(&db)?;
            // An index that was written in a guessed order would be corrupt for the application.
            db.commit_hook(Some(collations::one_was_needed))?;
            db.authorizer(Some(deny_other_files))?;
            Ok(Self { deadline: Deadline::install(&mut db)?, db, limit: limit.clone() })
        };
        open().map_err(|cause| Error::Database { path: path.to_owned(), cause })
    }

    pub(super) fn describe(&self) -> rusqlite::Result<(Vec<Table>, Schema)> {
        Ok((catalog::tables(&self.db)?, sqlite::read_schema(&self.db)?))
    }

    /// Every row of a rule's table.
    pub(super) fn census(&self, rule: &RowRule) -> Result<Census, SqlError> {
        let mut census = Census::default();
        let sql = format!(
            "SELECT {}, * FROM {}",
            SqliteDialect.permits(&rule.condition),
            quoted(&rule.table)
        );
        self.for_each_row(&sql, &mut |row| {
            let mut hasher = Xxh3::new();
            row[1..].hash(&mut hasher);
            census.add(hasher.digest128(), row[0].as_bytes() == b"1");
            ControlFlow::Continue(())
        })?;
        Ok(census)
    }

    /// Runs a statement of ours under the limit.
    fn bounded<T>(&self, run: impl FnOnce() -> rusqlite::Result<T>) -> Result<T, SqlError> {
        let time = self.limit.for_query();
        self.deadline.set(Some(&Limit { time, ..self.limit.clone() }));
        run().map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => SqlError::Stopped(time),
            _ => refused(error),
        })
    }

    /// Within a transaction, a statement that fails is left for the caller to roll back.
    fn write(&self, sql: &str) -> Result<usize, SqlError> {
        self.bounded(|| collations::exact(|| self.db.execute(sql, [])))
    }

    /// Triggers that call the application's own code cannot run here, so the write goes without.
    fn write_somehow(&self, sql: &str) -> Result<usize, SqlError> {
        let written = self.write(sql);
        match &written {
            Err(SqlError::Refused(cause))
                if script::needs_application(cause) && !cause.contains("collation") =>
            {
                self.write_without_triggers(sql).or(written)
            }
            _ => written,
        }
    }

    fn write_without_triggers(&self, sql: &str) -> Result<usize, SqlError> {
        let triggers = DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
        let were_on = self.db.db_config(triggers).map_err(refused)?;
        self.suspend_triggers()?;
        let written = self.write(sql);
        self.db.set_db_config(triggers, were_on).map_err(refused)?;
        written
    }

    fn rolled_back(
        &self,
        write: impl FnOnce() -> Result<usize, SqlError>,
    ) -> Result<usize, SqlError> {
        let _transaction = self.db.unchecked_transaction().map_err(refused)?;
        write()
    }
}

impl Connection for SqliteConnection {
    fn tables(&self) -> Result<Vec<Table>, SqlError> {
        catalog::tables(&self.db).map_err(refused)
    }

    fn run_script(&self, script: &str, limit: &Limit) -> Result<(), ScriptFailure> {
        script::run(&self.db, &self.deadline, script, limit)
    }

    fn execute(&self, sql: &str) -> Result<u64, SqlError> {
        self.write_somehow(sql).map(|rows| rows as u64)
    }

    /// Foreign keys are off already. A trigger may keep an index, so it goes only if it must.
    fn store(&self, sql: &str, is_unchecked: bool) -> Result<String, SqlError> {
        match self.write_somehow(sql) {
            Err(_) if is_unchecked => self.write_without_triggers(sql),
            written => written,
        }
        .map(|_| sql.to_owned())
    }

    fn refresh_derived(&self) -> Result<String, SqlError> {
        self.rebuild_text_indexes().map(|()| String::new())
    }

    fn suspend_triggers(&self) -> Result<(), SqlError> {
        let setting = DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
        self.db.set_db_config(setting, false).map(drop).map_err(refused)
    }

    fn rebuild_text_indexes(&self) -> Result<(), SqlError> {
        let sql =
            "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE%fts%content%=%'";
        let mut query = self.db.prepare(sql).map_err(refused)?;
        let names = query
            .query_map([], |row| row.get(0))
            .and_then(Iterator::collect::<Result<Vec<String>, _>>);
        for name in names.map_err(refused)?.iter().map(|name| quoted(name)) {
            // An index that keeps no content cannot be rebuilt, and stays as it is.
            let _ = self.db.execute(&format!("INSERT INTO {name}({name}) VALUES ('rebuild')"), []);
        }
        Ok(())
    }

    fn would_change_rows(&self, sql: &str) -> bool {
        self.rolled_back(|| self.write(sql)).is_ok_and(|rows| rows > 0)
    }

    fn rehearse(&self, sql: &str) -> Result<bool, SqlError> {
        self.rolled_back(|| self.write_somehow(sql)).map(|rows| rows > 0)
    }

    fn for_each_row(
        &self,
        sql: &str,
        visit: &mut dyn FnMut(&[Value]) -> ControlFlow<()>,
    ) -> Result<(), SqlError> {
        self.bounded(|| {
            let mut query = self.db.prepare(sql)?;
            let width = query.column_count();
            let mut rows = query.raw_query();
            while let Some(row) = collations::exact(|| rows.next())? {
                let cells: Vec<Value> = (0..width).map(|i| value(row.get_ref_unwrap(i))).collect();
                if visit(&cells).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }
}

fn deny_other_files(context: AuthContext<'_>) -> Authorization {
    match context.action {
        // A plain VACUUM attaches the empty name.
        AuthAction::Attach { filename: "" } => Authorization::Allow,
        AuthAction::Attach { .. } => Authorization::Deny,
        AuthAction::Unknown { code: rusqlite::ffi::SQLITE_ATTACH, .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }
}

fn refused(error: rusqlite::Error) -> SqlError {
    SqlError::Refused(sqlite::message(&error))
}

fn value(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Number(number.to_string()),
        ValueRef::Real(number) => Value::Number(format!("{number:?}")),
        ValueRef::Text(bytes) => Value::Text(String::from_utf8_lossy(bytes).into_owned()),
        ValueRef::Blob(bytes) => Value::Bytes(bytes.to_vec()),
    }
}
