//! The exact difference between two databases, in bounded memory.

mod cursor;
mod listing;
mod rows;
mod schema;
mod spill;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeSet;
use std::path::Path;

use blastradius_base::error::{At, Error, Result};
use blastradius_record::Diff;
use blastradius_sandbox::Scratch;
use rusqlite::Connection;

use self::listing::Shown;
use self::schema::Schema;
use super::snapshot;

/// Compares two SQLite files, with what their WAL holds. Both are only read, to make copies.
///
/// Where the start of a long value would hide its change, the cell shows the part that changed,
/// after a `…`.
pub fn diff(before: &Path, after: &Path) -> Result<Diff> {
    let scratch = Scratch::shared().and_then(|scratch| scratch.folder("diff"));
    let scratch = scratch.at("work in", &std::env::temp_dir())?;
    let [old, new] = ["before", "after"].map(|name| scratch.path().join(name));
    std::thread::scope(|scope| {
        let other = scope.spawn(|| snapshot::copy_in_use(after, &new));
        snapshot::copy_in_use(before, &old)?;
        other.join().expect("copying does not panic")
    })?;
    compare(&old, &new, Shown::Change).map_err(|cause| {
        if snapshot::is_our_fault(&cause) {
            let cause = std::io::Error::other(cause);
            return Error::Io { verb: "compare the copies in", path: std::env::temp_dir(), cause };
        }
        let path = if between(&old, &old).is_err() { before } else { after };
        Error::Database { path: path.to_owned(), cause }
    })
}

/// Compares two of our own copies.
pub(crate) fn between(before: &Path, after: &Path) -> rusqlite::Result<Diff> {
    compare(before, after, Shown::Start)
}

fn compare(before: &Path, after: &Path, shown: Shown) -> rusqlite::Result<Diff> {
    let (old_db, new_db) = (open(before)?, open(after)?);
    let (old, new) = (Schema::read(&old_db)?, Schema::read(&new_db)?);
    let mut diff = Diff { schema: old.changes_to(&new), ..Diff::default() };
    // A virtual table sorts before its shadow tables, whose names extend its own.
    let names: BTreeSet<&String> = old.tables.keys().chain(new.tables.keys()).collect();
    for name in names {
        let (was, is) = (old.tables.get(name), new.tables.get(name));
        // Shadow tables only matter when they hold a change that their owner does not show.
        let owner = is.or(was).and_then(|table| table.shadow_of.as_ref());
        if owner.is_some_and(|owner| diff.tables.iter().any(|table| table.name == *owner)) {
            continue;
        }
        diff.tables.extend(rows::compare(name, (&old_db, was), (&new_db, is), shown)?);
    }
    Ok(diff)
}

/// Damage that reading every row does not show, such as an index pointed at the wrong page. What
/// was wrong already is left out.
pub(crate) fn new_corruption(before: &Path, after: &Path) -> rusqlite::Result<Option<String>> {
    let check = |path| -> rusqlite::Result<Vec<String>> {
        open(path)?.prepare("PRAGMA quick_check")?.query_map([], |row| row.get(0))?.collect()
    };
    // An application's function in a CHECK makes the check itself fail.
    let Ok(known) = check(before) else { return Ok(None) };
    Ok(check(after)?.into_iter().find(|fault| fault != "ok" && !known.contains(fault)))
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let db = snapshot::open(path)?;
    // An application's own collation only affects the order in which rows are read.
    db.collation_needed(|db, name| db.create_collation(name, |a: &str, b: &str| a.cmp(b)))?;
    Ok(db)
}
