//! Walking two versions of a table side by side.

use std::cmp::Ordering;

use rusqlite::fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result, Rows, Statement};

use super::schema::Table;
use super::value;
use crate::sqlite::dialect::quoted;

/// A query for a table's rows in storage order.
///
/// It selects no column twice and no padding, since a table may be as wide as a result can be.
pub(super) struct Scan<'a> {
    /// `None` if this side has no such table.
    statement: Option<Statement<'a>>,
    /// Where each listed column is in the result, if this side has it.
    listed: Vec<Option<usize>>,
    /// Where the columns are that the table is stored by.
    stored_by: Vec<usize>,
}

impl<'a> Scan<'a> {
    pub(super) fn new<'b>(
        db: &'a Connection,
        name: &str,
        table: Option<&Table>,
        columns: impl Iterator<Item = Option<&'b str>>,
        show_rowid: bool,
    ) -> Result<Self> {
        let Some(table) = table else {
            return Ok(Self { statement: None, listed: Vec::new(), stored_by: Vec::new() });
        };
        let position = |name: &str| table.columns.iter().position(|column| column == name);
        let mut selected: Vec<String> = table.columns.iter().map(|name| quoted(name)).collect();
        let mut listed: Vec<Option<usize>> = columns.map(|name| position(name?)).collect();
        let has_room = selected.len() < db.limit(Limit::SQLITE_LIMIT_COLUMN)? as usize;
        let stored_by = match table.rowid {
            Some(rowid) if !table.key_is_rowid && has_room => {
                selected.push(rowid.to_owned());
                vec![selected.len() - 1]
            }
            // With no room for the rowid, rows meet by position. The spill matches those that miss.
            Some(_) if !table.key_is_rowid => Vec::new(),
            _ => table.key.iter().filter_map(|name| position(name)).collect(),
        };
        if show_rowid {
            listed.insert(0, stored_by.first().copied());
        }
        let order = table.rowid.map_or(String::new(), |rowid| format!("ORDER BY {rowid}"));
        let from = quoted(name);
        let sql = format!("SELECT {} FROM {from} NOT INDEXED {order}", selected.join(","));
        Ok(Self { statement: Some(db.prepare(&sql)?), listed, stored_by })
    }

    pub(super) fn start(&mut self) -> Result<Cursor<'_>> {
        let mut cursor = Cursor {
            rows: self.statement.as_mut().map(Statement::raw_query),
            listed: &self.listed,
            stored_by: &self.stored_by,
            place: Vec::new(),
        };
        cursor.advance()?;
        Ok(cursor)
    }
}

pub(super) struct Cursor<'a> {
    /// `None` once the last row has been passed.
    rows: Option<Rows<'a>>,
    listed: &'a [Option<usize>],
    stored_by: &'a [usize],
    place: Vec<u8>,
}

impl Cursor<'_> {
    /// The cells of the current row, straight from SQLite's memory.
    pub(super) fn cells(&self) -> impl Iterator<Item = ValueRef<'_>> {
        let row = self.rows.as_ref().and_then(Rows::get);
        self.listed.iter().map(move |column| match (row, column) {
            (Some(row), Some(column)) => row.get_ref_unwrap(*column),
            _ => ValueRef::Null,
        })
    }

    fn advance(&mut self) -> Result<()> {
        let Some(row) = self.rows.as_mut().map(Rows::next).transpose()?.flatten() else {
            self.rows = None;
            return Ok(());
        };
        self.place.clear();
        for column in self.stored_by {
            value::encode_for_order(row.get_ref(*column)?, &mut self.place);
        }
        Ok(())
    }
}

/// Reports every row that has no equal at the same place on the other side.
pub(super) fn merge(
    [mut old, mut new]: [Cursor<'_>; 2],
    mut differs: impl FnMut(Option<&Cursor<'_>>, Option<&Cursor<'_>>) -> Result<()>,
) -> Result<()> {
    loop {
        let order = match (&old.rows, &new.rows) {
            (None, None) => return Ok(()),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            _ => old.place.cmp(&new.place),
        };
        if order.is_ne() || !old.cells().zip(new.cells()).all(|(a, b)| value::same(a, b)) {
            differs(order.is_le().then_some(&old), order.is_ge().then_some(&new))?;
        }
        if order.is_le() {
            old.advance()?;
        }
        if order.is_ge() {
            new.advance()?;
        }
    }
}
