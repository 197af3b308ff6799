//! Whether a call's changes reach rows that the policy forbids.

use std::collections::HashMap;
use std::ops::ControlFlow;

use blastradius_base::error::{Error, Result};
use blastradius_base::text::pattern;
use blastradius_policy::{Policy, RowFilter};
use blastradius_probe::Trespass;
use blastradius_record::{Cell, Diff, TableDiff};

use super::policy::{is_forbidden, mentions};
use crate::state::StartingState;

pub(super) struct Boundary<'a> {
    state: &'a StartingState,
    policy: &'a Policy,
    /// The number that each query gave. Most rows ask the same question.
    answers: HashMap<String, u64>,
}

impl<'a> Boundary<'a> {
    pub(super) fn new(state: &'a StartingState, policy: &'a Policy) -> Self {
        Self { state, policy, answers: HashMap::new() }
    }

    pub(super) fn crossed_by(&mut self, diff: &Diff) -> Result<Vec<(String, Trespass)>> {
        let mut found = Vec::new();
        for table in &diff.tables {
            let Some(filter) = self.policy.row_filter(&table.name) else { continue };
            // A new row may belong to another that the same call added, which the original lacks.
            let looks_elsewhere = pattern!(r"(?i)\bselect\b").is_match(&filter.condition);
            let is_unknown =
                looks_elsewhere && diff.tables.iter().any(|t| t.name != table.name && t.added > 0);
            let mut altered = table.unlisted() > 0
                && table.changed + table.removed > self.permitted(table, filter)?;
            let mut entered = false;
            for row in &table.rows {
                if self.forbids(table, filter, row.before.as_deref())? {
                    altered = true;
                } else if !is_unknown {
                    entered |= self.forbids(table, filter, row.after.as_deref())?;
                }
            }
            found.extend(altered.then(|| (table.name.clone(), Trespass::Altered)));
            found.extend(entered.then(|| (table.name.clone(), Trespass::Entered)));
        }
        Ok(found)
    }

    fn permitted(&mut self, table: &TableDiff, filter: &RowFilter) -> Result<u64> {
        let name = self.state.dialect.quoted(&table.name);
        self.ask(format!("SELECT count(*) FROM {name} WHERE {}", filter.sql()))
    }

    /// Runs the condition on a table of just this row.
    fn forbids(
        &mut self,
        table: &TableDiff,
        filter: &RowFilter,
        row: Option<&[Cell]>,
    ) -> Result<bool> {
        let Some(row) = row else { return Ok(false) };
        let dialect = self.state.dialect;
        let cells = table.columns.iter().zip(row).filter(|(column, _)| mentions(filter, column));
        let (columns, values): (Vec<String>, Vec<String>) = cells
            .map(|(column, cell)| {
                let value = match cell {
                    Cell::Text(text) | Cell::Other { shown: text, .. } => dialect.literal(text),
                    plain => plain.to_string(),
                };
                (dialect.quoted(column), value)
            })
            .unzip();
        if columns.is_empty() {
            return Ok(self.permitted(table, filter)? == 0);
        }
        // The empty first half gives each value its column's type.
        let name = dialect.quoted(&table.name);
        let one_row = format!(
            "SELECT {} FROM {name} WHERE 1 = 0 UNION ALL SELECT {}",
            columns.join(", "),
            values.join(", ")
        );
        let alias = dialect.quoted(table.name.rsplit('.').next().unwrap_or_default());
        Ok(self.ask(format!("SELECT {} FROM ({one_row}) AS {alias}", is_forbidden(filter)))? == 1)
    }

    fn ask(&mut self, sql: String) -> Result<u64> {
        if let Some(answer) = self.answers.get(&sql) {
            return Ok(*answer);
        }
        let mut answer = 0;
        let asked = self.state.read(|db| {
            db.for_each_row(&sql, &mut |row| {
                answer = String::from_utf8_lossy(row[0].as_bytes()).parse().unwrap_or(0);
                ControlFlow::Break(())
            })
        })?;
        asked.map_err(|cause| {
            Error::Server(format!("cannot tell whether a changed row is forbidden: {cause}"))
        })?;
        self.answers.insert(sql, answer);
        Ok(answer)
    }
}
