//! Making a twin: a copy that differs only in secret values, and that the schema still accepts.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::ControlFlow;

use blastradius_base::error::{Error, Result};
use blastradius_engine::{Connection, Dialect, Table, Value};
use blastradius_policy::{Mask, Visibility};
use blastradius_probe::{Catalog, Secret, disguise};
use serde_json::Value as Json;

use super::catalog::json;
use super::rules::Rules;
use crate::state::StartingState;

/// Rows are changed in batches, and one by one only where a constraint refuses the batch.
const BATCH_ROWS: usize = 100;
/// For what no policy hides, a twin need only show that a reply depends on it. The first rows do.
const ROWS_WITHOUT_POLICY: usize = 1000;

pub(super) struct Twins<'a> {
    pub(super) original: &'a StartingState,
    pub(super) rules: &'a Rules,
    pub(super) catalog: &'a Catalog,
}

/// A row to change: the condition that finds it, and for each column the assignments to try.
struct Change {
    row: String,
    columns: Vec<Vec<String>>,
}

/// From a column's secret cells, and all its cells, to the values to try in place of each secret.
trait Rewrite: Fn(&[Json], &[Json]) -> Vec<Vec<Json>> {}

impl<F: Fn(&[Json], &[Json]) -> Vec<Vec<Json>>> Rewrite for F {}

impl Twins<'_> {
    pub(super) fn with_other_values(&self, secrets: &[Secret]) -> Result<StartingState> {
        self.rewritten(secrets, disguise)
    }

    /// Rewritten as a twin is, so that sizes and statistics move alike, but with the same values.
    pub(super) fn with_same_values(&self, secrets: &[Secret]) -> Result<StartingState> {
        let same = |cell: &Json| Vec::from_iter(Some(cell.clone()).filter(|cell| !cell.is_null()));
        self.rewritten(secrets, |cells, _| cells.iter().map(same).collect())
    }

    fn rewritten(&self, secrets: &[Secret], rewrite: impl Rewrite) -> Result<StartingState> {
        self.edit(|db| {
            for table in self.original.database.tables() {
                let own: Vec<_> = secrets.iter().filter(|s| s.table() == table.name).collect();
                if !own.is_empty() {
                    let changes = self.changes(db, table, &own, &rewrite)?;
                    apply(db, &self.dialect().quoted(&table.name), &changes)?;
                }
            }
            Ok(())
        })
    }

    pub(super) fn without_rows(&self, secrets: &[Secret]) -> Result<StartingState> {
        self.edit(|db| {
            for table in secrets.iter().map(Secret::table) {
                let Some(test) = self.rules.is_forbidden(table) else { continue };
                let table = self.dialect().quoted(table);
                execute(db, &format!("DELETE FROM {table} WHERE {test} = 1"))?;
            }
            Ok(())
        })
    }

    fn dialect(&self) -> &'static dyn Dialect {
        self.original.dialect
    }

    /// Triggers would change more than the secrets, such as a time or an audit table.
    fn edit(&self, edit: impl Fn(&dyn Connection) -> Result<()>) -> Result<StartingState> {
        self.original.derive(|draft| {
            draft.db.suspend_triggers().map_err(failed)?;
            execute(draft.db, "BEGIN")?;
            edit(draft.db)?;
            execute(draft.db, "COMMIT")?;
            draft.db.rebuild_text_indexes().map_err(failed)
        })
    }

    fn changes(
        &self,
        db: &dyn Connection,
        table: &Table,
        secrets: &[&Secret],
        rewrite: &impl Rewrite,
    ) -> Result<Vec<Change>> {
        let dialect = self.dialect();
        let name = dialect.quoted(&table.name);
        let mut key: Vec<String> = table.key.iter().map(|column| dialect.quoted(column)).collect();
        if key.is_empty() {
            key.push(dialect.row_id().to_owned());
        }
        let has_secret_rows = secrets.iter().any(|secret| matches!(secret, Secret::Rows(_)));
        let filter = self.rules.is_forbidden(&table.name).filter(|_| has_secret_rows);
        let forbidden = filter.as_deref().unwrap_or("0");
        let is_hidden = secrets.iter().any(|secret| self.catalog.secrets.contains(secret));
        let limit = if is_hidden { String::new() } else { format!("LIMIT {ROWS_WITHOUT_POLICY}") };
        let described = self.catalog.tables.iter().filter(|other| other.name == table.name);
        let free = described.flat_map(|table| &table.columns).filter(|c| !c.kept && !c.generated);

        let mut changes: BTreeMap<usize, Change> = BTreeMap::new();
        for column in free {
            let everywhere = secrets.iter().any(|secret| match secret {
                Secret::Column { column: name, .. } => *name == column.name,
                Secret::Table(_) => true,
                Secret::Rows(_) => false,
            });
            if !everywhere && filter.is_none() {
                continue;
            }
            let quoted = dialect.quoted(&column.name);
            let keys = key.join(", ");
            let mut rows: Vec<Vec<Value>> = Vec::new();
            let sql =
                format!("SELECT {quoted}, {forbidden}, {keys} FROM {name} ORDER BY {keys} {limit}");
            db.for_each_row(&sql, &mut |row| {
                rows.push(row.to_vec());
                ControlFlow::Continue(())
            })
            .map_err(failed)?;
            let is_forbidden = |row: &[Value]| row[1].as_bytes() == b"1";
            let secret = rows.iter().enumerate().filter(|(_, row)| everywhere || is_forbidden(row));
            let secret: Vec<_> = secret.collect();
            let cells: Vec<_> = secret.iter().map(|(_, row)| json(&row[0])).collect();
            let whole: Vec<_> = rows.iter().map(|row| json(&row[0])).collect();
            for ((place, row), others) in secret.into_iter().zip(rewrite(&cells, &whole)) {
                let mask = match self.rules.visibility(&table.name, &column.name) {
                    Visibility::Masked(mask) if !is_forbidden(row) => Some(mask),
                    _ => None,
                };
                let assign =
                    |other| format!("{quoted} = {}", dialect.stored(&like(&row[0], other, mask)));
                let equals =
                    key.iter().zip(&row[2..]).map(|(k, v)| format!("{k} = {}", dialect.stored(v)));
                let new = || Change {
                    row: equals.collect::<Vec<_>>().join(" AND "),
                    columns: Vec::new(),
                };
                if !others.is_empty() {
                    changes
                        .entry(place)
                        .or_insert_with(new)
                        .columns
                        .push(others.iter().map(assign).collect());
                }
            }
        }
        Ok(changes.into_values().collect())
    }
}

fn apply(db: &dyn Connection, table: &str, changes: &[Change]) -> Result<()> {
    let update =
        |change: &Change, set: &str| format!("UPDATE {table} SET {set} WHERE {}", change.row);
    let whole = |change: &Change| {
        let first: Vec<&str> = change.columns.iter().map(|tries| tries[0].as_str()).collect();
        update(change, &first.join(", "))
    };
    for batch in changes.chunks(BATCH_ROWS) {
        if all_or_none(db, batch.iter().map(whole))? {
            continue;
        }
        for change in batch {
            for tries in &change.columns {
                for set in tries {
                    if all_or_none(db, [update(change, set)])? {
                        break;
                    }
                }
            }
        }
    }
    Ok(())
}

fn all_or_none(db: &dyn Connection, statements: impl IntoIterator<Item = String>) -> Result<bool> {
    execute(db, "SAVEPOINT twin")?;
    let worked = statements.into_iter().all(|sql| db.execute(&sql).is_ok());
    if !worked {
        execute(db, "ROLLBACK TO twin")?;
    }
    execute(db, "RELEASE twin").map(|()| worked)
}

fn execute(db: &dyn Connection, sql: &str) -> Result<()> {
    db.execute(sql).map(drop).map_err(failed)
}

fn failed(cause: impl Display) -> Error {
    Error::Server(format!("cannot make a twin: {cause}"))
}

/// The new value with the old one's type, and with the end that a mask lets through left as it was.
fn like(old: &Value, new: &Json, mask: Option<Mask>) -> Value {
    let mut text = new.as_str().map_or_else(|| new.to_string(), str::to_owned);
    let shown = String::from_utf8_lossy(old.as_bytes());
    if let Some(mask) = mask.filter(|mask| mask.apply(&text) != mask.apply(&shown)) {
        let length = shown.chars().count();
        let is_kept = |at: usize| match mask {
            Mask::First(kept) => at < kept.into(),
            Mask::Last(kept) => at + usize::from(kept) >= length,
        };
        let pairs = shown.chars().zip(text.chars().chain(std::iter::repeat('7'))).enumerate();
        text = pairs.map(|(at, (old, new))| if is_kept(at) { old } else { new }).collect();
    }
    match old {
        Value::Number(_) if text.parse::<f64>().is_ok() => Value::Number(text),
        Value::Bytes(_) => hex::decode(&text).map_or(Value::Text(text), Value::Bytes),
        _ => Value::Text(text),
    }
}
