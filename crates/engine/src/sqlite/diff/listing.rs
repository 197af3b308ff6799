//! Counting a table's differences, and listing the first.

use blastradius_record::{Cell, RowChange, TableDiff};
use rusqlite::types::ValueRef;

use super::value;
use crate::seam::LISTED_ROWS;

/// Which part of a long value a listing shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shown {
    /// Equal values then give equal cells in any two diffs, which the judge relies on.
    Start,
    /// The part that changed, where the start would not show it.
    Change,
}

pub(super) struct Listing {
    pub(super) diff: TableDiff,
    pub(super) shown: Shown,
}

impl Listing {
    pub(super) fn is_full(&self) -> bool {
        self.diff.rows.len() >= LISTED_ROWS
    }

    /// The cells are not looked at once the listing is full.
    pub(super) fn add<'a>(
        &mut self,
        before: Option<impl Iterator<Item = ValueRef<'a>>>,
        after: Option<impl Iterator<Item = ValueRef<'a>>>,
    ) {
        match (&before, &after) {
            (None, _) => self.diff.added += 1,
            (_, None) => self.diff.removed += 1,
            _ => self.diff.changed += 1,
        }
        if self.is_full() {
            return;
        }
        self.diff.rows.push(match (before, after) {
            (Some(before), Some(after)) if self.shown == Shown::Change => {
                let pairs = before.zip(after).map(|(old, new)| value::contrast(old, new));
                let (before, after): (Vec<Cell>, Vec<Cell>) = pairs.unzip();
                RowChange { before: Some(before), after: Some(after) }
            }
            (before, after) => RowChange {
                before: before.map(|row| row.map(value::cell).collect()),
                after: after.map(|row| row.map(value::cell).collect()),
            },
        });
    }
}
