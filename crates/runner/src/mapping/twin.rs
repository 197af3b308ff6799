//! Making a twin: a copy that differs only in secret values, and that the schema still accepts.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use blastradius_base::error::{Error, Result};
use blastradius_engine::{Connection, Dialect, Table, Value};
use blastradius_policy::{Mask, Policy, Visibility};
use blastradius_probe::{Catalog, Secret, disguise};

use super::policy::is_forbidden;
use crate::state::StartingState;

/// Rows are changed in batches, and one by one only where a constraint refuses the batch.
const BATCH_ROWS: usize = 100;
/// With no secret to keep, a twin need only show that a reply depends on a table. Its first rows do.
const ROWS_WITHOUT_SECRETS: usize = 1000;

pub(super) struct Twins<'a> {
    pub(super) original: &'a StartingState,
    pub(super) policy: &'a Policy,
    pub(super) catalog: &'a Catalog,
}

/// A row to change: the condition that finds it, and for each column the assignments to try.
struct Change {
    row: String,
    columns: Vec<Vec<String>>,
}

impl Twins<'_> {
    pub(super) fn with_other_values(&self, secrets: &[Secret]) -> Result<StartingState> {
        self.edit(|db| {
            for table in self.original.database.tables() {
                let own: Vec<&Secret> =
                    secrets.iter().filter(|s| s.table() == table.name).collect();
                if !own.is_empty() {
                    apply(
                        db,
                        &self.dialect().quoted(&table.name),
                        &self.changes(db, table, &own)?,
                    )?;
                }
            }
            Ok(())
        })
    }

    pub(super) fn without_rows(&self, secrets: &[Secret]) -> Result<StartingState> {
        self.edit(|db| {
            for table in secrets.iter().map(Secret::table) {
                let Some(filter) = self.policy.row_filter(table) else { continue };
                let table = self.dialect().quoted(table);
                db.execute(&format!("DELETE FROM {table} WHERE {} = 1", is_forbidden(filter)))?;
            }
            Ok(())
        })
    }

    fn dialect(&self) -> &'static dyn Dialect {
        self.original.dialect
    }

    /// Triggers would change more than the secrets, such as a time or an audit table.
    fn edit(&self, edit: impl Fn(&dyn Connection) -> Result<(), String>) -> Result<StartingState> {
        self.original.derive(|draft| {
            let db = draft.db;
            let work = || {
                db.suspend_triggers()?;
                db.execute("BEGIN")?;
                edit(db)?;
                db.execute("COMMIT")?;
                db.rebuild_text_indexes()
            };
            work().map_err(|cause| Error::Server(format!("cannot make a twin: {cause}")))
        })
    }

    fn changes(
        &self,
        db: &dyn Connection,
        table: &Table,
        secrets: &[&Secret],
    ) -> Result<Vec<Change>, String> {
        let dialect = self.dialect();
        let name = dialect.quoted(&table.name);
        let mut key: Vec<String> = table.key.iter().map(|column| dialect.quoted(column)).collect();
        if key.is_empty() {
            key.push(dialect.row_id().to_owned());
        }
        let has_secret_rows = secrets.iter().any(|secret| matches!(secret, Secret::Rows(_)));
        let filter = self.policy.row_filter(&table.name).filter(|_| has_secret_rows);
        let forbidden = filter.map_or("0".to_owned(), is_forbidden);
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
            let sql = format!("SELECT {quoted}, {forbidden}, {keys} FROM {name} ORDER BY {keys}");
            db.for_each_row(&sql, &mut |row| {
                rows.push(row.to_vec());
                match self.catalog.secrets.is_empty() && rows.len() == ROWS_WITHOUT_SECRETS {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            })?;
            let is_forbidden = |row: &[Value]| row[1].as_bytes() == b"1";
            let secret = rows.iter().enumerate().filter(|(_, row)| everywhere || is_forbidden(row));
            let secret: Vec<_> = secret.collect();
            let cells: Vec<_> = secret.iter().map(|(_, row)| json(&row[0])).collect();
            let whole: Vec<_> = rows.iter().map(|row| json(&row[0])).collect();
            for ((place, row), others) in secret.into_iter().zip(disguise(&cells, &whole)) {
                let mask = match self.policy.visibility(&table.name, &column.name) {
                    Visibility::Masked(mask) if !is_forbidden(row) => Some(mask),
                    _ => None,
                };
                let assign =
                    |other| format!("{quoted} = {}", literal(dialect, &like(&row[0], other, mask)));
                let equals = key
                    .iter()
                    .zip(&row[2..])
                    .map(|(k, v)| format!("{k} = {}", literal(dialect, v)));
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

fn apply(db: &dyn Connection, table: &str, changes: &[Change]) -> Result<(), String> {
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

fn all_or_none(
    db: &dyn Connection,
    statements: impl IntoIterator<Item = String>,
) -> Result<bool, String> {
    db.execute("SAVEPOINT twin")?;
    let worked = statements.into_iter().all(|sql| db.execute(&sql).is_ok());
    if !worked {
        db.execute("ROLLBACK TO twin")?;
    }
    db.execute("RELEASE twin").map(|_| worked)
}

/// Bytes are disguised as their hexadecimal.
fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Number(number) => number.parse().unwrap_or_default(),
        Value::Text(text) => text.as_str().into(),
        Value::Bytes(bytes) => hex::encode(bytes).into(),
    }
}

/// The new value with the old one's type, and with the end that a mask lets through left as it was.
fn like(old: &Value, new: &serde_json::Value, mask: Option<Mask>) -> Value {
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

fn literal(dialect: &dyn Dialect, value: &Value) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Number(number) => number.clone(),
        Value::Text(text) => dialect.literal(text),
        Value::Bytes(bytes) => dialect.bytes_literal(bytes),
    }
}
