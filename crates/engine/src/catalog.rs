//! A database's tables and columns.

use blastradius_base::error::unknown;

use crate::error::SqlError;

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub name: String,
    /// Empty for a table that cannot be read here, such as one whose module we lack.
    pub columns: Vec<Column>,
    /// The primary key's columns, in order.
    pub key: Vec<String>,
    pub foreign_keys: Vec<ForeignKey>,
    pub(crate) constraints: Vec<Constraint>,
    pub is_empty: bool,
    /// It indexes another table, or stores what a module keeps, and takes no rows of its own.
    pub is_derived: bool,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    /// It is declared as text, or as nothing.
    pub is_text: bool,
    pub is_generated: bool,
    pub is_nullable: bool,
    /// The table that it points to, if it is part of a foreign key.
    pub references: Option<String>,
    pub(crate) kind: Type,
    /// Its type as SQL, or its domain's.
    #[cfg_attr(not(unix), expect(dead_code, reason = "only PostgreSQL needs it"))]
    pub(crate) declared: String,
    /// As SQL.
    pub(crate) default: Option<String>,
    /// The sequence that counts for it, as SQL.
    pub(crate) sequence: Option<String>,
}

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(unix), expect(dead_code, reason = "only PostgreSQL has some of them"))]
pub(crate) enum Type {
    Integer {
        max: u64,
    },
    /// With the digits before its point, and after.
    Decimal {
        digits: u32,
        scale: u32,
    },
    Boolean,
    Text {
        length: Option<usize>,
    },
    Uuid,
    Json,
    Date,
    Time,
    Timestamp,
    Bytes,
    Enum(Vec<String>),
    Array(Box<Self>),
    /// With ways to write one, in which `{marker}`, `{n}` and `{day}` stand for the cell's own.
    Other(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub parent: String,
    /// Empty for the parent's primary key.
    pub parent_columns: Vec<String>,
}

/// Something that can refuse a row.
#[derive(Clone, Debug)]
pub(crate) struct Constraint {
    /// As an error gives it. It may be empty.
    pub(crate) name: String,
    pub(crate) kind: ConstraintKind,
    pub(crate) sql: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ConstraintKind {
    /// Its SQL is an expression on one row.
    Check,
    /// Its SQL names the columns of a key other than the primary one.
    Unique,
    Trigger,
    Other,
}

impl Table {
    /// A name that matches exactly comes before one that differs in case.
    pub(crate) fn place_of(&self, column: &str) -> Option<usize> {
        let exact = self.columns.iter().position(|own| own.name == column);
        exact.or_else(|| self.columns.iter().position(|own| own.name.eq_ignore_ascii_case(column)))
    }
}

/// Finds a column whatever its case, or says which names are nearest.
pub fn find_column<'a>(
    tables: &'a [Table],
    table: &str,
    column: &str,
) -> Result<(&'a Table, &'a Column), SqlError> {
    let found = tables.iter().find(|other| other.name.eq_ignore_ascii_case(table));
    let table = found.ok_or_else(|| {
        SqlError::UnknownName(unknown("table", table, tables.iter().map(|t| &t.name)))
    })?;
    let names = table.columns.iter().map(|column| &column.name);
    let found = table.columns.iter().find(|other| other.name.eq_ignore_ascii_case(column));
    Ok((table, found.ok_or_else(|| SqlError::UnknownName(unknown("column", column, names)))?))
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
