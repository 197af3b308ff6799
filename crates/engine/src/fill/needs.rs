//! Whether a database lacks rows.

use std::ops::ControlFlow;

use blastradius_base::error::{Error, Result};

use super::words::is_migration_history;
use crate::catalog::Table;
use crate::crossing::RowRule;
use crate::error::SqlError;
use crate::seam::{Connection, Dialect};

/// Whether a table is empty, and one that an application's rows belong in.
pub fn wants_rows(table: &Table) -> bool {
    table.is_empty && !is_left_alone(table)
}

pub(super) fn is_left_alone(table: &Table) -> bool {
    let is_history = is_migration_history(&table.name) && table.foreign_keys.is_empty();
    is_history || table.is_derived || table.columns.is_empty()
}

/// Whether some condition permits no row, or forbids none.
pub fn lacks_a_side(db: &dyn Connection, dialect: &dyn Dialect, rules: &[RowRule]) -> Result<bool> {
    for rule in rules {
        for side in [0, 1] {
            let (table, test) = (dialect.quoted(&rule.table), dialect.permits(&rule.condition));
            let mut found = false;
            let sql = format!("SELECT 1 FROM {table} WHERE {test} = {side} LIMIT 1");
            let asked = db.for_each_row(&sql, &mut |_| {
                found = true;
                ControlFlow::Break(())
            });
            asked.map_err(|cause| unreadable(&rule.table, true, &cause))?;
            if !found {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

pub(super) fn unreadable(table: &str, has_condition: bool, cause: &SqlError) -> Error {
    let what = if has_condition { "evaluate the condition on" } else { "read" };
    Error::Usage(format!("cannot {what} {table}: {cause}"))
}
