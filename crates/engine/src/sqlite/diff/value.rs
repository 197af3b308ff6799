//! Rows as bytes: equal exactly when types and values are, and sorted much as SQLite sorts.

use blastradius_base::names;
use blastradius_record::{Cell, CellKind};
use rusqlite::types::ValueRef;

/// How much of a long value a listing shows, in bytes.
const SHOWN_TEXT: usize = 1000;
const SHOWN_BLOB: usize = 64;

/// How much of a long value is shown before its first change, and from there on, in bytes.
const BEFORE_CHANGE: usize = 24;
const FROM_CHANGE: usize = 96;

const SIGN: u64 = 1 << 63;

/// Unlike `==`, this tells 0.0 from -0.0.
pub(super) fn same(a: ValueRef<'_>, b: ValueRef<'_>) -> bool {
    match (a, b) {
        (ValueRef::Real(a), ValueRef::Real(b)) => a.to_bits() == b.to_bits(),
        _ => a == b,
    }
}

pub(super) fn encode(value: ValueRef<'_>, out: &mut Vec<u8>) {
    let (tag, number, bytes): (u8, u64, &[u8]) = match value {
        ValueRef::Null => (0, 0, &[]),
        ValueRef::Integer(number) => (1, number.cast_unsigned() ^ SIGN, &[]),
        ValueRef::Real(number) => (2, number.to_bits(), &[]),
        ValueRef::Text(bytes) => (3, bytes.len() as u64, bytes),
        ValueRef::Blob(bytes) => (4, bytes.len() as u64, bytes),
    };
    out.push(tag);
    out.extend_from_slice(&number.to_be_bytes());
    out.extend_from_slice(bytes);
}

pub(super) fn decode(mut row: &[u8]) -> impl Iterator<Item = ValueRef<'_>> {
    std::iter::from_fn(move || {
        let (&tag, rest) = row.split_first()?;
        let (number, rest) = rest.split_first_chunk()?;
        let number = u64::from_be_bytes(*number);
        let (bytes, rest) = rest.split_at(if tag >= 3 { number as usize } else { 0 });
        row = rest;
        Some(match tag {
            0 => ValueRef::Null,
            1 => ValueRef::Integer((number ^ SIGN).cast_signed()),
            2 => ValueRef::Real(f64::from_bits(number)),
            3 => ValueRef::Text(bytes),
            _ => ValueRef::Blob(bytes),
        })
    })
}

/// Orders the keys of a WITHOUT ROWID table as its usual collation does.
pub(super) fn encode_for_order(value: ValueRef<'_>, out: &mut Vec<u8>) {
    match value {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            out.push(3);
            out.extend_from_slice(bytes);
            out.push(0);
        }
        other => encode(other, out),
    }
}

pub(super) fn cell(value: ValueRef<'_>) -> Cell {
    let other = |kind, shown, bytes: &[u8], whole: bool| Cell::Other {
        kind,
        shown,
        bytes: bytes.len() as u64,
        hash: (!whole).then(|| names::hash(bytes)),
    };
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Integer(number),
        ValueRef::Real(number) if number.is_finite() => Cell::Real(number),
        ValueRef::Real(number) => other(CellKind::Real, number.to_string(), &[0; 8], true),
        ValueRef::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) if text.len() <= SHOWN_TEXT => Cell::Text(text.to_owned()),
            _ => {
                let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN_TEXT)]);
                other(CellKind::Text, shown.into(), bytes, false)
            }
        },
        ValueRef::Blob(bytes) => {
            let shown = hex::encode(&bytes[..bytes.len().min(SHOWN_BLOB)]);
            other(CellKind::Blob, shown, bytes, bytes.len() <= SHOWN_BLOB)
        }
    }
}

/// The cells of a column before and after, made to show a change that their starts would hide.
pub(super) fn contrast(old: ValueRef<'_>, new: ValueRef<'_>) -> (Cell, Cell) {
    let (kind, limit, a, b) = match (old, new) {
        (ValueRef::Text(a), ValueRef::Text(b)) if a != b => (CellKind::Text, SHOWN_TEXT, a, b),
        (ValueRef::Blob(a), ValueRef::Blob(b)) if a != b => (CellKind::Blob, SHOWN_BLOB, a, b),
        _ => return (cell(old), cell(new)),
    };
    let change = common_start(a, b);
    // Text that is cut within a character, or is not UTF-8, has different bytes that look the same.
    let start = |bytes| String::from_utf8_lossy(first(bytes, limit));
    if change < limit && (kind == CellKind::Blob || start(a) != start(b)) {
        return (cell(old), cell(new));
    }
    (excerpt(kind, a, change), excerpt(kind, b, change))
}

fn first(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[..bytes.len().min(count)]
}

fn common_start(a: &[u8], b: &[u8]) -> usize {
    const BLOCK: usize = 4096;
    let blocks = a.chunks_exact(BLOCK).zip(b.chunks_exact(BLOCK)).take_while(|(a, b)| a == b);
    let skipped = blocks.count() * BLOCK;
    skipped + a[skipped..].iter().zip(&b[skipped..]).take_while(|(a, b)| a == b).count()
}

fn excerpt(kind: CellKind, bytes: &[u8], change: usize) -> Cell {
    let from = change.saturating_sub(BEFORE_CHANGE);
    let to = bytes.len().min(change + FROM_CHANGE);
    let part = if kind == CellKind::Blob {
        hex::encode(&bytes[from..to])
    } else {
        // A character has at most three bytes after its first, and each starts with the bits 10.
        let inside =
            |at: usize| first(&bytes[at..], 3).iter().take_while(|byte| *byte >> 6 == 0b10).count();
        let from = if from == 0 { 0 } else { from + inside(from) };
        let chunks = bytes[from..to + inside(to)].utf8_chunks();
        chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
    };
    Cell::Other {
        kind,
        shown: if from == 0 { part } else { format!("…{part}") },
        bytes: bytes.len() as u64,
        hash: Some(names::hash(bytes)),
    }
}
