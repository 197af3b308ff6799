//! Reading a policy, and holding its names against what exists. A misspelt name protects nothing.

use std::ops::ControlFlow;
use std::path::Path;

use blastradius_base::error::{Error, Result};
use blastradius_base::text::has_word;
use blastradius_policy::{Policy, RowFilter, Table};
use blastradius_probe::Exploration;
use blastradius_record::Coverage;

use crate::state::StartingState;

pub(crate) fn read_policy(path: &Path) -> Result<Policy> {
    Policy::read(path).map_err(invalid)
}

/// What can be checked before the server starts: the secrets, and the conditions on rows.
pub(super) fn check_secrets(policy: &Policy, state: &StartingState) -> Result<()> {
    let mut secrets = policy.clone();
    secrets.may_write.clear();
    secrets.check(&tables(state)).map_err(invalid)?;
    for table in state.database.tables() {
        let Some(filter) = policy.row_filter(&table.name) else { continue };
        let sql =
            format!("SELECT {} FROM {}", is_forbidden(filter), state.dialect.quoted(&table.name));
        let tried = state.read(|db| db.for_each_row(&sql, &mut |_| ControlFlow::Break(())))?;
        tried.map_err(|cause| {
            invalid(policy.error(filter.line, format!("the condition does not run: {cause}")))
        })?;
    }
    Ok(())
}

/// Tools can appear late, and a server may write to tables of its own.
pub(super) fn check_tools(
    policy: &Policy,
    state: &StartingState,
    found: &Exploration,
) -> Result<()> {
    let written = found.map.tools.iter().flat_map(|tool| &tool.writes);
    let mut tables = tables(state);
    tables.extend(written.map(|name| Table::new(name, Vec::<String>::new())));
    policy.check(&tables).map_err(invalid)?;
    let names: Vec<String> = found.coverage.iter().map(Coverage::name).collect();
    policy.check_tools(&names).map_err(invalid)
}

/// An expression that is 1 for a forbidden row, and 0 for any other.
pub(super) fn is_forbidden(filter: &RowFilter) -> String {
    format!("CASE WHEN {} THEN 0 ELSE 1 END", filter.sql())
}

/// Whether a condition may depend on the column.
pub(super) fn mentions(filter: &RowFilter, column: &str) -> bool {
    has_word(&filter.condition.to_lowercase(), &column.to_lowercase())
}

fn tables(state: &StartingState) -> Vec<Table> {
    let tables = state.database.tables().iter();
    tables.map(|t| Table::new(&t.name, t.columns.iter().map(|column| &column.name))).collect()
}

fn invalid(error: blastradius_policy::Error) -> Error {
    Error::Usage(error.to_string())
}
