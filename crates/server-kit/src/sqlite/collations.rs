//! Collations that only the database's application has.
//!
//! Without one, SQLite will not even scan a table that is ordered by it. A stand-in lets it do
//! whatever needs no comparison. Guessing at the order would give wrong rows from an index, so a
//! statement in which the stand-in had to compare two different texts fails.

use std::cell::RefCell;
use std::cmp::Ordering;

use rusqlite::{Connection, ffi};

thread_local! {
    /// The name of the first stand-in that had to compare.
    static NEEDED: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub fn is_built_in(name: &str) -> bool {
    ["BINARY", "NOCASE", "RTRIM"].iter().any(|known| known.eq_ignore_ascii_case(name))
}

pub fn stand_in(db: &Connection) -> rusqlite::Result<()> {
    db.collation_needed(add)
}

/// rusqlite does not pass on a UTF-16 database's requests, so there `db` gets a stand-in for each
/// collation in the schema that `real` has read.
pub fn stand_in_for_utf16(db: &Connection, real: &Connection) -> rusqlite::Result<()> {
    if real.query_row("PRAGMA encoding", [], |row| row.get::<_, String>(0))? == "UTF-8" {
        return Ok(());
    }
    let mut list = real.prepare("PRAGMA collation_list")?;
    let names: Vec<String> = list.query_map([], |row| row.get("name"))?.flatten().collect();
    names.iter().filter(|name| !is_built_in(name)).try_for_each(|name| add(db, name))
}

fn add(db: &Connection, name: &str) -> rusqlite::Result<()> {
    let owned = name.to_owned();
    db.create_collation(name, move |a, b| {
        let order = a.cmp(b);
        if order != Ordering::Equal && !one_was_needed() {
            NEEDED.set(Some(owned.clone()));
        }
        order
    })
}

/// Whether the running statement is bound to fail.
pub fn one_was_needed() -> bool {
    NEEDED.with_borrow(Option::is_some)
}

pub fn forget() {
    NEEDED.take();
}

/// Runs `work`, and fails as SQLite would if it needed a missing collation.
pub fn exact<T, E: From<rusqlite::Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let result = work();
    let Some(name) = NEEDED.take() else { return result };
    let message = format!("no such collation sequence: {name}");
    Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_ERROR), Some(message)).into())
}
