//! Matching rows that are not stored in the order of their key, on disk.
//!
//! SQLite's sorter holds one record of each sorted run in memory, so it is given only short ones: a
//! wide row goes to a plain file, and its start and hash stand for it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result, Row, ffi, params};
use xxhash_rust::xxh3::xxh3_128;

use super::cursor::{Cursor, merge};
use super::listing::Listing;
use super::value;

/// The longest row or key that is sorted whole, in bytes.
const NARROW: usize = 1024;

/// Cancels equal rows wherever they are stored, and pairs the rest by key.
pub(super) fn match_rows(cursors: [Cursor<'_>; 2], listing: &mut Listing) -> Result<()> {
    // The empty name gives a temporary file, which SQLite creates only once its cache is full.
    let spill = Connection::open("")?;
    spill.execute_batch(
        "PRAGMA journal_mode = OFF; CREATE TABLE rows(key, row, copies, wide); BEGIN",
    )?;
    let mut wide = WideRows::default();
    let mut insert = spill.prepare("INSERT INTO rows VALUES (?, ?, ?, ?)")?;
    let mut row = Vec::new();
    merge(cursors, |before, after| {
        for (cursor, copies) in [(before, -1), (after, 1)] {
            let Some(cursor) = cursor else { continue };
            row.clear();
            cursor.cells().for_each(|cell| value::encode(cell, &mut row));
            let offset = (row.len() > NARROW).then(|| wide.keep(&row)).transpose();
            let offset = offset.map_err(disk_fault)?;
            let key = key_of(&row, &listing.diff.key);
            insert.execute(params![key.as_deref().map(short), short(&row), copies, offset])?;
        }
        Ok(())
    })?;

    let mut left = spill.prepare(
        "SELECT key, row, sum(copies) AS net, wide FROM rows GROUP BY key, row HAVING net <> 0
         ORDER BY key, row",
    )?;
    let mut left = left.query_map([], Unmatched::read)?.peekable();
    while let Some(this) = left.next().transpose()? {
        let same_key = |next: &Result<Unmatched>| {
            this.key.is_some() && next.as_ref().is_ok_and(|next| next.key == this.key)
        };
        let other = left.next_if(same_key).transpose()?;
        let net = this.net;
        let whole = |unmatched: Unmatched| match unmatched.wide {
            Some(offset) if !listing.is_full() => wide.fetch(offset).map_err(disk_fault),
            _ => Ok(unmatched.row),
        };
        let other = other.map(whole).transpose()?;
        let this = Some(whole(this)?);
        let (before, after) = if net < 0 { (this, other) } else { (other, this) };
        for _ in 0..net.unsigned_abs() {
            listing.add(before.as_deref().map(value::decode), after.as_deref().map(value::decode));
        }
    }
    Ok(())
}

/// A row of which one side has more copies than the other.
struct Unmatched {
    key: Option<Vec<u8>>,
    row: Vec<u8>,
    /// How many more the new side has.
    net: i64,
    /// Its place in [`WideRows`], if `row` only stands for it.
    wide: Option<i64>,
}

impl Unmatched {
    fn read(found: &Row<'_>) -> Result<Self> {
        let (key, row, net, wide) = found.try_into()?;
        Ok(Self { key, row, net, wide })
    }
}

/// A file with no name, made when first needed. Each row follows its length.
#[derive(Default)]
struct WideRows {
    file: Option<File>,
    end: u64,
}

impl WideRows {
    const HEADER: u64 = size_of::<usize>() as u64;

    fn keep(&mut self, row: &[u8]) -> io::Result<i64> {
        let mut file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let offset = self.end;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(&row.len().to_ne_bytes())?;
        file.write_all(row)?;
        self.end += Self::HEADER + row.len() as u64;
        Ok(offset.cast_signed())
    }

    fn fetch(&self, offset: i64) -> io::Result<Vec<u8>> {
        let mut file = self.file.as_ref().expect("an offset comes from `keep`");
        let mut length = [0; size_of::<usize>()];
        file.seek(SeekFrom::Start(offset.cast_unsigned()))?;
        file.read_exact(&mut length)?;
        let mut row = vec![0; usize::from_ne_bytes(length)];
        file.read_exact(&mut row)?;
        Ok(row)
    }
}

/// With the code that SQLite gives its own, so that it is not taken for damage to the database.
fn disk_fault(cause: io::Error) -> Error {
    let message = format!("cannot use a temporary file: {cause}");
    Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_IOERR), Some(message))
}

fn short(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.len() <= NARROW {
        return bytes.into();
    }
    [&bytes[..NARROW], &xxh3_128(bytes).to_be_bytes()].concat().into()
}

/// A key that holds a NULL identifies nothing: several rows may share it.
fn key_of(row: &[u8], key: &[usize]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for &column in key {
        let cell = value::decode(row).nth(column).filter(|cell| *cell != ValueRef::Null)?;
        value::encode(cell, &mut bytes);
    }
    (!key.is_empty()).then_some(bytes)
}
