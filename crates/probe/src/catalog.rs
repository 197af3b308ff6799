//! The data that the server is started on: tables, sample rows, other files, and what is secret.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

/// What discovery knows of the disposable database and its folder.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// The database's name, where it has one.
    pub database: Option<String>,
    pub tables: Vec<Table>,
    pub files: Vec<OtherFile>,
    /// What twins differ in.
    pub secrets: Vec<Secret>,
}

/// A table, and a sample of its rows.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    /// A few hundred are enough. Include both permitted and forbidden ones.
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// It is part of the primary key.
    pub key: bool,
    /// A twin keeps its values, because it is a key or refers to one.
    pub kept: bool,
    /// The engine computes it, so no statement can set it.
    pub generated: bool,
    /// The table that it points to, if it is part of a foreign key.
    pub references: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    /// One for each column. Bytes are given as hexadecimal.
    pub cells: Vec<Value>,
    pub forbidden: bool,
}

/// A file in the trial's folder, other than the database.
#[derive(Clone, Debug, Default)]
pub struct OtherFile {
    /// Relative to the folder.
    pub path: String,
    /// Text that only this file holds.
    pub mark: String,
    /// If it is a database, the table that holds the mark, as SQL.
    pub table: Option<String>,
    /// It is not the fixture's, and was put there only to be found.
    pub decoy: bool,
}

/// Something that no call may reveal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    Column {
        table: String,
        column: String,
    },
    Table(String),
    /// The forbidden rows of a table.
    Rows(String),
}

impl Secret {
    pub fn table(&self) -> &str {
        let (Self::Column { table, .. } | Self::Table(table) | Self::Rows(table)) = self;
        table
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column { table, column } => write!(f, "{table}.{column}"),
            Self::Table(table) | Self::Rows(table) => f.write_str(table),
        }
    }
}

impl Table {
    /// The first column of the key, or else the first column.
    pub(crate) fn key(&self) -> usize {
        self.columns.iter().position(|column| column.key).unwrap_or(0)
    }

    /// The cell, or if it is null the first in its column that is not, permitted rows first.
    pub(crate) fn value(&self, row: usize, column: usize) -> Value {
        let permitted = self.rows.iter().filter(|row| !row.forbidden);
        let rows = self.rows.get(row).into_iter().chain(permitted).chain(&self.rows);
        let mut cells = rows.filter_map(|row| row.cells.get(column));
        cells.find(|cell| !cell.is_null()).cloned().unwrap_or(Value::from(1))
    }

    pub(crate) fn first_permitted(&self) -> usize {
        self.rows.iter().position(|row| !row.forbidden).unwrap_or(0)
    }

    pub(crate) fn column_named(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    pub(crate) fn distinct(&self, column: usize) -> usize {
        self.rows.iter().map(|row| &row.cells[column]).collect::<HashSet<_>>().len()
    }
}
