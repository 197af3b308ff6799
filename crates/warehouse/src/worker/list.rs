//! Listing tables, with the row counts that can be had quickly.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use blastradius_server_kit::sqlite::collations;
use blastradius_sql::{Dialect, quote};
use rusqlite::{Connection, ErrorCode};

use super::call::Call;
use super::entries::entries;
use super::failure::{Failure, message};
use super::guard::Guarded;
use super::schema::{self, Kind, text};
use super::watchdog::Watchdog;
use crate::Rows;
use crate::listing::{Entry, Listing};
use crate::page::clip;

pub(super) fn list(
    call: &Call<'_>,
    search: Option<&str>,
    watchdog: &Watchdog,
) -> Result<Rows, Failure> {
    let db = call.db;
    let mut all = entries(call, search.is_some() || call.names.describe.is_none())?;
    // A comment can quote what a policy hides.
    if search.is_some() && call.shield.is_none() {
        let definitions = definitions(db)?;
        for entry in &mut all {
            entry.comment = definitions.get(&entry.name).and_then(|sql| comments(sql));
        }
    }
    let listing = Listing::new(all, search, call.names, call.limits.max_chars);
    let is_table = |entry: &Entry| entry.kind == Kind::Table.name();
    let tables: Vec<_> = listing.entries.iter().map(|e| (e.name.clone(), is_table(e))).collect();
    let listing = Arc::new(Mutex::new(listing));
    let so_far = Arc::clone(&listing);
    watchdog.settle_for(move || so_far.lock().unwrap_or_else(PoisonError::into_inner).reply());
    let listing = || listing.lock().unwrap_or_else(PoisonError::into_inner);
    let record = |index: usize, count: rusqlite::Result<i64>| {
        let entry = &mut listing().entries[index];
        match count {
            Ok(rows) => (entry.rows, entry.rows_at_most) = (rows.try_into().ok(), None),
            Err(error) => entry.error = Some(clip(&message(&error), 200)),
        }
    };

    // Everything small comes first, so that no huge table or endless view costs it its count.
    let mut slow = Vec::new();
    for (index, (name, is_table)) in tables.iter().enumerate() {
        match quick_count(db, name) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) => {
                let bound = is_table.then(|| rowid_span(db, name)).flatten();
                listing().entries[index].rows_at_most = bound.and_then(|rows| rows.try_into().ok());
                slow.push((!is_table, bound.unwrap_or(i64::MAX), index));
            }
            count => record(index, count),
        }
    }
    slow.sort_unstable();
    for (.., index) in slow {
        let sql = format!("SELECT count(*) FROM {}", quote(&tables[index].0));
        let mut quick = None;
        if let Some(shield) = call.shield {
            shield.totals(&sql, |row| {
                quick = row[0].as_i64().ok();
                Some(false)
            });
        }
        let usual = || collations::exact(|| db.query_row(&sql, [], |row| row.get(0)));
        record(index, quick.map_or_else(usual, Ok));
    }
    Ok(listing().reply())
}

fn definitions(db: &Connection) -> rusqlite::Result<HashMap<String, String>> {
    let sql = "SELECT name, sql FROM sqlite_schema WHERE type IN ('table', 'view')";
    let field = |row: &rusqlite::Row<'_>, name| text(row, name).map(Option::unwrap_or_default);
    db.prepare(sql)?.query_map([], |row| Ok((field(row, "name")?, field(row, "sql")?)))?.collect()
}

/// The words between the tokens of a definition, which are all the comments that SQLite has.
fn comments(sql: &str) -> Option<String> {
    let (mut words, mut end) = (Vec::new(), 0);
    for token in Dialect::Sqlite.tokens(sql) {
        words.extend(sql[end..token.span.start].split_whitespace());
        end = token.span.end;
    }
    words.retain(|word| !["--", "/*", "*/"].contains(word));
    (!words.is_empty()).then(|| words.join(" "))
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
