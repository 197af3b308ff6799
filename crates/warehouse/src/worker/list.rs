//! Listing tables, with the row counts that can be had quickly.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, ErrorCode};
use serde::Serialize;

use super::advice::Failure;
use super::guard::Guarded;
use super::schema::{self, Kind, quote};
use super::watchdog::Watchdog;
use super::{Call, collations};
use crate::Rows;
use crate::page::{clip, width};
use crate::wire::json;

/// Room kept for the reply's keys and the longest note.
const FRAME: usize = 400;

#[derive(Serialize)]
struct Entry {
    name: String,
    #[serde(rename = "type")]
    kind: Kind,
    rows: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rows_at_most: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    columns: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

struct Listing {
    entries: Mutex<Vec<Entry>>,
    /// How many tables there are, those with no room in the reply included.
    total: usize,
    max_chars: usize,
}

pub(super) fn list(call: &Call<'_>, watchdog: &Watchdog) -> Result<Rows, Failure> {
    let db = call.db;
    let catalogue = call.catalogue()?;
    let mut tables = schema::tables(catalogue)?;
    tables.retain(|table| table.kind != Kind::Internal);
    let entries = tables.iter().map(|table| Entry {
        name: table.name.clone(),
        kind: table.kind,
        rows: None,
        rows_at_most: None,
        columns: call.names.describe.is_none().then(|| {
            // If this fails so does the count, which reports it.
            let columns = schema::columns(catalogue, &table.name).unwrap_or_default().into_iter();
            columns.map(|c| format!("{} {}", c.name, c.declared_type).trim_end().into()).collect()
        }),
        error: None,
    });
    let entries = Mutex::new(entries.collect());
    let (total, max_chars) = (tables.len(), call.limits.max_chars);
    let listing = Arc::new(Listing { entries, total, max_chars });
    // Only these are counted, so no other may take the room that a short count frees.
    tables.truncate(listing.text().rows);
    listing.entries().truncate(tables.len());
    let so_far = Arc::clone(&listing);
    watchdog.settle_for(move || so_far.text());

    // Everything small comes first, so that no huge table or endless view costs it its count.
    let mut slow = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        match quick_count(db, &table.name) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) => {
                let bound = (table.kind == Kind::Table).then(|| rowid_span(db, &table.name));
                listing.entries()[index].rows_at_most = bound.flatten();
                slow.push((table.kind != Kind::Table, bound.flatten().unwrap_or(i64::MAX), index));
            }
            count => listing.record(index, count),
        }
    }
    slow.sort_unstable();
    for (.., index) in slow {
        let sql = format!("SELECT count(*) FROM {}", quote(&tables[index].name));
        listing.record(index, collations::exact(|| db.query_row(&sql, [], |row| row.get(0))));
    }
    Ok(listing.text())
}

fn quick_count(db: &Guarded, table: &str) -> rusqlite::Result<i64> {
    // A bare count(*) is a single step, however long it takes.
    let mut count = db.prepare(&format!("SELECT count(*) FROM {} WHERE 1", quote(table)))?;
    collations::exact(|| db.briefly(|| count.query_row([], |row| row.get(0))))
}

/// The most rows that the table can have, from the two ends of its tree.
fn rowid_span(db: &Connection, table: &str) -> Option<i64> {
    let columns = schema::columns(db, table).ok()?;
    if columns.iter().any(|column| column.name.eq_ignore_ascii_case("_rowid_")) {
        return None;
    }
    let table = quote(table);
    let sql = format!(
        "SELECT (SELECT max(_rowid_) FROM {table}) - (SELECT min(_rowid_) FROM {table}) + 1"
    );
    db.query_row(&sql, [], |row| row.get(0)).ok()
}

impl Listing {
    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, index: usize, count: rusqlite::Result<i64>) {
        let entry = &mut self.entries()[index];
        match count {
            Ok(rows) => (entry.rows, entry.rows_at_most) = (Some(rows), None),
            Err(error) => entry.error = Some(clip(&super::advice::message(&error), 200)),
        }
    }

    fn text(&self) -> Rows {
        let entries = self.entries();
        let mut used = FRAME;
        let fits = |entry: &&Entry| {
            used += width(&json(entry)) + 1;
            used <= self.max_chars
        };
        let shown: Vec<_> = entries.iter().take_while(fits).collect();
        let truncated = shown.len() < self.total;

        let mut notes = Vec::new();
        if truncated {
            notes.push(format!(
                "Only {} of {} fit. Search the others with SELECT name FROM sqlite_schema WHERE \
                 type IN ('table', 'view') AND name LIKE '%word%'.",
                shown.len(),
                self.total
            ));
        }
        if shown.iter().any(|entry| entry.rows.is_none() && entry.error.is_none()) {
            notes.push("Where rows is null, counting took too long: use SELECT count(*).".into());
        }
        let mut reply = serde_json::json!({ "tables": shown, "truncated": truncated });
        if !notes.is_empty() {
            reply["note"] = notes.join(" ").into();
        }
        Rows { json: json(&reply), rows: shown.len() }
    }
}
