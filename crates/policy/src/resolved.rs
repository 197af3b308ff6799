//! What a policy comes to on one schema.

use std::collections::BTreeMap;

use blastradius_sql::quote;

use crate::caller::{CallerError, Parameter};
use crate::condition::{Condition, Link};
use crate::error::{Problem, listed};
use crate::lost::LostKey;
use crate::mask::Mask;
use crate::policy::RowFilter;
use crate::schema::{Kind, Name, Places};

/// An engine may hide more than this says, such as an index of a hidden column, but never less.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resolved {
    /// In the order of the schema's.
    pub tables: Vec<ResolvedTable>,
    pub parameters: Vec<Parameter>,
    /// Each `table` and `table.column` that is hidden because the policy does not name it.
    pub unreviewed: Vec<String>,
    /// The entries of `[may_read]` that name nothing.
    pub stale: Vec<Problem>,
    pub lost_keys: Vec<LostKey>,
    pub(crate) places: Places,
    /// Each table's own entry of `[rows]`.
    pub(crate) rules: Vec<Option<RowFilter>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolvedTable {
    pub name: Name,
    pub kind: Kind,
    /// In the order of the table's.
    pub columns: Vec<ResolvedColumn>,
    /// `None` if every row is permitted. A hidden table has one too, for writes.
    pub condition: Option<Condition>,
    /// Each foreign key to a filtered table. A write must not point one at a forbidden row.
    pub references: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolvedColumn {
    pub name: String,
    pub visibility: Visibility,
    pub reason: Reason,
}

/// How much of a column may be revealed, in the rows that may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Shown,
    Masked(Mask),
    Hidden,
}

/// What decided a column's visibility.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Allowed,
    NeverRead {
        line: usize,
    },
    Mask {
        line: usize,
    },
    /// Neither `[may_read]` nor `never_read` names it.
    Unreviewed,
    /// Its table looks tenant-owned, and has no condition.
    Undecided,
    /// It is generated from a column that is hidden or masked.
    Computed,
    Internal,
}

impl Resolved {
    /// By its name as a policy writes it.
    pub fn table(&self, name: &str) -> Option<&ResolvedTable> {
        self.tables.get(self.places.written(name)?)
    }

    pub fn get(&self, name: &Name) -> Option<&ResolvedTable> {
        self.tables.get(self.places.of(name)?)
    }

    /// The name and the value of each of `parameters`. Bind the values as text.
    pub fn bind(
        &self,
        caller: &BTreeMap<String, String>,
    ) -> Result<Vec<(String, String)>, CallerError> {
        self.parameters.iter().map(|one| Ok((one.name.clone(), one.value(caller)?))).collect()
    }

    /// What a server says on standard error.
    pub fn unreviewed_notice(&self) -> Option<String> {
        unreviewed_notice(&self.unreviewed)
    }
}

/// What a server says on standard error of some of [`Resolved::unreviewed`].
pub fn unreviewed_notice(names: &[String]) -> Option<String> {
    let advice = "To review it, run `blastradius policy update`";
    let notice =
        || format!("hidden, because the policy does not name it: {}. {advice}", listed(names));
    (!names.is_empty()).then(notice)
}

impl ResolvedTable {
    /// Whether any column may be read.
    pub fn is_shown(&self) -> bool {
        self.columns.iter().any(|column| column.visibility != Visibility::Hidden)
    }

    /// Whether any row or any part of a column is kept back.
    pub fn is_restricted(&self) -> bool {
        self.condition.is_some() || self.columns.iter().any(|c| c.visibility != Visibility::Shown)
    }

    /// A column that it does not have is hidden.
    pub fn visibility(&self, column: &str) -> Visibility {
        let exact = self.columns.iter().find(|one| one.name == column);
        let found =
            exact.or_else(|| self.columns.iter().find(|c| c.name.eq_ignore_ascii_case(column)));
        found.map_or(Visibility::Hidden, |column| column.visibility)
    }

    /// In brackets, for a `WHERE` on the table under its own name.
    pub fn condition_sql(&self) -> Option<String> {
        self.condition.as_ref().map(|condition| condition.sql(&quote(&self.name.table)))
    }
}
