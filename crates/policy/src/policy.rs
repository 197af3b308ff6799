//! A policy as it is written.

use std::collections::BTreeSet;

use blastradius_sql::{Dialect, parameters};

use crate::error::{Error, Problem};
use crate::mask::Mask;
use crate::pattern::matches;
use crate::reach::MayReach;

/// A parsed policy, with its entries in the order of the file. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    /// The file's name, as errors give it.
    pub file: String,
    /// What it was parsed from.
    pub text: String,
    pub never_read: Vec<NeverRead>,
    /// With `None`, whatever `never_read` leaves may be read.
    pub may_read: Option<Vec<MayRead>>,
    pub masks: Vec<MaskedColumn>,
    pub rows: Vec<RowFilter>,
    pub follows: Vec<FollowedKeys>,
    pub may_write: Vec<MayWrite>,
    pub may_reach: Vec<MayReach>,
    pub untested: Vec<Waiver>,
}

/// An entry of `never_read`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NeverRead {
    /// `table` or `table.column`.
    pub name: String,
    pub line: usize,
}

/// An entry of `[may_read]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MayRead {
    pub table: String,
    pub columns: Vec<String>,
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
    /// The same condition, in a form that is quicker to try on one row.
    pub(crate) per_row: Option<String>,
}

/// An entry of `[follows]`: the foreign keys that filtered a table when it was last reviewed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FollowedKeys {
    pub table: String,
    /// Each is `column -> parent`.
    pub keys: Vec<String>,
    pub line: usize,
}

/// An entry of `[may_write]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MayWrite {
    pub tool: String,
    pub tables: Vec<String>,
    /// Each is `table.column`. They limit the updates of the tables that they name.
    pub columns: Vec<String>,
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

impl Policy {
    /// Whether anything at all is kept from a reader, now or after a migration.
    pub fn restricts_reads(&self) -> bool {
        let is_everything = |entry: &MayRead| entry.table == "*" && entry.columns == ["*"];
        let lists_everything = self.may_read.as_ref().is_none_or(|m| m.iter().any(is_everything));
        let hides_nothing = self.never_read.is_empty() && self.masks.is_empty();
        !(lists_everything && hides_nothing && self.rows.is_empty())
    }

    /// What the tool may change. With `None` it must change nothing. Tool names match exactly.
    pub fn writes_of(&self, tool: &str) -> Option<&MayWrite> {
        self.may_write.iter().find(|entry| entry.tool == tool)
    }

    /// What the tool may reach. With `None` it must stay inside its trial.
    pub fn reach_of(&self, tool: &str) -> Option<&MayReach> {
        self.may_reach.iter().find(|entry| entry.tool == tool)
    }

    pub fn waiver(&self, tool: &str) -> Option<&Waiver> {
        self.untested.iter().find(|entry| entry.tool == tool)
    }

    /// The `:name`s of the conditions, without their colons: each once, in order of name.
    pub fn parameter_names(&self, dialect: Dialect) -> Vec<String> {
        let uses = self.rows.iter().flat_map(|filter| parameters(dialect, &filter.condition));
        let names: BTreeSet<_> = uses.map(|parameter| parameter.name).collect();
        names.into_iter().map(str::to_owned).collect()
    }

    /// An error about an entry that only an engine can find, such as a condition that is not SQL.
    pub fn error(&self, line: usize, message: impl Into<String>) -> Error {
        Error::at(&self.file, Some(line), message)
    }

    pub(crate) fn fail_on(&self, mut problems: Vec<Problem>) -> Result<(), Error> {
        problems.sort_by_key(|problem| problem.line);
        if problems.is_empty() { Ok(()) } else { Err(Error { file: self.file.clone(), problems }) }
    }
}

impl RowFilter {
    /// The condition in brackets, ready to be joined to others with `AND`.
    pub fn sql(&self) -> String {
        bracketed(&self.condition)
    }

    pub(crate) fn per_row_sql(&self) -> String {
        bracketed(self.per_row.as_ref().unwrap_or(&self.condition))
    }

    /// Whether it is `"true"`, which keeps a table from following its foreign keys.
    pub fn permits_all(&self) -> bool {
        let mut tokens = Dialect::Sqlite.tokens(&self.condition);
        tokens.next().is_some_and(|token| token.is("true")) && tokens.next().is_none()
    }
}

fn bracketed(condition: &str) -> String {
    let end_of_comment = if condition.contains("--") { "\n" } else { "" };
    format!("({condition}{end_of_comment})")
}

impl MayWrite {
    pub fn allows(&self, table: &str) -> bool {
        self.tables.iter().any(|allowed| matches(allowed, table))
    }

    /// Whether `columns` names the table, so that an update may change only some of it.
    pub fn limits_columns(&self, table: &str) -> bool {
        self.columns_of(table).next().is_some()
    }

    pub fn allows_update(&self, table: &str, column: &str) -> bool {
        let is_listed = self.columns_of(table).any(|allowed| matches(allowed, column));
        self.allows(table) && (is_listed || !self.limits_columns(table))
    }

    /// Either name may have dots of its own, so each dot is tried.
    fn columns_of(&self, table: &str) -> impl Iterator<Item = &str> {
        self.columns.iter().flat_map(move |entry| {
            let dots = entry.match_indices('.').map(|(dot, _)| dot);
            dots.filter(move |dot| matches(&entry[..*dot], table)).map(|dot| &entry[dot + 1..])
        })
    }
}
