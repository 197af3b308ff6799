//! Listing tables, and the row counts that can be had quickly.

use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::table::Table;
use crate::database::{Call, Database};
use crate::failure::{CallError, Failure, clip};
use crate::transaction::{Terms, Transaction};

/// A table estimated to be larger is not worth trying to count.
const COUNTABLE: u64 = 5_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Count {
    Rows(u64),
    TooSlow,
    /// With the reason.
    Failed(String),
}

impl Database {
    /// What can be read, without partitions and the catalog.
    pub fn tables(&self, with_columns: bool, call: Call<'_>) -> Result<Vec<Table>, CallError> {
        let terms = Terms::reading(self.pool.settings.deadline, call.cancel);
        let run = || {
            let checked = self.checked(terms)?;
            checked.settings(Some(call))?;
            let mut transaction = Transaction::begin(&self.pool, terms)?;
            let mut tables = Table::all(&mut transaction, &checked, with_columns, false)?;
            tables.retain(|table| table.is_listed);
            Ok(tables)
        };
        run().map_err(|failure| self.explain(failure, call.cancel))
    }

    /// The caller's rows in each of `tables`, as far as a tenth of the deadline goes.
    pub fn count(&self, tables: &[&Table], call: Call<'_>) -> Vec<Count> {
        let mut counts = vec![Count::TooSlow; tables.len()];
        let time = self.pool.settings.time_for_extras();
        let terms = Terms::reading(time * 2, call.cancel);
        let Some(checked) = self.last_checked() else { return counts };
        let Ok(settings) = checked.settings(Some(call)) else { return counts };
        let begun = Transaction::begin(&self.pool, Terms { settings: &settings, ..terms });
        let Ok(mut transaction) = begun else { return counts };
        let end = Instant::now() + time;
        transaction.connection().set_deadline(Some(end + time / 2));

        // Everything small comes first, so that no huge table or endless view costs it its count.
        let mut order: Vec<_> = tables.iter().zip(&mut counts).collect();
        order.retain(|(table, _)| table.estimate.is_none_or(|rows| rows <= COUNTABLE));
        order.sort_by_key(|(table, _)| (table.kind != "table", table.estimate));
        for (table, count) in order {
            let left = end.saturating_duration_since(Instant::now());
            if left.is_zero() || !transaction.connection().is_ready() {
                break;
            }
            let counted = transaction.apart(left.min(time / 3), |transaction| {
                table.check(transaction, &checked)?;
                transaction.json(&format!("SELECT count(*) FROM {}", table.source), &[])
            });
            *count = match counted {
                Ok(rows) => rows.first().map_or(Count::TooSlow, |rows| Count::Rows(*rows)),
                Err(failure) if failure.is_too_slow() => Count::TooSlow,
                Err(failure) => Count::Failed(clip(&failure.cause(), 200)),
            };
        }
        counts
    }

    /// The SQL names of the tables whose names are most like `name`.
    pub(crate) fn nearest_tables(
        &self,
        name: &str,
        cancel: &CancellationToken,
    ) -> Result<Vec<String>, Failure> {
        let wanted = clip(name.rsplit('.').next().unwrap_or(name), 100).to_lowercase();
        let checked = self.last_checked().ok_or(Failure::NotServed)?;
        let terms = Terms::reading(self.pool.settings.time_for_extras(), cancel);
        let mut transaction = Transaction::begin(&self.pool, terms)?;
        let mut scored: Vec<_> = Table::all(&mut transaction, &checked, false, false)?
            .into_iter()
            .map(|one| (strsim::jaro_winkler(&wanted, &one.bare_name.to_lowercase()), one.sql_name))
            .filter(|(likeness, _)| *likeness > 0.8)
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(scored.into_iter().take(3).map(|(_, name)| name).collect())
    }
}
