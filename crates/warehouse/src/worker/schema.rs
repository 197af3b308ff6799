//! Reading the catalogue.
//!
//! It uses PRAGMA statements and not their table-valued forms, which a table can shadow.

use blastradius_sql::quote;
use rusqlite::{Connection, Result, Row};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Table,
    View,
    Virtual,
    /// SQLite's own tables, and those in which FTS and R*Tree keep their indexes.
    Internal,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::View => "view",
            Self::Virtual => "virtual",
            Self::Internal => "internal",
        }
    }
}

pub(super) struct Table {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) without_rowid: bool,
    pub(super) strict: bool,
}

pub(super) struct Column {
    pub(super) name: String,
    pub(super) declared_type: String,
    pub(super) not_null: bool,
    pub(super) default: Option<String>,
    /// Its place in the primary key, from 1, or 0.
    pub(super) key: u32,
    pub(super) generated: Option<&'static str>,
    /// Whether it is a virtual table's column that `SELECT *` leaves out.
    pub(super) argument: bool,
}

/// One column of a foreign key.
#[derive(Clone)]
pub(super) struct Link {
    id: u32,
    pub(super) parent: String,
    pub(super) from: String,
    /// `None` for the parent's primary key.
    pub(super) to: Option<String>,
    pub(super) on_update: String,
    pub(super) on_delete: String,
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
        Ok(Table { name, kind, without_rowid: row.get("wr")?, strict: row.get("strict")? })
    })?;
    let mut tables = rows.collect::<Result<Vec<_>>>()?;
    tables.sort_by_cached_key(|table| table.name.to_ascii_lowercase());
    Ok(tables)
}

/// The columns that `SELECT *` gives.
pub(super) fn columns(db: &Connection, table: &str) -> Result<Vec<Column>> {
    let mut columns = all_columns(db, table)?;
    columns.retain(|column| !column.argument);
    Ok(columns)
}

pub(super) fn all_columns(db: &Connection, table: &str) -> Result<Vec<Column>> {
    pragma(db, "table_xinfo", table, |row| {
        let hidden: u8 = row.get("hidden")?;
        let generated = match hidden {
            2 => Some("virtual"),
            3 => Some("stored"),
            _ => None,
        };
        Ok(Column {
            name: text(row, "name")?.unwrap_or_default(),
            declared_type: text(row, "type")?.unwrap_or_default(),
            not_null: row.get("notnull")?,
            default: text(row, "dflt_value")?,
            key: row.get("pk")?,
            generated,
            argument: hidden == 1,
        })
    })
}

/// In the order of the table's definition.
pub(super) fn foreign_keys(db: &Connection, table: &str) -> Result<Vec<Vec<Link>>> {
    let links = pragma(db, "foreign_key_list", table, |row| {
        let field = |name| text(row, name).map(Option::unwrap_or_default);
        Ok(Link {
            id: row.get("id")?,
            parent: field("table")?,
            from: field("from")?,
            to: text(row, "to")?,
            on_update: field("on_update")?,
            on_delete: field("on_delete")?,
        })
    })?;
    // SQLite lists the last key first.
    Ok(links.chunk_by(|a, b| a.id == b.id).rev().map(<[Link]>::to_vec).collect())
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
