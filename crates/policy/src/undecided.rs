//! Tables that have no condition, although their columns' names lead to a filtered table.
//!
//! A name is only a guess, so it never gives a table its condition. It holds the table back until a
//! person has decided.

use crate::error::{Error, listed};
use crate::policy::{Policy, RowFilter};
use crate::resolved::{Reason, Resolved, ResolvedTable, Visibility};
use crate::review::Proposal;
use crate::schema::Schema;

impl Policy {
    /// What a server shows. If callers have rows of their own, it hides the
    /// [unfiltered](Resolved::unfiltered) tables too.
    pub fn enforce(&self, schema: &Schema) -> Result<Resolved, Error> {
        let mut resolved = self.resolve(schema)?;
        if resolved.parameters.is_empty() {
            return Ok(resolved);
        }
        for Proposal { table, .. } in resolved.unfiltered(schema) {
            let columns = resolved.tables[table].columns.iter_mut();
            for column in columns.filter(|column| column.visibility != Visibility::Hidden) {
                (column.visibility, column.reason) = (Visibility::Hidden, Reason::Undecided);
            }
        }
        Ok(resolved)
    }
}

impl Resolved {
    /// The shown tables that would take a condition, were the keys that their names suggest declared.
    pub fn unfiltered(&self, schema: &Schema) -> Vec<Proposal> {
        if self.rules.iter().flatten().all(RowFilter::permits_all) {
            return Vec::new();
        }
        let mut proposals = self.proposals(schema);
        proposals.retain(|one| one.has_path && self.tables[one.table].is_shown());
        proposals
    }

    /// What a server says on standard error of lost keys, and of the [proposals](Self::proposals).
    pub fn undecided_notice(&self, schema: &Schema) -> Option<String> {
        let name = |table: &ResolvedTable| table.name.to_string();
        let proposed = self.proposals(schema).into_iter().map(|one| &self.tables[one.table]);
        let open: Vec<_> = proposed.filter(|table| table.is_shown()).map(name).collect();
        let hidden = self.tables.iter().filter(|table| table.is_undecided()).map(name).collect();
        let closed = self.lost_keys.iter().map(|lost| lost.table.to_string()).collect();
        let parts = [
            ("hidden, because it looks tenant-owned and has no condition", hidden),
            ("unfiltered, though it looks tenant-owned", open),
            ("shown with no rows, because a foreign key is gone", closed),
        ];
        let parts = parts.iter().filter(|(_, names)| !names.is_empty());
        let text: String =
            parts.map(|(what, names)| format!("{what}: {}. ", listed(names))).collect();
        (!text.is_empty()).then(|| format!("{text}Run `blastradius policy check`"))
    }
}

impl ResolvedTable {
    /// Whether it is hidden only until it gets a condition.
    pub fn is_undecided(&self) -> bool {
        self.columns.iter().any(|column| column.reason == Reason::Undecided)
    }
}
