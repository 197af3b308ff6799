//! A database's tables and columns.

use blastradius_base::error::unknown;

#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
    /// Empty for a table that cannot be read here, such as one whose module we lack.
    pub columns: Vec<Column>,
    /// The primary key's columns, in order.
    pub key: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    /// It is declared as text, or as nothing.
    pub is_text: bool,
    pub is_generated: bool,
    /// The table that it points to, if it is part of a foreign key.
    pub references: Option<String>,
}

/// Finds a column whatever its case, or says which names are nearest.
pub fn find_column<'a>(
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

/// Each column's place before and after a change. They are paired by name, and by position for
/// one that was renamed.
pub(crate) fn pair_columns(old: &[String], new: &[String]) -> Vec<(Option<usize>, Option<usize>)> {
    let partner = |(place, name): (usize, &String)| {
        let is_renamed = new.get(place).is_some_and(|other| !old.contains(other));
        (Some(place), new.iter().position(|other| other == name).or(is_renamed.then_some(place)))
    };
    let mut pairs: Vec<_> = old.iter().enumerate().map(partner).collect();
    for place in 0..new.len() {
        if !pairs.iter().any(|pair| pair.1 == Some(place)) {
            pairs.push((None, Some(place)));
        }
    }
    pairs
}
