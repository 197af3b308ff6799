//! Describing one table or view.

use std::time::Instant;

use blastradius_sql::quote;
use serde_json::{Map, Value, json};

use super::table::Table;
use crate::database::{Call, Database};
use crate::failure::{CallError, Failure, clip};
use crate::select::row_security_note;
use crate::statement::array;
use crate::transaction::{Terms, Transaction};
use crate::views::View;
use crate::wire::Event;

#[derive(Debug)]
pub struct Description {
    /// An object, with a `note` if there are no samples.
    pub structure: Value,
    /// Each row is JSON text, since parsing it would change `1.50`.
    pub samples: Option<Vec<String>>,
}

impl Database {
    /// Sample values are cut at `sample_bytes`.
    pub fn describe(
        &self,
        name: &str,
        sample_bytes: usize,
        call: Call<'_>,
    ) -> Result<Description, CallError> {
        self.try_describe(name, sample_bytes, call).map_err(|f| self.explain(f, call.cancel))
    }

    fn try_describe(
        &self,
        name: &str,
        sample_bytes: usize,
        call: Call<'_>,
    ) -> Result<Description, Failure> {
        let terms = Terms::reading(self.pool.settings.deadline, call.cancel);
        let checked = self.checked(terms)?;
        let settings = checked.settings(Some(call))?;
        let mut transaction = Transaction::begin(&self.pool, terms)?;
        let tables = Table::all(&mut transaction, &checked, false, true)?;
        let find = |same: fn(&str, &str) -> bool| {
            tables.iter().find(|table| {
                let full_name = format!("{}.{}", table.namespace, table.bare_name);
                [&table.name, &full_name, &table.sql_name].iter().any(|own| same(own, name))
            })
        };
        let table = find(str::eq)
            .or_else(|| find(str::eq_ignore_ascii_case))
            .ok_or_else(|| Failure::NoSuchTable(name.to_owned()))?;
        let view =
            checked.views.as_ref().and_then(|v| v.for_reading(&table.namespace, &table.bare_name));
        let mut structure = structure(&mut transaction, table, view)?;
        if let (Some(views), Some(view)) = (&checked.views, view) {
            narrow(&mut structure, view, |other, column| {
                let of =
                    other.map_or(Some(table), |name| tables.iter().find(|t| *name == t.sql_name));
                let view = of.and_then(|of| views.for_reading(&of.namespace, &of.bare_name));
                view.is_some_and(|v| {
                    v.columns.iter().any(|(n, mask)| column == n && mask.is_none())
                })
            });
        }
        drop(transaction);

        let mut transaction =
            Transaction::begin(&self.pool, Terms { settings: &settings, ..terms })?;
        let time = self.pool.settings.time_for_extras().min(transaction.time_left() / 2);
        transaction.connection().set_deadline(Some(Instant::now() + time * 3 / 2));
        let sampled = transaction.apart(time, |transaction| {
            table.check(transaction, &checked)?;
            samples(transaction, table, &structure, sample_bytes)
        });
        let note = match &sampled {
            Ok(_) => table.has_row_security.then(|| row_security_note(&table.name)),
            Err(failure) if failure.is_too_slow() => {
                Some("Sample rows took too long, and are left out.".to_owned())
            }
            Err(other) => {
                Some(format!("Sample rows could not be read: {}", clip(&other.cause(), 200)))
            }
        };
        if let Some(note) = note {
            structure["note"] = note.into();
        }
        Ok(Description { structure, samples: sampled.ok() })
    }
}

fn structure(
    transaction: &mut Transaction<'_>,
    table: &Table,
    view: Option<&View>,
) -> Result<Value, Failure> {
    let mut reply = json!({ "table": table.name, "type": table.kind });
    if table.sql_name != table.name {
        reply["sql_name"] = table.sql_name.as_str().into();
    }
    if let Some(comment) = &table.comment {
        reply["comment"] = comment.as_str().into();
    }
    let shown = array(view.iter().flat_map(|view| &view.columns).map(|(name, _)| name));
    let parts: Vec<Map<String, Value>> =
        transaction.json(include_str!("../sql/describe.sql"), &[&table.oid.to_string(), &shown])?;
    for (key, value) in parts.into_iter().flatten() {
        reply[key] = value;
    }
    Ok(reply)
}

/// Leaves out what could quote a value or tell of something hidden. `is_whole` says whether a column
/// of another table, or of this one, is shown with no mask.
fn narrow(structure: &mut Value, view: &View, is_whole: impl Fn(Option<&Value>, &Value) -> bool) {
    let all_whole = |table: Option<&Value>, columns: &Value| {
        columns.as_array().is_some_and(|all| all.iter().all(|column| is_whole(table, column)))
    };
    for column in structure["columns"].as_array_mut().into_iter().flatten() {
        if view.columns.iter().any(|(name, mask)| column["name"] == *name && mask.is_some()) {
            *column =
                json!({ "name": column["name"], "type": "text", "nullable": column["nullable"] });
        }
    }
    if !all_whole(None, &structure["primary_key"]) {
        structure["primary_key"] = json!([]);
    }
    if let Some(indexes) = structure["indexes"].as_array_mut() {
        indexes.retain(|index| index["partial"] == false && all_whole(None, &index["columns"]));
    }
    let keys = structure["foreign_keys"].as_array().cloned().unwrap_or_default();
    let kept = keys.iter().filter(|key| {
        all_whole(None, &key["columns"]) && all_whole(Some(&key["table"]), &key["references"])
    });
    structure["foreign_keys"] = kept.cloned().collect();
    (structure["checks"], structure["definition"]) = (json!([]), Value::Null);
}

fn samples(
    transaction: &mut Transaction<'_>,
    table: &Table,
    structure: &Value,
    bytes: usize,
) -> Result<Vec<String>, Failure> {
    let columns = structure["columns"].as_array().into_iter().flatten();
    let columns: Vec<_> = columns.filter_map(|column| column["name"].as_str()).map(quote).collect();
    let db = transaction.connection();
    db.set_row_bytes(0);
    db.queue(&format!("SELECT {} FROM {} LIMIT 3", columns.join(", "), table.source), &[])?;
    db.send()?;
    let mut rows = Vec::new();
    loop {
        match db.next_event()? {
            Event::Row => rows.push(db.row().json(bytes)),
            Event::Ready => return Ok(rows),
            _ => {}
        }
    }
}
