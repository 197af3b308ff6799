//! Describing one table or view.

use std::time::Instant;

use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, clip};
use crate::list::{Table, width};
use crate::transaction::Transaction;
use crate::{Answer, Database, Event, quote};

/// The most bytes shown of a sample value.
const SAMPLE_BYTES: usize = 500;

impl Database {
    /// The reply of `describe_table`.
    pub fn describe(&self, name: &str, cancel: &CancellationToken) -> Result<Answer, String> {
        self.try_describe(name, cancel).map_err(|failure| self.explain(&failure, cancel))
    }

    fn try_describe(&self, name: &str, cancel: &CancellationToken) -> Result<Answer, Failure> {
        let mut transaction = self.begin(None, cancel)?;
        let tables = Table::all(&mut transaction, false, true)?;
        let find = |same: fn(&str, &str) -> bool| {
            let is_named =
                |t: &&Table| [&t.name, &t.full_name, &t.sql_name].iter().any(|n| same(n, name));
            tables.iter().find(is_named)
        };
        let table = find(str::eq)
            .or_else(|| find(str::eq_ignore_ascii_case))
            .ok_or_else(|| Failure::NoSuchTable(name.to_owned()))?;

        let mut reply = json!({ "table": table.name, "type": table.kind });
        if table.sql_name != table.name {
            reply["sql_name"] = table.sql_name.as_str().into();
        }
        if let Some(comment) = &table.comment {
            reply["comment"] = comment.as_str().into();
        }
        let structure: Vec<Map<String, Value>> =
            transaction.json(include_str!("sql/describe.sql"), &[&table.oid.to_string()])?;
        for (key, value) in structure.into_iter().flatten() {
            reply[key] = value;
        }

        let time = self.settings.time_for_extras().min(transaction.time_left() / 2);
        transaction.connection().set_deadline(Some(Instant::now() + time * 3 / 2));
        let sampled = transaction.apart(time, |transaction| samples(transaction, table, &reply));
        if let Err(failure) = &sampled {
            reply["note"] = match failure.is_too_slow() {
                true => "Sample rows took too long, and are left out.".into(),
                false => {
                    format!("Sample rows could not be read: {}", clip(&failure.cause(), 200)).into()
                }
            };
        }
        Ok(fit(reply, sampled.ok(), self.settings.max_chars))
    }
}

/// Each row stays JSON text, since parsing it would change `1.50`.
fn samples(
    transaction: &mut Transaction<'_>,
    table: &Table,
    structure: &Value,
) -> Result<Vec<String>, Failure> {
    table.check(transaction)?;
    let columns = structure["columns"].as_array().into_iter().flatten();
    let columns: Vec<_> = columns.filter_map(|column| column["name"].as_str()).map(quote).collect();
    let db = transaction.connection();
    db.set_row_bytes(0);
    db.queue(&format!("SELECT {} FROM {} LIMIT 3", columns.join(", "), table.sql_name), &[])?;
    db.send()?;
    let mut rows = Vec::new();
    loop {
        match db.next_event()? {
            Event::Row => rows.push(db.row().json(SAMPLE_BYTES)),
            Event::Ready => return Ok(rows),
            _ => {}
        }
    }
}

/// Leaves out the least useful parts until the reply is short enough.
fn fit(mut reply: Value, mut samples: Option<Vec<String>>, max_chars: usize) -> Answer {
    let text = |reply: &Value, samples: &Option<Vec<String>>| {
        let mut text = reply.to_string();
        if let Some(rows) = samples {
            text.insert_str(text.len() - 1, &format!(r#","sample_rows":[{}]"#, rows.join(",")));
        }
        text
    };
    let parts = [
        "definition",
        "sample_rows",
        "checks",
        "indexes",
        "foreign_keys",
        "comment",
        "columns",
        "primary_key",
    ];
    let mut shortened = Vec::new();
    for part in parts {
        while width(&text(&reply, &samples)) >= max_chars {
            match reply.get_mut(part) {
                Some(Value::Array(items)) if !items.is_empty() => {
                    items.truncate(items.len() * 9 / 10);
                }
                Some(text @ Value::String(_)) => *text = Value::Null,
                None if part == "sample_rows" && samples.as_mut().and_then(Vec::pop).is_some() => {}
                _ => break,
            }
            if shortened.last() != Some(&part) {
                shortened.push(part);
            }
            reply["truncated"] = true.into();
            reply["note"] = format!(
                "To stay under {max_chars} characters, these are incomplete: {}. Query \
                 information_schema for the rest.",
                shortened.join(", ")
            )
            .into();
        }
    }
    Answer { json: text(&reply, &samples), rows: samples.map_or(0, |rows| rows.len()) }
}
