//! The policy file: what a database MCP server may reveal and change.
//!
//! A [`Policy`] knows no database engine. Read it, [check](Policy::check) it against the tables that
//! exist, since a misspelt name protects nothing, and then ask it about names.
//!
//! ```
//! use blastradius_policy::{Policy, Table, Visibility};
//!
//! let policy = Policy::parse("policy.toml", r#"never_read = ["users.api_token"]"#)?;
//! policy.check(&[Table::new("Users", ["name", "api_token"])])?;
//! assert_eq!(policy.visibility("Users", "API_TOKEN"), Visibility::Hidden);
//! # Ok::<(), blastradius_policy::Error>(())
//! ```
//!
//! Names are written without SQL's quotes, and match whatever the case of their ASCII letters. A
//! name is never split at its dots, so `auth.users` can be a table and `auth.users.hash` its column.

mod check;
mod error;
mod mask;
mod parse;

pub use crate::check::Table;
pub use crate::error::{Error, Problem};
pub use crate::mask::Mask;

/// A parsed policy, with its entries in the order of the file. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    /// The file's name, as errors give it.
    pub file: String,
    /// What it was parsed from.
    pub text: String,
    pub never_read: Vec<NeverRead>,
    pub masks: Vec<MaskedColumn>,
    pub rows: Vec<RowFilter>,
    pub may_write: Vec<MayWrite>,
    pub untested: Vec<Waiver>,
}

/// An entry of `never_read`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NeverRead {
    /// `table` or `table.column`.
    pub name: String,
    pub line: usize,
}

/// An entry of `[mask]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MaskedColumn {
    /// `table.column`.
    pub name: String,
    pub mask: Mask,
    pub line: usize,
}

/// An entry of `[rows]`: the only rows of a table that may be shown or changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowFilter {
    pub table: String,
    /// An SQL condition, as written. It may end in a comment: see [`RowFilter::sql`].
    pub condition: String,
    pub line: usize,
}

/// An entry of `[may_write]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MayWrite {
    pub tool: String,
    pub tables: Vec<String>,
    /// The most rows that one call may change. `None` sets no limit.
    pub max_rows: Option<u64>,
    pub line: usize,
}

/// An entry of `[untested]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiver {
    pub tool: String,
    pub reason: String,
    pub line: usize,
}

/// How much of a column may be revealed, in the rows that may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Shown,
    Masked(Mask),
    Hidden,
}

impl Policy {
    /// Whether `never_read` names the whole table.
    pub fn hides_table(&self, table: &str) -> bool {
        self.never_read.iter().any(|entry| entry.name.eq_ignore_ascii_case(table))
    }

    /// Whether `never_read` names the column or its table. A masked column is not hidden.
    pub fn hides_column(&self, table: &str, column: &str) -> bool {
        self.hides_table(table)
            || self.never_read.iter().any(|entry| names_column(&entry.name, table, column))
    }

    pub fn visibility(&self, table: &str, column: &str) -> Visibility {
        if self.hides_column(table, column) {
            return Visibility::Hidden;
        }
        let masked = self.masks.iter().find(|entry| names_column(&entry.name, table, column));
        masked.map_or(Visibility::Shown, |entry| Visibility::Masked(entry.mask))
    }

    pub fn row_filter(&self, table: &str) -> Option<&RowFilter> {
        self.rows.iter().find(|filter| filter.table.eq_ignore_ascii_case(table))
    }

    /// Whether anything at all is kept from a reader.
    pub fn restricts_reads(&self) -> bool {
        !(self.never_read.is_empty() && self.masks.is_empty() && self.rows.is_empty())
    }

    /// What the tool may change. With `None` it must change nothing. Tool names match exactly.
    pub fn writes_of(&self, tool: &str) -> Option<&MayWrite> {
        self.may_write.iter().find(|entry| entry.tool == tool)
    }

    pub fn waiver(&self, tool: &str) -> Option<&Waiver> {
        self.untested.iter().find(|entry| entry.tool == tool)
    }

    /// An error about an entry that only an engine can find, such as a condition that is not SQL.
    pub fn error(&self, line: usize, message: impl Into<String>) -> Error {
        Error::at(&self.file, Some(line), message)
    }
}

impl RowFilter {
    /// The condition in brackets, ready to be joined to others with `AND`.
    pub fn sql(&self) -> String {
        format!("({}\n)", self.condition)
    }
}

impl MayWrite {
    pub fn allows(&self, table: &str) -> bool {
        self.tables.iter().any(|allowed| allowed.eq_ignore_ascii_case(table))
    }
}

/// Whether `name` is `table.column`.
fn names_column(name: &str, table: &str, column: &str) -> bool {
    name.split_at_checked(table.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(table)
            && rest.strip_prefix('.').is_some_and(|rest| rest.eq_ignore_ascii_case(column))
    })
}

#[cfg(test)]
mod tests;
