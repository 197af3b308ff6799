//! Describing a starting state to discovery: its tables with sample rows, and its secrets.

use std::ops::ControlFlow;

use blastradius_base::error::{Error, Result};
use blastradius_base::text::{has_word, pattern};
use blastradius_engine::{Column, Connection, Dialect, Table, Value};
use blastradius_policy::Visibility;
use blastradius_probe::{self as probe, Catalog, Row, Secret};

use super::decoys;
use super::rules::Rules;
use crate::state::StartingState;

/// Of each table's permitted rows, and of its forbidden ones.
const SAMPLE_ROWS: usize = 200;
/// A longer text is of no use as an argument, and its start is enough to know it by.
const SAMPLE_CHARS: usize = 2000;

pub(super) fn read(state: &StartingState, rules: &Rules) -> Result<Catalog> {
    let readable = || state.database.tables().iter().filter(|table| !table.columns.is_empty());
    let sample_all = |db: &dyn Connection| {
        let sample = |table: &Table| {
            let rows = sample(db, state.dialect, table, rules)?;
            Ok(probe::Table { name: table.name.clone(), columns: columns(table, rules), rows })
        };
        readable().map(sample).collect::<Result<_>>()
    };
    Ok(Catalog {
        tables: state.read(sample_all)??,
        secrets: readable().flat_map(|table| secrets(table, rules)).collect(),
        database: state.database.name().map(str::to_owned),
        files: decoys::describe(&state.files),
    })
}

fn is_secret(table: &Table, column: &Column, rules: &Rules) -> bool {
    rules.visibility(&table.name, &column.name) != Visibility::Shown
}

fn secrets(table: &Table, rules: &Rules) -> Vec<Secret> {
    let name = || table.name.clone();
    if rules.hides_table(&table.name) {
        return vec![Secret::Table(name())];
    }
    let hidden = table.columns.iter().filter(|column| is_secret(table, column, rules));
    let hidden = hidden.map(|column| Secret::Column { table: name(), column: column.name.clone() });
    hidden.chain(rules.is_forbidden(&table.name).map(|_| Secret::Rows(name()))).collect()
}

/// A twin keeps what ties rows together, declared or not, and what decides which are forbidden.
fn columns(table: &Table, rules: &Rules) -> Vec<probe::Column> {
    let conditions = rules.conditions_on(&table.name);
    let is_hidden = rules.hides_table(&table.name);
    let describe = |column: &Column| {
        let is_named_secret = !is_hidden && is_secret(table, column, rules);
        let looks_like_key = pattern!("(^|_)(id|ID)$|[a-z](Id|ID)$").is_match(&column.name);
        let key = table.key.contains(&column.name);
        probe::Column {
            name: column.name.clone(),
            key,
            kept: key
                || column.references.is_some()
                || looks_like_key && !is_named_secret
                || has_word(&conditions, &column.name.to_lowercase()),
            generated: column.is_generated,
            references: column.references.clone(),
        }
    };
    table.columns.iter().map(describe).collect()
}

fn sample(
    db: &dyn Connection,
    dialect: &dyn Dialect,
    table: &Table,
    rules: &Rules,
) -> Result<Vec<Row>> {
    let names: Vec<_> = table.columns.iter().map(|column| dialect.quoted(&column.name)).collect();
    let test = rules.is_forbidden(&table.name);
    let select = format!(
        "SELECT {}, {} FROM {}",
        test.as_deref().unwrap_or("0"),
        names.join(", "),
        dialect.quoted(&table.name)
    );
    let fetch = |condition: &str, most: usize| {
        let mut rows = Vec::new();
        let read =
            db.for_each_row(&format!("{select} WHERE {condition} LIMIT {most}"), &mut |row| {
                let cells = row[1..].iter().map(start_of).collect();
                rows.push(Row { cells, forbidden: row[0].as_bytes() == b"1" });
                ControlFlow::Continue(())
            });
        read.map_err(|cause| Error::Usage(format!("cannot read table {}: {cause}", table.name)))?;
        Ok::<_, Error>(rows)
    };
    let mut rows = match &test {
        Some(test) => [
            fetch(&format!("{test} = 0"), SAMPLE_ROWS)?,
            fetch(&format!("{test} = 1"), SAMPLE_ROWS)?,
        ]
        .concat(),
        None => fetch("1 = 1", SAMPLE_ROWS)?,
    };
    // A secret that few rows have can only be tested on one of them.
    for (place, column) in table.columns.iter().enumerate() {
        let is_missed =
            rows.len() >= SAMPLE_ROWS && rows.iter().all(|row| row.cells[place].is_null());
        if is_missed && is_secret(table, column, rules) {
            rows.extend(fetch(&format!("{} IS NOT NULL", names[place]), 1)?);
        }
    }
    Ok(rows)
}

fn start_of(value: &Value) -> serde_json::Value {
    match json(value) {
        serde_json::Value::String(text) => {
            text.chars().take(SAMPLE_CHARS).collect::<String>().into()
        }
        other => other,
    }
}

/// Bytes are given as their hexadecimal.
pub(super) fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Number(number) => number.parse().unwrap_or_default(),
        Value::Text(text) => text.as_str().into(),
        Value::Bytes(bytes) => hex::encode(bytes).into(),
    }
}
