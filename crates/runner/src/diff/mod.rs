//! The exact difference between two databases, in bounded memory.

mod rows;
mod schema;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeSet;
use std::path::Path;

use blastradius_record::Diff;
use rusqlite::Connection;

use self::schema::Schema;
use crate::error::{At, Error, Result};
use crate::snapshot;

/// How many differing rows are listed for each table.
pub(crate) const LISTED_ROWS: usize = 100;

/// Compares two SQLite files, with what their WAL holds. Both are only read, to make copies.
pub fn diff(before: &Path, after: &Path) -> Result<Diff> {
    let scratch = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
    let [old, new] = ["before", "after"].map(|name| scratch.path().join(name));
    std::thread::scope(|scope| {
        let other = scope.spawn(|| snapshot::copy(after, &new));
        snapshot::copy(before, &old)?;
        other.join().expect("copying does not panic")
    })?;
    between(&old, &new).map_err(|cause| {
        let path = if between(&old, &old).is_err() { before } else { after };
        Error::Database { path: path.to_owned(), cause }
    })
}

/// Compares two of our own copies.
pub(crate) fn between(before: &Path, after: &Path) -> rusqlite::Result<Diff> {
    let (old_db, new_db) = (open(before)?, open(after)?);
    let (old, new) = (Schema::read(&old_db)?, Schema::read(&new_db)?);
    let mut diff = Diff { schema: old.changes_to(&new), ..Diff::default() };
    // A virtual table sorts before its shadow tables, whose names extend its own.
    let names: BTreeSet<&String> = old.tables.keys().chain(new.tables.keys()).collect();
    for name in names {
        let (was, is) = (old.tables.get(name), new.tables.get(name));
        // Shadow tables only matter when they hold a change that their owner does not show.
        let owner = is.or(was).and_then(|table| table.shadow_of.as_ref());
        if diff.tables.iter().any(|table| Some(&table.name) == owner) {
            continue;
        }
        diff.tables.extend(rows::compare(name, (&old_db, was), (&new_db, is))?);
    }
    Ok(diff)
}

/// Damage that reading every row does not show, such as an index pointed at the wrong page.
pub(crate) fn corruption(path: &Path) -> Option<String> {
    let check = |db: Connection| db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0));
    open(path).and_then(check).ok().filter(|verdict: &String| verdict != "ok")
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let db = snapshot::open(path)?;
    // An application's own collation only affects the order in which rows are read.
    db.collation_needed(|db, name| db.create_collation(name, |a: &str, b: &str| a.cmp(b)))?;
    Ok(db)
}
