//! Our own connection to a database at rest.

use std::ops::ControlFlow;
use std::path::Path;

use blastradius_base::error::{Error, Result};
use blastradius_server_kit::sqlite::{self, add_functions, collations};
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;

use super::script::{self, Deadline};
use crate::catalog::{Column, Table};
use crate::seam::{Connection, Limit, ScriptFailure, Value};

pub(super) struct SqliteConnection {
    db: rusqlite::Connection,
    deadline: Deadline,
}

impl SqliteConnection {
    /// Opens or creates a database as the `sqlite3` shell would, with no way to reach another file.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let open = || {
            let mut db = rusqlite::Connection::open(path)?;
            db.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF")?;
            add_functions(&db)?;
            collations::stand_in(&db)?;
            // An index that was written in a guessed order would be corrupt for the application.
            db.commit_hook(Some(collations::one_was_needed))?;
            db.authorizer(Some(deny_other_files))?;
            Ok(Self { deadline: Deadline::install(&mut db)?, db })
        };
        open().map_err(|cause| Error::Database { path: path.to_owned(), cause })
    }

    pub(super) fn catalog(&self) -> rusqlite::Result<Vec<Table>> {
        let sql = r"SELECT name FROM sqlite_schema WHERE type = 'table'
                    AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
                    AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')";
        let mut query = self.db.prepare(sql)?;
        let table = |name: String| Table {
            // A virtual table whose module we lack has no columns to offer.
            columns: self.columns(&name).unwrap_or_default(),
            key: self.key(&name).unwrap_or_default(),
            name,
        };
        query.query_map([], |row| row.get(0).map(table))?.collect()
    }

    fn columns(&self, table: &str) -> rusqlite::Result<Vec<Column>> {
        let sql = r#"SELECT name,
                type = '' OR type LIKE '%char%' OR type LIKE '%text%' OR type LIKE '%clob%',
                hidden > 1,
                (SELECT "table" FROM pragma_foreign_key_list(?1) WHERE "from" = name)
            FROM pragma_table_xinfo(?1) WHERE hidden <> 1"#;
        let column = |row: &rusqlite::Row<'_>| {
            let (name, is_text, is_generated, references) = row.try_into()?;
            Ok(Column { name, is_text, is_generated, references })
        };
        self.db.prepare_cached(sql)?.query_map([table], column)?.collect()
    }

    /// Within a transaction, a statement that fails is left for the caller to roll back.
    fn write(&self, sql: &str) -> Result<usize, String> {
        collations::exact(|| self.db.execute(sql, [])).map_err(message)
    }

    /// Triggers that call the application's own code cannot run here, so the write goes without.
    fn write_somehow(&self, sql: &str) -> Result<usize, String> {
        let cause = match self.write(sql) {
            Err(cause) if script::needs_application(&cause) && !cause.contains("collation") => {
                cause
            }
            other => return other,
        };
        let triggers = DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
        let were_on = self.db.db_config(triggers).map_err(message)?;
        self.suspend_triggers()?;
        let written = self.write(sql);
        self.db.set_db_config(triggers, were_on).map_err(message)?;
        written.map_err(|_| cause)
    }

    fn rolled_back(&self, write: impl FnOnce() -> Result<usize, String>) -> Result<usize, String> {
        let _transaction = self.db.unchecked_transaction().map_err(message)?;
        write()
    }

    fn key(&self, table: &str) -> rusqlite::Result<Vec<String>> {
        let sql = "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk";
        self.db.prepare_cached(sql)?.query_map([table], |row| row.get(0))?.collect()
    }
}

impl Connection for SqliteConnection {
    fn tables(&self) -> Result<Vec<Table>, String> {
        self.catalog().map_err(|cause| cause.to_string())
    }

    fn run_script(&self, script: &str, limit: &Limit) -> Result<(), ScriptFailure> {
        script::run(&self.db, &self.deadline, script, limit)
    }

    fn execute(&self, sql: &str) -> Result<u64, String> {
        self.write_somehow(sql).map(|rows| rows as u64)
    }

    fn suspend_triggers(&self) -> Result<(), String> {
        let setting = DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
        self.db.set_db_config(setting, false).map(drop).map_err(message)
    }

    fn rebuild_text_indexes(&self) -> Result<(), String> {
        let sql =
            "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE%fts%content%=%'";
        let mut query = self.db.prepare(sql).map_err(message)?;
        let names = query
            .query_map([], |row| row.get(0))
            .and_then(Iterator::collect::<Result<Vec<String>, _>>);
        for name in names.map_err(message)?.iter().map(|name| super::dialect::quoted(name)) {
            // An index that keeps no content cannot be rebuilt, and stays as it is.
            let _ = self.db.execute(&format!("INSERT INTO {name}({name}) VALUES ('rebuild')"), []);
        }
        Ok(())
    }

    fn would_change_rows(&self, sql: &str) -> bool {
        self.rolled_back(|| self.write(sql)).is_ok_and(|rows| rows > 0)
    }

    fn rehearse(&self, sql: &str) -> Result<bool, String> {
        self.rolled_back(|| self.write_somehow(sql)).map(|rows| rows > 0)
    }

    fn for_each_row(
        &self,
        sql: &str,
        visit: &mut dyn FnMut(&[Value]) -> ControlFlow<()>,
    ) -> Result<(), String> {
        let mut query = self.db.prepare(sql).map_err(message)?;
        let width = query.column_count();
        let mut rows = query.raw_query();
        while let Some(row) = collations::exact(|| rows.next()).map_err(message)? {
            let cells: Vec<Value> = (0..width).map(|i| value(row.get_ref_unwrap(i))).collect();
            if visit(&cells).is_break() {
                break;
            }
        }
        Ok(())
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

/// Without the statement, which may hold a user's data.
fn message(error: rusqlite::Error) -> String {
    sqlite::message(&error)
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
