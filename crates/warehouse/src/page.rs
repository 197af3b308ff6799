//! Fitting a result into a reply, and saying what did not fit.
//!
//! Rows come whole for as long as there is room. Values are cut only in a row that could not fit
//! even on its own.

use blastradius_server_kit::sqlite::{Cell, Reply};
use rusqlite::types::ValueRef;
use serde::{Serialize, Serializer};

use crate::wire::json;
use crate::{Limits, Rows};

/// Room kept for the reply's keys and the longest note.
const FRAME: usize = 450;

/// The most bytes kept of a cut text, and of a cut BLOB, where only the signature is of use.
const TEXT_START: usize = 2_000;
const BLOB_START: usize = 32;

/// A value, or the start of one.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Shown<'a> {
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
    pub(crate) fn within(value: ValueRef<'a>, bytes: usize) -> Self {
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
pub(crate) fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

/// `text`, ending in an ellipsis if it had more than `bytes` bytes.
pub(crate) fn clip(text: &str, bytes: usize) -> String {
    let end = text.floor_char_boundary(bytes);
    if end == text.len() { text.to_owned() } else { format!("{}…", &text[..end]) }
}

/// The column names or the first row do not fit in a reply, however the values are cut.
#[derive(Debug)]
pub(crate) struct TooWide;

/// How much a reply may hold, and what its reader can do about it.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) max_rows: usize,
    max_chars: usize,
    /// Whether the reader wrote the SQL, and so can be told how to change it.
    own_sql: bool,
}

impl Bounds {
    /// For a client's SQL.
    pub(crate) fn of_select(limits: &Limits) -> Self {
        Self { max_rows: limits.max_rows, max_chars: limits.max_chars, own_sql: true }
    }

    /// For a server's own statement, whose cap replaces `--max-rows`.
    pub(crate) fn of_query(limits: &Limits, max_rows: Option<usize>) -> Self {
        let max_rows = max_rows.unwrap_or(limits.max_rows);
        Self { max_rows, max_chars: limits.max_chars, own_sql: false }
    }
}

pub(crate) struct Page {
    reply: Reply,
    bounds: Bounds,
    /// Characters for rows in all, and still free.
    room: usize,
    free: usize,
    cut: bool,
    /// The limit that kept a row out.
    full: Option<String>,
    /// What the reader should know, though nothing was left out.
    remark: Option<String>,
    /// The row being written, kept to save an allocation for each.
    scratch: Vec<u8>,
}

impl Page {
    pub(crate) fn new(columns: Vec<String>, bounds: Bounds) -> Result<Self, TooWide> {
        let mut reply = Reply::default();
        let room = bounds.max_chars - FRAME;
        reply.columns = columns;
        let mut header = width(&json(&reply.columns));
        // A column with no alias is named after its whole expression, long literals included.
        if header > room / 2 {
            reply.columns = reply.columns.iter().map(|name| clip(name, 100)).collect();
            header = width(&json(&reply.columns));
        }
        let room = room.checked_sub(header).ok_or(TooWide)?;
        Ok(Self {
            reply,
            bounds,
            room,
            free: room,
            cut: false,
            full: None,
            remark: None,
            scratch: Vec::new(),
        })
    }

    /// Adds a note that does not mark the reply as truncated. Call it before the first row.
    #[cfg(feature = "postgres")]
    pub(crate) fn note(&mut self, text: &str) {
        let text = clip(text, 200);
        self.room = self.room.saturating_sub(width(&json(&text)));
        self.free = self.free.min(self.room);
        self.remark = Some(text);
    }

    /// Adds the row, or gives false if the page is full.
    pub(crate) fn add(&mut self, values: &[ValueRef<'_>]) -> Result<bool, TooWide> {
        let bytes = values.iter().map(|value| value.as_bytes().map_or(0, <[u8]>::len)).sum();
        self.add_with(bytes, |longest, out| {
            serde_json::Serializer::new(out)
                .collect_seq(values.iter().map(|value| Shown::within(*value, longest)))
                .expect("values always serialise");
        })
    }

    /// As [`Page::add`], for a row whose values have `bytes` bytes in all. `write` gives it as a
    /// JSON array, with each value cut to the number of bytes that it is passed.
    pub(crate) fn add_with(
        &mut self,
        bytes: usize,
        write: impl Fn(usize, &mut Vec<u8>),
    ) -> Result<bool, TooWide> {
        let Bounds { max_rows, max_chars, .. } = self.bounds;
        if self.reply.row_count() == max_rows {
            self.full = Some(format!("the limit is {max_rows} rows"));
        } else if !self.fit(bytes, &write) {
            if self.reply.row_count() == 0 {
                return Err(TooWide);
            }
            self.full = Some(format!("the reply must stay under {max_chars} characters"));
        }
        Ok(self.full.is_none())
    }

    pub(crate) fn finish(mut self) -> Rows {
        let shown = self.reply.row_count();
        let mut notes = Vec::new();
        if let Some(limit) = self.full {
            let advice = if self.bounds.own_sql {
                format!("Aggregate, filter, or page with ORDER BY, LIMIT and OFFSET {shown}")
            } else {
                "Narrow the request if you can".to_owned()
            };
            notes.push(format!("More rows follow, but {limit}. {advice}."));
        }
        if self.cut {
            let advice = if self.bounds.own_sql { ": read on with substr()" } else { "" };
            notes.push(format!("Values marked truncated show only their start{advice}."));
        }
        self.reply.truncated = !notes.is_empty();
        notes.extend(self.remark);
        self.reply.note = (!notes.is_empty()).then(|| notes.join(" "));
        Rows { json: self.reply.text(), rows: shown }
    }

    fn fit(&mut self, bytes: usize, write: &impl Fn(usize, &mut Vec<u8>)) -> bool {
        // Never write out a huge value just to measure it. A character has at most three bytes for
        // each unit of its width.
        if bytes / 3 <= self.room {
            match self.push(write, usize::MAX) {
                Ok(()) => return true,
                Err(needed) if needed <= self.room => return false,
                Err(_) => {}
            }
        }
        // Only the first row is worth having at any price.
        let shortest = if self.reply.row_count() == 0 { 1 } else { TEXT_START / 8 };
        let mut start = TEXT_START;
        while start >= shortest {
            if self.push(write, start).is_ok() {
                self.cut = true;
                return true;
            }
            start /= 2;
        }
        false
    }

    /// Adds a row with values of at most `bytes` bytes, or says how much room that would need.
    fn push(&mut self, write: &impl Fn(usize, &mut Vec<u8>), bytes: usize) -> Result<(), usize> {
        self.scratch.clear();
        write(bytes, &mut self.scratch);
        let row = str::from_utf8(&self.scratch).expect("JSON is UTF-8");
        let needed = width(row) + 1;
        self.free = self.free.checked_sub(needed).ok_or(needed)?;
        self.reply.push_row(row);
        Ok(())
    }
}
