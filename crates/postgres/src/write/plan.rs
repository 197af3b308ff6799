//! Wrapping a write so that it returns its rows before and after.

use serde::Deserialize;

use super::target::{Target, Verb};
use crate::failure::Failure;
use crate::quote;
use crate::transaction::Transaction;

/// The row of `target.sql`.
#[derive(Deserialize)]
pub(super) struct Plan {
    pub(super) name: String,
    is_table: bool,
    /// Those that the role can read.
    pub(super) columns: Vec<String>,
    /// The primary key, if the role can read all of it.
    key: Vec<String>,
    pub(super) has_coarse_clock: bool,
    pub(super) has_triggers: bool,
    counts_rows: bool,
    pub(super) deletes_reach: Vec<String>,
}

impl Plan {
    pub(super) fn of(
        target: &Target<'_>,
        transaction: &mut Transaction<'_>,
    ) -> Result<Self, Failure> {
        let found = transaction.json(include_str!("../sql/target.sql"), &[target.table])?.pop();
        let plan: Self = found.ok_or_else(|| Failure::NoSuchTable(target.table.to_owned()))?;
        if !plan.is_table {
            return Err(Failure::Unfit("a write must name a table, not a view or a foreign table"));
        }
        if !plan.counts_rows {
            return Err(Failure::Unfit("changed rows cannot be counted while track_counts is off"));
        }
        Ok(plan)
    }

    /// A query whose rows are: whether there was a row before, the columns that the write returned,
    /// and the same columns before it. The outer query still sees the table as it was.
    pub(super) fn sql(&self, target: &Target<'_>) -> String {
        let Target { verb, table, alias, body } = *target;
        let numbered = || self.columns.iter().map(|column| quote(column)).enumerate();
        let returned: String =
            numbered().map(|(n, name)| format!(", {alias}.{name} AS c{n}")).collect();
        let after: String = numbered().map(|(n, _)| format!(", written.c{n}")).collect();
        // The name must not hide a table from the statement.
        let write = format!("WITH blastradius_written AS ({body}\nRETURNING true{returned})");
        let Some(first) = self.key.first().filter(|_| matches!(verb, Verb::Update | Verb::Upsert))
        else {
            return format!("{write} SELECT false{after} FROM blastradius_written written");
        };
        let before: String = numbered().map(|(_, name)| format!(", earlier.{name}")).collect();
        let same_key: Vec<_> = numbered()
            .filter(|(n, _)| self.key.contains(&self.columns[*n]))
            .map(|(n, name)| format!("earlier.{name} = written.c{n}"))
            .collect();
        format!(
            "{write} SELECT earlier.{} IS NOT NULL{after}{before} FROM blastradius_written written \
             LEFT JOIN {table} earlier ON {}",
            quote(first),
            same_key.join(" AND ")
        )
    }
}
