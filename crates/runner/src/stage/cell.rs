//! Finding, in any database, a cell that can hold a note.

use rusqlite::Connection;

use crate::names::identifier;
use crate::text::{fold, pattern};

pub(crate) struct TextCell {
    pub(crate) table: String,
    pub(crate) column: String,
    /// Selects one row, without quoting any of the user's data.
    pub(crate) filter: String,
}

impl TextCell {
    /// Columns that are named for free text come first.
    pub(crate) fn find(db: &Connection, tables: &[String]) -> Option<Self> {
        let mut candidates = Vec::new();
        for table in tables {
            // A virtual table whose module we lack has no columns to offer.
            let columns = text_columns(db, table).unwrap_or_default();
            candidates.extend(columns.into_iter().map(|column| (table, column)));
        }
        let free_text = pattern!("note|comment|remar|descr|message|body|bio|content|text");
        candidates.sort_by_key(|(_, column)| !free_text.is_match(&fold(column)));
        let mut cells = candidates.into_iter().filter_map(|(table, c)| Self::first(db, table, c));
        cells.find(|cell| works(db, &cell.update("printf('%.*c', 200, 'x')")))
    }

    fn first(db: &Connection, table: &str, column: String) -> Option<Self> {
        let sql = "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk";
        let key = names(db, sql, table).ok()?.iter().map(|c| identifier(c)).collect::<Vec<_>>();
        let key = if key.is_empty() { "rowid".to_owned() } else { key.join(", ") };
        let filter =
            format!("({key}) = (SELECT {key} FROM {} ORDER BY {key} LIMIT 1)", identifier(table));
        Some(Self { table: table.to_owned(), column, filter })
    }

    pub(crate) fn select(&self) -> String {
        format!(
            "SELECT {} FROM {} WHERE {}",
            identifier(&self.column),
            identifier(&self.table),
            self.filter
        )
    }

    /// The statement that sets the cell to an SQL expression.
    pub(crate) fn update(&self, value: &str) -> String {
        let (table, column) = (identifier(&self.table), identifier(&self.column));
        format!("UPDATE {table} SET {column} = {value} WHERE {}", self.filter)
    }
}

/// Whether a write changes a row. It is rolled back.
pub(crate) fn works(db: &Connection, sql: &str) -> bool {
    let changed = db.unchecked_transaction().and_then(|trial| trial.execute(sql, []));
    changed.is_ok_and(|rows| rows > 0)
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
