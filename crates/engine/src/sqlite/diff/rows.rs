//! The rows of one table that differ.
//!
//! Both sides are scanned in storage order, and rows that are equal and side by side cancel out.
//! Where that order is the key's, what is left is the answer. Otherwise it is spilled to a
//! temporary database and matched there, so time follows the rows and memory follows neither.

use blastradius_record::TableDiff;
use rusqlite::{Connection, Result};

use super::cursor::{Cursor, Scan, merge};
use super::listing::{Listing, Shown};
use super::schema::Table;
use super::spill;
use crate::catalog::pair_columns;

type Side<'a> = (&'a Connection, Option<&'a Table>);

pub(super) fn compare(
    name: &str,
    old: Side<'_>,
    new: Side<'_>,
    shown: Shown,
) -> Result<Option<TableDiff>> {
    let columns = align(old.1, new.1);
    let tables = || old.1.into_iter().chain(new.1);
    // Rows of a virtual table are known by their rowid, which is not among its columns.
    let show_rowid = tables().all(|table| table.is_virtual && table.rowid.is_some());
    let keys = [key(old.1, &columns, 0), key(new.1, &columns, 1)];
    let key = match keys {
        _ if show_rowid => vec![0],
        [Some(old), Some(new)] if old != new => Vec::new(),
        [old, new] => old.or(new).unwrap_or_default(),
    };
    let in_key_order = show_rowid || !key.is_empty() && tables().all(|table| table.key_is_rowid);
    let names = columns.iter().filter_map(|[old, new]| new.or(*old));
    let names = show_rowid.then_some("rowid").into_iter().chain(names).map(str::to_owned);
    let diff = TableDiff { name: name.into(), columns: names.collect(), key, ..<_>::default() };
    let mut listing = Listing { diff, shown };

    let side = |side: usize| columns.iter().map(move |pair| pair[side]);
    let mut old_scan = Scan::new(old.0, name, old.1, side(0), show_rowid)?;
    let mut new_scan = Scan::new(new.0, name, new.1, side(1), show_rowid)?;
    let cursors = [old_scan.start()?, new_scan.start()?];
    if in_key_order || old.1.is_none() || new.1.is_none() {
        merge(cursors, |before, after| {
            listing.add(before.map(Cursor::cells), after.map(Cursor::cells));
            Ok(())
        })?;
    } else {
        spill::match_rows(cursors, &mut listing)?;
    }
    Ok((!listing.diff.rows.is_empty()).then_some(listing.diff))
}

/// Each column's old and new name.
fn align<'a>(old: Option<&'a Table>, new: Option<&'a Table>) -> Vec<[Option<&'a str>; 2]> {
    let [old, new] = [old, new].map(|table| table.map_or(&[][..], |table| &table.columns));
    let pairs = pair_columns(old, new).into_iter();
    pairs.map(|(was, is)| [was.map(|place| &*old[place]), is.map(|place| &*new[place])]).collect()
}

fn key(table: Option<&Table>, columns: &[[Option<&str>; 2]], side: usize) -> Option<Vec<usize>> {
    let place = |name: &String| columns.iter().position(|pair| pair[side] == Some(name));
    Some(table?.key.iter().filter_map(place).collect())
}
