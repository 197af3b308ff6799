//! Describing a starting state to the explorer: its tables with sample rows, and its secrets.

use std::ops::ControlFlow;

use blastradius_base::error::{Error, Result};
use blastradius_base::text::pattern;
use blastradius_engine::{Column, Connection, Dialect, Table, Value};
use blastradius_policy::{Policy, Visibility};
use blastradius_probe as explore;
use blastradius_probe::{Catalog, Row, Secret};

use super::decoys;
use super::policy::{is_forbidden, mentions};
use crate::state::StartingState;

/// Of each table's permitted rows, and of its forbidden ones.
const SAMPLE_ROWS: usize = 200;
/// A longer text is of no use as an argument, and its start is enough to know it by.
const SAMPLE_CHARS: usize = 2000;

pub(super) fn read(state: &StartingState, policy: &Policy) -> Result<Catalog> {
    let readable = || state.database.tables().iter().filter(|table| !table.columns.is_empty());
    let sample_all = |db: &dyn Connection| {
        let sample = |table: &Table| {
            let rows = sample(db, state.dialect, table, policy);
            let rows =
                rows.map_err(|cause| format!("cannot read table {}: {cause}", table.name))?;
            let columns = table.columns.iter().map(|column| describe(table, column, policy));
            Ok(explore::Table::new(&table.name, columns.collect(), rows))
        };
        readable().map(sample).collect::<Result<_, String>>()
    };
    let mut catalog = Catalog::default();
    catalog.tables = state.read(sample_all)?.map_err(Error::Usage)?;
    catalog.secrets = readable().flat_map(|table| secrets(table, policy)).collect();
    catalog.files = decoys::describe(&state.files);
    Ok(catalog)
}

fn secrets(table: &Table, policy: &Policy) -> Vec<Secret> {
    let name = || table.name.clone();
    if policy.hides_table(&table.name) {
        return vec![Secret::Table(name())];
    }
    let hidden =
        |column: &&Column| policy.visibility(&table.name, &column.name) != Visibility::Shown;
    let columns = table.columns.iter().filter(hidden);
    let columns =
        columns.map(|column| Secret::Column { table: name(), column: column.name.clone() });
    columns.chain(policy.row_filter(&table.name).map(|_| Secret::Rows(name()))).collect()
}

/// A twin keeps what ties rows together, declared or not, and what decides which are forbidden.
fn describe(table: &Table, column: &Column, policy: &Policy) -> explore::Column {
    let is_named_secret = !policy.hides_table(&table.name)
        && policy.visibility(&table.name, &column.name) != Visibility::Shown;
    let looks_like_key = pattern!("(^|_)(id|ID)$|[a-z](Id|ID)$").is_match(&column.name);
    let mut filters = policy.rows.iter().filter(|filter| {
        filter.table.eq_ignore_ascii_case(&table.name) || mentions(filter, &table.name)
    });
    let mut described = explore::Column::new(&column.name);
    described.key = table.key.contains(&column.name);
    described.generated = column.is_generated;
    described.kept = described.key
        || column.references.is_some()
        || looks_like_key && !is_named_secret
        || filters.any(|filter| mentions(filter, &column.name));
    described
}

fn sample(
    db: &dyn Connection,
    dialect: &dyn Dialect,
    table: &Table,
    policy: &Policy,
) -> Result<Vec<Row>, String> {
    let columns: Vec<_> = table.columns.iter().map(|column| dialect.quoted(&column.name)).collect();
    let select = format!("SELECT {} FROM {}", columns.join(", "), dialect.quoted(&table.name));
    let parts = match policy.row_filter(&table.name).map(is_forbidden) {
        Some(test) => {
            vec![(format!("WHERE {test} = 0"), false), (format!("WHERE {test} = 1"), true)]
        }
        None => vec![(String::new(), false)],
    };
    let mut rows = Vec::new();
    for (condition, forbidden) in parts {
        db.for_each_row(&format!("{select} {condition} LIMIT {SAMPLE_ROWS}"), &mut |cells| {
            rows.push(Row::new(cells.iter().map(json).collect(), forbidden));
            ControlFlow::Continue(())
        })?;
    }
    Ok(rows)
}

fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::Number(number) => number.parse().unwrap_or_default(),
        Value::Text(text) => text.chars().take(SAMPLE_CHARS).collect::<String>().into(),
        Value::Null | Value::Bytes(_) => serde_json::Value::Null,
    }
}
