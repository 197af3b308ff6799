//! The user's tables, with what a new row must meet.

use std::collections::HashMap;

use blastradius_postgres::{self as wire, Connection};
use blastradius_sql::{Dialect as Lexer, quote};
use serde::de::DeserializeOwned;

use super::dialect::{plain_name, qualified, table_name};
use super::types;
use crate::catalog::{Column, Constraint, ConstraintKind, ForeignKey, Table, Type};

/// A partition is reached through its parent, and an extension's table is not the user's.
const TABLES: &str = "
    WITH tables AS (
        SELECT c.oid, nspname, relname, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE c.oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence <> 't' AND NOT relispartition
          AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
    )";
const COLUMNS: &str = include_str!("sql/columns.sql");
const CONSTRAINTS: &str = include_str!("sql/constraints.sql");

type Row = Vec<Option<String>>;

/// `db` must see only `pg_catalog`, so that every other name comes with its schema.
pub(super) fn tables(db: &mut Connection) -> Result<Vec<Table>, wire::Error> {
    let mut tables = Vec::new();
    let mut places = HashMap::new();
    for rows in db.script(&format!("{TABLES}{COLUMNS}"))?.chunk_by(|a, b| a[0] == b[0]) {
        places.insert(rows[0][0].clone(), tables.len());
        let name = table_name(text(&rows[0], 1), text(&rows[0], 2));
        let constraints = rows.iter().flat_map(domain_checks).collect();
        tables.push(Table {
            name,
            columns: rows.iter().map(column).collect(),
            constraints,
            ..Table::default()
        });
    }
    for row in db.script(&format!("{TABLES}{CONSTRAINTS}"))? {
        if let Some(&place) = places.get(&row[0]) {
            constrain(&mut tables[place], &row);
        }
    }
    let is_empty =
        |table: &Table| format!("SELECT NOT EXISTS (SELECT FROM {});", qualified(&table.name));
    let answers = db.script(&tables.iter().map(is_empty).collect::<String>())?;
    tables
        .iter_mut()
        .zip(answers)
        .for_each(|(table, answer)| table.is_empty = text(&answer, 0) == "t");
    Ok(tables)
}

fn column(row: &Row) -> Column {
    let kind = types::kind(text(row, 9), text(row, 10).parse().unwrap_or(-1), list(row, 11));
    Column {
        name: plain_name(text(row, 3)),
        is_text: text(row, 4) == "t",
        is_generated: text(row, 5) == "t",
        is_nullable: text(row, 6) == "t",
        default: row[7].clone(),
        declared: text(row, 8).to_owned(),
        kind: if text(row, 12) == "t" { Type::Array(Box::new(kind)) } else { kind },
        sequence: row[13].clone(),
        references: None,
    }
}

/// With the column in place of `VALUE`.
fn domain_checks(row: &Row) -> Vec<Constraint> {
    let check = |(name, mut sql): (String, String)| {
        let values: Vec<_> = Lexer::Postgres
            .tokens(&sql)
            .filter(|token| token.is("VALUE"))
            .map(|token| token.span)
            .collect();
        values.into_iter().rev().for_each(|span| sql.replace_range(span, &quote(text(row, 3))));
        Constraint { name, kind: ConstraintKind::Check, sql }
    };
    list(row, 14).into_iter().map(check).collect()
}

fn constrain(table: &mut Table, row: &Row) {
    let names =
        |place| list::<String>(row, place).iter().map(|name| plain_name(name)).collect::<Vec<_>>();
    let kind = match text(row, 1) {
        "c" => ConstraintKind::Check,
        "u" => ConstraintKind::Unique,
        "t" => ConstraintKind::Trigger,
        "p" => {
            table.key = names(4);
            ConstraintKind::Other
        }
        "f" => {
            let key = ForeignKey {
                columns: names(4),
                parent: table_name(text(row, 5), text(row, 6)),
                parent_columns: names(7),
            };
            for column in
                table.columns.iter_mut().filter(|column| key.columns.contains(&column.name))
            {
                column.references.get_or_insert_with(|| key.parent.clone());
            }
            if !table.foreign_keys.contains(&key) {
                table.foreign_keys.push(key);
            }
            ConstraintKind::Other
        }
        _ => ConstraintKind::Other,
    };
    table.constraints.push(Constraint {
        name: text(row, 2).to_owned(),
        kind,
        sql: text(row, 3).to_owned(),
    });
}

fn text(row: &Row, place: usize) -> &str {
    row[place].as_deref().unwrap_or_default()
}

fn list<T: DeserializeOwned>(row: &Row, place: usize) -> Vec<T> {
    serde_json::from_str(text(row, place)).unwrap_or_default()
}
