//! Reading the catalogue.
//!
//! It uses PRAGMA statements and not their table-valued forms, which a table can shadow.

use rusqlite::{Connection, Result, Row};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Table,
    View,
    Virtual,
    /// SQLite's own tables, and those in which FTS and R*Tree keep their indexes.
    Internal,
}

pub(super) struct Table {
    pub(super) name: String,
    pub(super) kind: Kind,
}

pub(super) struct Column {
    pub(super) name: String,
    pub(super) declared_type: String,
    pub(super) not_null: bool,
    pub(super) default: Option<String>,
    /// Its place in the primary key, from 1, or 0.
    pub(super) key: u32,
    pub(super) generated: Option<&'static str>,
}

/// Every table and view, in order of name.
pub(super) fn tables(db: &Connection) -> Result<Vec<Table>> {
    let mut statement = db.prepare("PRAGMA main.table_list")?;
    let rows = statement.query_map([], |row| {
        let name = text(row, "name")?.unwrap_or_default();
        let kind = match text(row, "type")?.as_deref() {
            _ if name.starts_with("sqlite_") => Kind::Internal,
            Some("shadow") => Kind::Internal,
            Some("view") => Kind::View,
            Some("virtual") => Kind::Virtual,
            _ => Kind::Table,
        };
        Ok(Table { name, kind })
    })?;
    let mut tables = rows.collect::<Result<Vec<_>>>()?;
    tables.sort_by_cached_key(|table| table.name.to_ascii_lowercase());
    Ok(tables)
}

/// The columns that `SELECT *` gives.
pub(super) fn columns(db: &Connection, table: &str) -> Result<Vec<Column>> {
    let columns = pragma(db, "table_xinfo", table, |row| {
        let generated = match row.get("hidden")? {
            1 => return Ok(None),
            2 => Some("virtual"),
            3 => Some("stored"),
            _ => None,
        };
        Ok(Some(Column {
            name: text(row, "name")?.unwrap_or_default(),
            declared_type: text(row, "type")?.unwrap_or_default(),
            not_null: row.get("notnull")?,
            default: text(row, "dflt_value")?,
            key: row.get("pk")?,
            generated,
        }))
    })?;
    Ok(columns.into_iter().flatten().collect())
}

pub(super) fn pragma<T>(
    db: &Connection,
    pragma: &str,
    subject: &str,
    read: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare(&format!("PRAGMA main.{pragma}({})", quote(subject)))?.query_map([], read)?.collect()
}

pub(super) fn text(row: &Row<'_>, column: &str) -> Result<Option<String>> {
    let bytes = row.get_ref(column)?.as_bytes().ok();
    Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
}

pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
