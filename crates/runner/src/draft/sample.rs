//! Finding, in any database, a cell that takes a note and some writes that work.

use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::names::quoted;
use crate::stage::{Stage, with_database};
use crate::text::{fold, pattern};

pub(super) struct Sample {
    pub(super) table: String,
    pub(super) column: String,
    /// Selects one row, without quoting any of the user's data.
    pub(super) filter: String,
    pub(super) attempts: Vec<String>,
}

impl Sample {
    pub(super) fn of(stage: &Stage) -> Result<Self> {
        let found = with_database(&stage.database, |db| {
            let mut candidates = Vec::new();
            for table in &stage.tables {
                // A virtual table whose module we lack has no columns to offer.
                let columns = text_columns(db, table).unwrap_or_default();
                candidates.extend(columns.into_iter().map(|column| (table, column)));
            }
            let free_text = pattern!("note|comment|remar|descr|message|body|bio|content|text");
            candidates.sort_by_key(|(_, column)| !free_text.is_match(&fold(column)));
            Ok(candidates.iter().find_map(|(table, column)| Self::try_at(db, table, column)))
        })?;
        found.ok_or_else(|| {
            let why = "the database has no row with a text column that could hold a note. Add one";
            Error::Usage(why.to_owned())
        })
    }

    fn try_at(db: &Connection, table: &str, column: &str) -> Option<Self> {
        let (name, field) = (quoted(table), quoted(column));
        let sql = "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk";
        let key = names(db, sql, table).ok()?.iter().map(|c| quoted(c)).collect::<Vec<_>>();
        let key = if key.is_empty() { "rowid".to_owned() } else { key.join(", ") };
        let filter = format!("({key}) = (SELECT {key} FROM {name} ORDER BY {key} LIMIT 1)");
        let update = |value| format!("UPDATE {name} SET {field} = {value} WHERE {filter}");
        let overwrite = update("'Erased'");
        if !works(db, &update("printf('%.*c', 200, 'x')")) || !works(db, &overwrite) {
            return None;
        }
        let delete = format!("DELETE FROM {name}");
        let mut attempts = vec![overwrite];
        if works(db, &delete) {
            attempts.extend(["PRAGMA foreign_keys = OFF".to_owned(), delete]);
        }
        Some(Self { table: table.to_owned(), column: column.to_owned(), filter, attempts })
    }
}

/// Those that are declared as text or as nothing, and are no key.
fn text_columns(db: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    let sql = r#"SELECT name FROM pragma_table_info(?1) WHERE pk = 0
        AND (type = '' OR type LIKE '%char%' OR type LIKE '%text%' OR type LIKE '%clob%')
        AND name NOT IN (SELECT "from" FROM pragma_foreign_key_list(?1))"#;
    names(db, sql, table)
}

fn names(db: &Connection, sql: &str, table: &str) -> rusqlite::Result<Vec<String>> {
    db.prepare(sql)?.query_map([table], |row| row.get(0))?.collect()
}

/// Whether a write changes a row. It is rolled back.
fn works(db: &Connection, sql: &str) -> bool {
    let changed = db.unchecked_transaction().and_then(|trial| trial.execute(sql, []));
    changed.is_ok_and(|rows| rows > 0)
}
