//! Fitting a result into a reply, and saying what did not fit.
//!
//! Rows come whole for as long as there is room. Values are cut only in a row that could not fit
//! even on its own.

use blastradius_server_kit::sqlite::{Cell, Reply};
use rusqlite::types::ValueRef;
use rusqlite::{Row, Statement};
use serde::Serialize;

use super::advice::Failure;
use crate::Limits;
use crate::wire::json;

/// Room kept for the reply's keys and the longest note.
const FRAME: usize = 450;

/// The most bytes kept of a cut text, and of a cut BLOB, where only the signature is of use.
const TEXT_START: usize = 2_000;
const BLOB_START: usize = 32;

/// A value, or the start of one.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Shown<'a> {
    Whole(Cell<'a>),
    Cut {
        truncated: bool,
        /// As `substr()` counts: characters of text, or else bytes.
        length: usize,
        start: Cell<'a>,
    },
}

impl<'a> Shown<'a> {
    /// Cuts `value` if it has more than `bytes` bytes.
    pub(super) fn within(value: ValueRef<'a>, bytes: usize) -> Self {
        let (length, start) = match value {
            ValueRef::Text(raw) if raw.len() > bytes => match str::from_utf8(raw) {
                Ok(text) => (text.chars().count(), text[..text.floor_char_boundary(bytes)].into()),
                Err(_) => (raw.len(), ValueRef::Text(&raw[..bytes])),
            },
            ValueRef::Blob(raw) if raw.len() > bytes => {
                (raw.len(), ValueRef::Blob(&raw[..bytes.min(BLOB_START)]))
            }
            _ => return Self::Whole(Cell(value)),
        };
        Self::Cut { truncated: true, length, start: Cell(start) }
    }
}

/// The length of `text` as JavaScript counts it, which is never less than its characters.
pub(super) fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

/// `text`, ending in an ellipsis if it had more than `bytes` bytes.
pub(super) fn clip(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    if end == text.len() { text.to_owned() } else { format!("{}…", &text[..end]) }
}

pub(super) fn collect(statement: &mut Statement<'_>, limits: &Limits) -> Result<Reply, Failure> {
    let mut rows = statement.raw_query();
    // Names are read after the first step, which prepares again if the schema has changed.
    let Some(first) = rows.next()? else {
        drop(rows);
        return Ok(Page::new(statement, limits)?.reply);
    };
    let mut page = Page::new(first.as_ref(), limits)?;
    if !page.add(first)? {
        return Err(Failure::TooWide);
    }
    let mut notes = Vec::new();
    while let Some(row) = rows.next()? {
        let shown = page.reply.row_count();
        let limit = if shown == limits.max_rows {
            format!("the limit is {shown} rows")
        } else if page.add(row)? {
            continue;
        } else {
            format!("the reply must stay under {} characters", limits.max_chars)
        };
        notes.push(format!(
            "More rows follow, but {limit}. Aggregate, filter, or page with ORDER BY, LIMIT and \
             OFFSET {shown}."
        ));
        break;
    }
    if page.cut {
        notes.push("Values marked truncated show only their start: read on with substr().".into());
    }
    page.reply.truncated = !notes.is_empty();
    page.reply.note = page.reply.truncated.then(|| notes.join(" "));
    Ok(page.reply)
}

struct Page {
    reply: Reply,
    /// Characters for rows in all, and still free.
    room: usize,
    free: usize,
    cut: bool,
    /// The row being written, kept to save an allocation for each.
    scratch: Vec<u8>,
}

impl Page {
    fn new(statement: &Statement<'_>, limits: &Limits) -> Result<Self, Failure> {
        let mut reply = Reply::default();
        let room = limits.max_chars - FRAME;
        reply.columns = statement.column_names().map(str::to_owned).collect();
        let mut header = width(&json(&reply.columns));
        // A column with no alias is named after its whole expression, long literals included.
        if header > room / 2 {
            reply.columns = reply.columns.iter().map(|name| clip(name, 100)).collect();
            header = width(&json(&reply.columns));
        }
        let room = room.checked_sub(header).ok_or(Failure::TooWide)?;
        Ok(Self { reply, room, free: room, cut: false, scratch: Vec::new() })
    }

    /// Adds the row, unless there is no room left for it.
    fn add(&mut self, row: &Row<'_>) -> Result<bool, Failure> {
        let mut values = Vec::with_capacity(self.reply.columns.len());
        for column in 0..self.reply.columns.len() {
            values.push(row.get_ref(column)?);
        }
        // Never write out a huge value just to measure it. A character has at most three bytes for
        // each unit of its width.
        let bytes: usize = values.iter().map(|v| v.as_bytes().map_or(0, <[u8]>::len)).sum();
        if bytes / 3 <= self.room {
            match self.push(&values, usize::MAX) {
                Ok(()) => return Ok(true),
                Err(needed) if needed <= self.room => return Ok(false),
                Err(_) => {}
            }
        }
        // Only the first row is worth having at any price.
        let shortest = if self.reply.row_count() == 0 { 1 } else { TEXT_START / 8 };
        let mut start = TEXT_START;
        while start >= shortest {
            if self.push(&values, start).is_ok() {
                self.cut = true;
                return Ok(true);
            }
            start /= 2;
        }
        Ok(false)
    }

    /// Adds a row with values of at most `bytes` bytes, or says how much room that would need.
    fn push(&mut self, values: &[ValueRef<'_>], bytes: usize) -> Result<(), usize> {
        use serde::Serializer;

        self.scratch.clear();
        serde_json::Serializer::new(&mut self.scratch)
            .collect_seq(values.iter().map(|value| Shown::within(*value, bytes)))
            .expect("values always serialise");
        let row = str::from_utf8(&self.scratch).expect("JSON is UTF-8");
        let needed = width(row) + 1;
        self.free = self.free.checked_sub(needed).ok_or(needed)?;
        self.reply.push_row(row);
        Ok(())
    }
}
