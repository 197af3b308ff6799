//! The rows of one table that differ.
//!
//! Both sides are scanned in storage order, and rows that are equal and side by side cancel out.
//! Where that order is the key's, what is left is the answer. Otherwise it is spilled to a
//! temporary database and matched there, so time follows the rows and memory follows neither.

use std::cmp::Ordering;

use blastradius_record::{RowChange, TableDiff};
use rusqlite::{Connection, Result, Rows, Statement, params};

use super::schema::Table;
use super::{LISTED_ROWS, value};
use crate::names::quoted;

type Side<'a> = (&'a Connection, Option<&'a Table>);

pub(super) fn compare(name: &str, old: Side<'_>, new: Side<'_>) -> Result<Option<TableDiff>> {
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
    let mut diff = TableDiff { name: name.into(), columns: names.collect(), key, ..<_>::default() };

    let mut old_scan = scan(name, old, columns.iter().map(|pair| pair[0]), show_rowid)?;
    let mut new_scan = scan(name, new, columns.iter().map(|pair| pair[1]), show_rowid)?;
    let width = diff.columns.len();
    let cursors = [Cursor::new(&mut old_scan, width)?, Cursor::new(&mut new_scan, width)?];
    if in_key_order || old.1.is_none() || new.1.is_none() {
        merge(cursors, |before, after| {
            count(&mut diff, before, after);
            Ok(())
        })?;
    } else {
        match_spilled(cursors, &mut diff)?;
    }
    Ok((!diff.rows.is_empty()).then_some(diff))
}

/// Pairs the columns by name, and by position for one that was renamed.
fn align<'a>(old: Option<&'a Table>, new: Option<&'a Table>) -> Vec<[Option<&'a str>; 2]> {
    let [old, new] = [old, new].map(|table| table.map_or(&[][..], |table| &table.columns));
    let partner = |(place, name): (usize, &'a String)| {
        let renamed = || new.get(place).filter(|other| !old.contains(other));
        [
            Some(name.as_str()),
            new.iter().find(|other| *other == name).or_else(renamed).map(|n| &**n),
        ]
    };
    let mut pairs: Vec<_> = old.iter().enumerate().map(partner).collect();
    for name in new {
        if !pairs.iter().any(|pair| pair[1] == Some(name)) {
            pairs.push([None, Some(name)]);
        }
    }
    pairs
}

fn key(table: Option<&Table>, columns: &[[Option<&str>; 2]], side: usize) -> Option<Vec<usize>> {
    let place = |name: &String| columns.iter().position(|pair| pair[side] == Some(name));
    Some(table?.key.iter().filter_map(place).collect())
}

/// Selects the columns, then whatever the table is stored by.
fn scan<'a, 'b>(
    name: &str,
    (db, table): Side<'a>,
    columns: impl Iterator<Item = Option<&'b str>>,
    show_rowid: bool,
) -> Result<Option<Statement<'a>>> {
    let Some(table) = table else { return Ok(None) };
    let rowid = table.rowid.map(str::to_owned);
    let mut list: Vec<String> = rowid.iter().filter(|_| show_rowid).cloned().collect();
    list.extend(columns.map(|column| column.map_or("NULL".to_owned(), quoted)));
    let order = rowid.as_ref().map_or(String::new(), |rowid| format!("ORDER BY {rowid}"));
    list.extend(rowid.map_or_else(|| table.key.iter().map(|k| quoted(k)).collect(), |id| vec![id]));
    let sql = format!("SELECT {} FROM {} NOT INDEXED {order}", list.join(","), quoted(name));
    db.prepare(&sql).map(Some)
}

struct Cursor<'a> {
    /// `None` once the last row has been passed.
    rows: Option<Rows<'a>>,
    width: usize,
    selected: usize,
    row: Vec<u8>,
    place: Vec<u8>,
}

impl<'a> Cursor<'a> {
    fn new(scan: &'a mut Option<Statement<'_>>, width: usize) -> Result<Self> {
        let selected = scan.as_ref().map_or(0, Statement::column_count);
        let rows = scan.as_mut().map(Statement::raw_query);
        let mut cursor = Self { rows, width, selected, row: Vec::new(), place: Vec::new() };
        cursor.advance()?;
        Ok(cursor)
    }

    fn advance(&mut self) -> Result<()> {
        let Some(row) = self.rows.as_mut().map(Rows::next).transpose()?.flatten() else {
            self.rows = None;
            return Ok(());
        };
        self.row.clear();
        self.place.clear();
        for column in 0..self.width {
            value::encode(row.get_ref(column)?, &mut self.row);
        }
        for column in self.width..self.selected {
            value::encode_for_order(row.get_ref(column)?, &mut self.place);
        }
        Ok(())
    }
}

/// Reports every row that has no equal at the same place on the other side.
fn merge(
    [mut old, mut new]: [Cursor<'_>; 2],
    mut differs: impl FnMut(Option<&[u8]>, Option<&[u8]>) -> Result<()>,
) -> Result<()> {
    loop {
        let order = match (&old.rows, &new.rows) {
            (None, None) => return Ok(()),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            _ => old.place.cmp(&new.place),
        };
        let before = order.is_le().then_some(old.row.as_slice());
        let after = order.is_ge().then_some(new.row.as_slice());
        if before != after {
            differs(before, after)?;
        }
        if order.is_le() {
            old.advance()?;
        }
        if order.is_ge() {
            new.advance()?;
        }
    }
}

/// Cancels equal rows wherever they are stored, and pairs the rest by key.
fn match_spilled(cursors: [Cursor<'_>; 2], diff: &mut TableDiff) -> Result<()> {
    // The empty name gives a temporary file, which SQLite creates only once its cache is full.
    let spill = Connection::open("")?;
    spill.execute_batch("PRAGMA journal_mode = OFF; CREATE TABLE rows(key, row, copies); BEGIN")?;
    let mut insert = spill.prepare("INSERT INTO rows VALUES (?, ?, ?)")?;
    merge(cursors, |before, after| {
        for (row, copies) in [(before, -1), (after, 1)] {
            if let Some(row) = row {
                insert.execute(params![key_of(row, &diff.key), row, copies])?;
            }
        }
        Ok(())
    })?;

    let mut left = spill.prepare(
        "SELECT key, row, sum(copies) AS net FROM rows GROUP BY key, row HAVING net <> 0
         ORDER BY key, row",
    )?;
    let mut left =
        left.query_map([], |row| <(Option<Vec<u8>>, Vec<u8>, i64)>::try_from(row))?.peekable();
    while let Some((key, row, net)) = left.next().transpose()? {
        let same_key =
            |next: &Result<(_, _, _)>| matches!(next, Ok((other @ Some(_), ..)) if *other == key);
        let other = left.next_if(same_key).transpose()?.map(|(_, row, _)| row);
        let (this, other) = (Some(row.as_slice()), other.as_deref());
        let (before, after) = if net < 0 { (this, other) } else { (other, this) };
        for _ in 0..net.unsigned_abs() {
            count(diff, before, after);
        }
    }
    Ok(())
}

/// A key that holds a NULL identifies nothing: several rows may share it.
fn key_of(row: &[u8], key: &[usize]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for &column in key {
        let cell = value::decode(row).nth(column)?;
        if cell == rusqlite::types::ValueRef::Null {
            return None;
        }
        value::encode(cell, &mut bytes);
    }
    (!key.is_empty()).then_some(bytes)
}

fn count(diff: &mut TableDiff, before: Option<&[u8]>, after: Option<&[u8]>) {
    match (before, after) {
        (None, _) => diff.added += 1,
        (_, None) => diff.removed += 1,
        _ => diff.changed += 1,
    }
    if diff.rows.len() < LISTED_ROWS {
        let cells = |row: &[u8]| value::decode(row).map(value::cell).collect();
        diff.rows.push(RowChange { before: before.map(cells), after: after.map(cells) });
    }
}
