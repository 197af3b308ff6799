//! The exact difference between two databases, in bounded memory.

mod cursor;
mod listing;
mod pages;
mod rows;
mod schema;
mod spill;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use blastradius_base::error::{Error, Result};
use blastradius_record::Diff;
use blastradius_sql::quote;
use rusqlite::Connection;

use self::listing::Shown;
use self::schema::Schema;
use super::snapshot;

/// Compares two SQLite files, with what their WAL holds. Both are only read, to make copies.
///
/// Where the start of a long value would hide its change, the cell shows the part that changed,
/// after a `…`.
pub fn diff(before: &Path, after: &Path) -> Result<Diff> {
    let scratch = crate::scratch::folder("diff")?;
    let [old, new] = ["before", "after"].map(|name| scratch.path().join(name));
    std::thread::scope(|scope| {
        let other = scope.spawn(|| snapshot::copy_in_use(after, &new));
        snapshot::copy_in_use(before, &old)?;
        other.join().expect("copying does not panic")
    })?;
    compare(&old, &new, Shown::Change, None).map_err(|cause| {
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
    compare(before, after, Shown::Start, None)
}

/// As [`between`], for two whose bytes differ, and perhaps only in those given. Damage that no row
/// shows, such as an index pointed at the wrong page, is looked for too.
pub(crate) fn examine(
    before: &Path,
    after: &Path,
    bytes: Option<&[Range<u64>]>,
) -> rusqlite::Result<Diff> {
    let (old, new) = (open(before)?, open(after)?);
    let written =
        bytes.and_then(|bytes| pages::tables_written([(&old, before), (&new, after)], bytes));
    let diff = compare(before, after, Shown::Start, written.as_ref())?;
    if !diff.is_empty() {
        return Ok(diff);
    }
    let checks: Vec<String> = match &written {
        Some(tables) => {
            tables.iter().map(|name| format!("PRAGMA quick_check({})", quote(name))).collect()
        }
        None => vec!["PRAGMA quick_check".to_owned()],
    };
    let faults = |db: &Connection| -> rusqlite::Result<Vec<String>> {
        let run = |sql: &String| db.prepare(sql)?.query_map([], |row| row.get(0))?.collect();
        Ok(checks.iter().map(run).collect::<rusqlite::Result<Vec<Vec<String>>>>()?.concat())
    };
    // An application's function in a CHECK makes the check itself fail.
    let Ok(known) = faults(&old) else { return Ok(diff) };
    let unreadable =
        faults(&new)?.into_iter().find(|fault| fault != "ok" && !known.contains(fault));
    Ok(Diff { unreadable, ..diff })
}

/// `written` has, in lower case, the only tables whose pages differ.
fn compare(
    before: &Path,
    after: &Path,
    shown: Shown,
    written: Option<&BTreeSet<String>>,
) -> rusqlite::Result<Diff> {
    let (old_db, new_db) = (open(before)?, open(after)?);
    let (old, new) = (Schema::read(&old_db)?, Schema::read(&new_db)?);
    let mut diff = Diff { schema: old.changes_to(&new), ..Diff::default() };
    let written = written.filter(|_| diff.schema.is_empty());
    // A virtual table sorts before its shadow tables, whose names extend its own.
    let names: BTreeSet<&String> = old.tables.keys().chain(new.tables.keys()).collect();
    for name in names {
        let (was, is) = (old.tables.get(name), new.tables.get(name));
        let (own, is_virtual) = (name.to_lowercase(), is.is_some_and(|table| table.is_virtual));
        let holds_it = |other: &String| *other == own || is_virtual && other.starts_with(&own);
        if written.is_some_and(|written| !written.iter().any(holds_it)) {
            continue;
        }
        // Shadow tables only matter when they hold a change that their owner does not show.
        let owner = is.or(was).and_then(|table| table.shadow_of.as_ref());
        if owner.is_some_and(|owner| diff.tables.iter().any(|table| table.name == *owner)) {
            continue;
        }
        diff.tables.extend(rows::compare(name, (&old_db, was), (&new_db, is), shown)?);
    }
    Ok(diff)
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let db = snapshot::open(path)?;
    // An application's own collation only affects the order in which rows are read.
    db.collation_needed(|db, name| db.create_collation(name, |a: &str, b: &str| a.cmp(b)))?;
    Ok(db)
}
