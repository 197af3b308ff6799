//! Whether the rows that a cascade, a trigger or a function wrote were all the caller's.
//!
//! Such writes go to the table and not through its view. So the view's rows are counted before and
//! after: each row that was changed must have left it, and each that was written must be in it.

use super::counts::Tally;
use crate::failure::Failure;
use crate::transaction::Transaction;
use crate::views::{IS_NEW, View, key_column};

/// A cursor that sees a view as it was before the write. It costs nothing unless it is read.
pub(super) struct Before<'a> {
    pub(super) view: &'a View,
    cursor: String,
}

impl<'a> Before<'a> {
    pub(super) fn queue(
        transaction: &mut Transaction<'_>,
        view: &'a View,
    ) -> Result<Self, Failure> {
        let cursor = format!("blastradius_{}", view.source);
        let sql =
            format!("DECLARE {cursor} NO SCROLL CURSOR FOR SELECT count(*) FROM {}", view.name);
        transaction.connection().queue(&sql, &[])?;
        Ok(Self { view, cursor })
    }

    /// A row that was written twice cannot be told from a forbidden one.
    pub(super) fn accounts_for(
        &self,
        transaction: &mut Transaction<'_>,
        written: Tally,
    ) -> Result<bool, Failure> {
        let keys: String =
            (0..self.view.keys.len()).map(|n| format!(" AND {}", key_column(n))).collect();
        let before: Vec<u64> = transaction.json(&format!("FETCH {}", self.cursor), &[])?;
        let count = format!("(SELECT count(*) FROM {} WHERE", self.view.name);
        let sql = format!("SELECT {count} NOT {IS_NEW}), {count} {IS_NEW}{keys})");
        let after: Vec<u64> = transaction.json(&sql, &[])?;
        let (&[before], &[kept, new]) = (&before[..], &after[..]) else { return Ok(false) };
        let Tally { inserted, updated, deleted } = written;
        Ok(before == kept + updated + deleted && new == inserted + updated)
    }
}
