//! Joining on a column that has no index.
//!
//! SQLite would build a temporary index, but not on a virtual table, so every row of one side would
//! scan all of the other. After a few such scans, this builds a sorted list of hashes instead.

use std::hash::{DefaultHasher, Hasher};

use rusqlite::Result;
use rusqlite::types::ValueRef;

use super::private::Prepared;

/// Building costs about as much as this many scans.
const PATIENCE: u32 = 4;

pub(super) enum Lookup {
    Waiting {
        scans: u32,
    },
    /// The hash and the rowid of each permitted row.
    Built(Vec<(u64, i64)>),
    TooLarge,
}

impl Default for Lookup {
    fn default() -> Self {
        Self::Waiting { scans: 0 }
    }
}

impl Lookup {
    /// The rowids, in order, of all the rows whose column may equal `value`. With `None`, scan.
    pub(super) fn find(
        &mut self,
        value: ValueRef<'_>,
        build: impl FnOnce() -> Result<Self>,
    ) -> Result<Option<Vec<i64>>> {
        if let Self::Waiting { scans } = self {
            *scans += 1;
            if *scans > PATIENCE {
                *self = build()?;
            }
        }
        let Self::Built(rows) = self else { return Ok(None) };
        if value == ValueRef::Null {
            return Ok(Some(Vec::new()));
        }
        // SQLite may convert a fraction to or from text a little differently.
        if number(value).is_some_and(|number| number.fract() != 0.0 || number.abs() > 1e15)
            && !matches!(value, ValueRef::Integer(_))
        {
            return Ok(None);
        }
        let wanted = hash(value);
        let from_first = &rows[rows.partition_point(|row| row.0 < wanted)..];
        Ok(Some(from_first.iter().take_while(|row| row.0 == wanted).map(|row| row.1).collect()))
    }

    /// `statement` gives the rowid and the column of each permitted row.
    pub(super) fn build(mut statement: Prepared, room: usize) -> Result<Self> {
        let mut rows = Vec::new();
        while statement.step()? {
            if rows.len() == room {
                return Ok(Self::TooLarge);
            }
            rows.push((hash(statement.value(1)?), statement.integer(0)));
        }
        rows.sort_unstable();
        Ok(Self::Built(rows))
    }
}

/// The same for any two values that SQLite could call equal, under any affinity and any of its
/// collations.
fn hash(value: ValueRef<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    match (number(value), value) {
        // Adding zero turns -0.0 into 0.0.
        (Some(number), _) => hasher.write_u64((number.round() + 0.0).to_bits()),
        (_, ValueRef::Text(text)) => hasher.write(&significant(text).to_ascii_lowercase()),
        (_, ValueRef::Blob(bytes)) => hasher.write(bytes),
        _ => {}
    }
    hasher.finish()
}

fn number(value: ValueRef<'_>) -> Option<f64> {
    match value {
        ValueRef::Integer(integer) => Some(integer as f64),
        ValueRef::Real(real) => Some(real),
        ValueRef::Text(text) => str::from_utf8(significant(text)).ok()?.trim().parse().ok(),
        _ => None,
    }
}

/// NOCASE stops at a NUL, and RTRIM leaves out the last spaces.
fn significant(text: &[u8]) -> &[u8] {
    text.split(|byte| *byte == 0).next().unwrap_or_default().trim_ascii_end()
}
