//! A database's tables and columns.

use crate::error::unknown;

#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub(crate) name: String,
    /// Empty for a table that cannot be read here, such as one whose module we lack.
    pub(crate) columns: Vec<Column>,
    /// The primary key's columns, in order.
    pub(crate) key: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// It is declared as text, or as nothing.
    pub(crate) is_text: bool,
    pub(crate) is_generated: bool,
    /// The table that it points to, if it is part of a foreign key.
    pub(crate) references: Option<String>,
}

/// Finds a column whatever its case, or says which names are nearest.
pub(crate) fn find_column<'a>(
    tables: &'a [Table],
    table: &str,
    column: &str,
) -> Result<(&'a Table, &'a Column), String> {
    let found = tables.iter().find(|other| other.name.eq_ignore_ascii_case(table));
    let table = found.ok_or_else(|| unknown("table", table, tables.iter().map(|t| &t.name)))?;
    let names = table.columns.iter().map(|column| &column.name);
    let found = table.columns.iter().find(|other| other.name.eq_ignore_ascii_case(column));
    Ok((table, found.ok_or_else(|| unknown("column", column, names))?))
}
