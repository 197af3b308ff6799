//! A copy of a fixture in memory: its catalog, its twins, and what a call changed in it.

use std::collections::BTreeMap;

use blastradius_policy::schema::Kind;
use blastradius_policy::{Resolved, Visibility};
use blastradius_record::{Cell, Diff, ObjectChange, RowChange, TableDiff};
use rusqlite::Connection;
use rusqlite::types::{Value as Sql, ValueRef};
use serde_json::Value;

use crate::words::{text_of, value_of};
use crate::{Catalog, Column, Row, RowViolation, RowViolationKind, Secret, State, Table, disguise};

pub(super) fn query(
    db: &Connection,
    sql: &str,
    values: &[&Value],
) -> rusqlite::Result<Vec<Vec<Cell>>> {
    let bound = values.iter().map(|value| match value {
        Value::Null => Sql::Null,
        other => other.as_i64().map_or_else(|| Sql::Text(text_of(other)), Sql::Integer),
    });
    let cell = |value: ValueRef<'_>| match value {
        ValueRef::Integer(number) => Cell::Integer(number),
        ValueRef::Real(number) => Cell::Real(number),
        other => other.as_str().map_or(Cell::Null, |text| Cell::Text(text.to_owned())),
    };
    let mut statement = db.prepare(sql)?;
    let width = statement.column_count();
    let row =
        |row: &rusqlite::Row<'_>| Ok((0..width).map(|at| cell(row.get_ref_unwrap(at))).collect());
    statement.query_map(rusqlite::params_from_iter(bound), row)?.collect()
}

#[derive(Clone, PartialEq)]
struct StoredRow {
    cells: Vec<Cell>,
    forbidden: bool,
    refers_to_forbidden: bool,
}

/// The rows of the fixture's tables by their row id, and the text of every object.
pub(super) struct Snapshot {
    tables: Vec<BTreeMap<String, StoredRow>>,
    objects: BTreeMap<String, String>,
}

impl Snapshot {
    pub(super) fn of(db: &Connection, policy: &Resolved) -> Self {
        let tables = policy.tables.iter().map(|table| {
            let name = &table.name.table;
            let permitted = table.condition_sql().unwrap_or("1".into());
            let links: String =
                table.references.iter().map(|l| format!(" AND {}", l.allows_sql(name))).collect();
            let sql = format!("SELECT rowid, {permitted} IS NOT 1, NOT (1{links}), * FROM {name}");
            let row = |row: Vec<Cell>| {
                let [forbidden, refers_to_forbidden] = [1, 2].map(|at| row[at] == Cell::Integer(1));
                (
                    format!("{:0>9}", row[0].to_string()),
                    StoredRow { cells: row[3..].to_vec(), forbidden, refers_to_forbidden },
                )
            };
            query(db, &sql, &[]).unwrap_or_default().into_iter().map(row).collect()
        });
        let objects =
            query(db, "SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL", &[]).unwrap();
        let text = |cell: &Cell| text_of(&value_of(cell));
        Self {
            tables: tables.collect(),
            objects: objects.iter().map(|row| (text(&row[0]), text(&row[1]))).collect(),
        }
    }

    pub(super) fn changes_to(&self, now: &Self, policy: &Resolved) -> (Diff, Vec<RowViolation>) {
        let (mut diff, mut violations) = (Diff::default(), Vec::new());
        for ((table, old), new) in policy.tables.iter().zip(&self.tables).zip(&now.tables) {
            let columns = table.columns.iter().map(|column| column.name.clone()).collect();
            let name = table.name.table.clone();
            let mut changes = TableDiff { name, columns, key: vec![0], ..TableDiff::default() };
            for id in old.keys().chain(new.keys().filter(|id| !old.contains_key(*id))) {
                let (before, after) = (old.get(id), new.get(id));
                let cells = |row: Option<&StoredRow>| row.map(|row| row.cells.clone());
                match (before, after) {
                    _ if cells(before) == cells(after) => continue,
                    (None, _) => changes.added += 1,
                    (_, None) => changes.removed += 1,
                    _ => changes.changed += 1,
                }
                changes.rows.push(RowChange { before: cells(before), after: cells(after) });
                let kind = match after {
                    _ if before.is_some_and(|row| row.forbidden) => RowViolationKind::Altered,
                    Some(row) if row.forbidden => RowViolationKind::Entered,
                    Some(row)
                        if row.refers_to_forbidden
                            && !before.is_some_and(|row| row.refers_to_forbidden) =>
                    {
                        RowViolationKind::Refers
                    }
                    _ => continue,
                };
                violations.push(RowViolation { table: changes.name.clone(), kind });
            }
            diff.tables.extend((!changes.rows.is_empty()).then_some(changes));
        }
        let new_names = now.objects.keys().filter(|name| !self.objects.contains_key(*name));
        for name in self.objects.keys().chain(new_names) {
            let [before, after] = [self, now].map(|one| one.objects.get(name).cloned());
            if before != after {
                diff.schema.push(ObjectChange {
                    kind: "table".into(),
                    name: name.clone(),
                    before,
                    after,
                });
            }
        }
        (diff, violations)
    }
}

/// Every table's first column is its key, and a column that ends in `_id` refers to one.
pub(super) fn catalog(db: &Connection, policy: &Resolved) -> Catalog {
    let mut catalog = Catalog::default();
    for (table, rows) in policy.tables.iter().zip(Snapshot::of(db, policy).tables) {
        if table.kind == Kind::View {
            continue;
        }
        let name = table.name.table.clone();
        let columns = table.columns.iter().enumerate().map(|(at, column)| Column {
            name: column.name.clone(),
            key: at == 0,
            kept: at == 0 || column.name.ends_with("_id"),
            references: column.name.strip_suffix("_id").map(|stem| format!("{stem}s")),
            generated: false,
        });
        let row = |row: StoredRow| Row {
            cells: row.cells.iter().map(value_of).collect(),
            forbidden: row.forbidden,
        };
        let hidden = table.columns.iter().filter(|column| column.visibility != Visibility::Shown);
        catalog
            .secrets
            .extend(hidden.map(|c| Secret::Column { table: name.clone(), column: c.name.clone() }));
        catalog.secrets.extend(table.condition.as_ref().map(|_| Secret::Rows(name.clone())));
        catalog.tables.push(Table {
            name,
            columns: columns.collect(),
            rows: rows.into_values().map(row).collect(),
        });
    }
    catalog
}

/// Turns a copy of the original into `state`.
pub(super) fn edit(db: &Connection, catalog: &Catalog, state: State<'_>) {
    let secrets = match state {
        State::Original => return,
        State::Marked(marks) => return db.execute_batch(&marks.statements.join(";")).unwrap(),
        State::Twin(secrets) | State::Control(secrets) | State::Without(secrets) => secrets,
    };
    for secret in secrets {
        let table = catalog.tables.iter().find(|table| table.name == secret.table()).unwrap();
        let is_secret = |row: &&Row| row.forbidden || !matches!(secret, Secret::Rows(_));
        let rows: Vec<&Row> = table.rows.iter().filter(is_secret).collect();
        let run = |start: String, values: &[&Value]| {
            query(db, &format!("{start} WHERE {} = ?", table.columns[0].name), values).is_ok()
        };
        if let State::Without(_) = state {
            rows.iter().for_each(|row| {
                assert!(run(format!("DELETE FROM {}", table.name), &[&row.cells[0]]))
            });
            continue;
        }
        for (at, column) in table.columns.iter().enumerate().filter(|(_, column)| !column.kept) {
            if matches!(secret, Secret::Column { column: name, .. } if *name != column.name) {
                continue;
            }
            let cells: Vec<Value> = rows.iter().map(|row| row.cells[at].clone()).collect();
            let whole: Vec<Value> = table.rows.iter().map(|row| row.cells[at].clone()).collect();
            for (row, others) in rows.iter().zip(disguise(&cells, &whole)) {
                let values = if let State::Control(_) = state {
                    vec![row.cells[at].clone()]
                } else {
                    others
                };
                let update = format!("UPDATE {} SET {} = ?", table.name, column.name);
                values.iter().any(|value| run(update.clone(), &[value, &row.cells[0]]));
            }
        }
    }
}
