//! The backend's own count of the rows that a transaction has written.

use std::collections::BTreeMap;

use blastradius_policy::MayWrite;
use serde::Deserialize;

use crate::failure::Failure;
use crate::transaction::Transaction;

pub(super) const FOREIGN_ROWS: Failure =
    Failure::Unfit("it reaches a foreign table, whose changed rows cannot be counted");

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TableName {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) is_on_path: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(super) struct Tally {
    pub(super) inserted: u64,
    pub(super) updated: u64,
    pub(super) deleted: u64,
}

/// The row of `written.sql`.
#[derive(Deserialize)]
pub(super) struct Counts {
    are_counted: bool,
    has_foreign_rows: bool,
    tables: Vec<(TableName, Tally)>,
}

impl TableName {
    /// As a listing has it, unless the tool's entry knows it only by its other name.
    pub(super) fn spelt_for(&self, entry: Option<&MayWrite>) -> String {
        let full = format!("{}.{}", self.namespace, self.name);
        let is_listed = |name| entry.is_some_and(|entry| entry.allows(name));
        let limits = |name| entry.is_some_and(|entry| entry.limits_columns(name));
        let needs_full = is_listed(&full) && (!is_listed(&self.name) || limits(&full));
        if self.is_on_path && !needs_full { self.name.clone() } else { full }
    }

    /// Whether `columns` lets the tool update this one, by whichever name it limits the table.
    pub(super) fn may_update(&self, column: Option<&str>, entry: Option<&MayWrite>) -> bool {
        let Some(entry) = entry else { return true };
        let names = [self.name.clone(), format!("{}.{}", self.namespace, self.name)];
        let mut limited = names.iter().filter(|name| entry.limits_columns(name)).peekable();
        limited.peek().is_none()
            || column.is_some_and(|column| limited.any(|name| entry.allows_update(name, column)))
    }
}

impl Tally {
    pub(super) fn total(self) -> u64 {
        self.inserted + self.updated + self.deleted
    }
}

impl Counts {
    pub(super) fn now(transaction: &mut Transaction<'_>) -> Result<Self, Failure> {
        match transaction.json::<Self>(include_str!("../sql/written.sql"), &[])?.pop() {
            Some(counts) if counts.has_foreign_rows => Err(FOREIGN_ROWS),
            Some(counts) if counts.are_counted => Ok(counts),
            _ => Err(Failure::Unfit("changed rows cannot be counted while track_counts is off")),
        }
    }

    /// The tables that were written in between.
    pub(super) fn since(self, earlier: Self) -> Result<BTreeMap<TableName, Tally>, Failure> {
        // A function may have set another search path.
        let key = |table: &TableName| (table.namespace.clone(), table.name.clone());
        let earlier: BTreeMap<_, _> =
            earlier.tables.iter().map(|(t, rows)| (key(t), *rows)).collect();
        let mut written = BTreeMap::new();
        for (table, now) in self.tables {
            let before = earlier.get(&key(&table)).copied().unwrap_or_default();
            let tally = Tally {
                inserted: now.inserted.saturating_sub(before.inserted),
                updated: now.updated.saturating_sub(before.updated),
                deleted: now.deleted.saturating_sub(before.deleted),
            };
            if tally.total() == 0 {
                continue;
            }
            // TRUNCATE counts no rows, but it rewrites the table's entry.
            if table.namespace == "pg_catalog" && table.name == "pg_class" {
                return Err(Failure::Unfit("it would empty a table, or change the schema"));
            }
            written.insert(table, tally);
        }
        Ok(written)
    }
}
