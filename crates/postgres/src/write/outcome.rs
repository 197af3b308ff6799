//! What came of a write.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::failure::{CallError, Failure};
use crate::wire::Error;

/// What a write has done, in a transaction that is still open.
#[derive(Debug, Default)]
pub struct Written {
    /// The table that the statement names. A call of a function names none.
    pub table: String,
    /// Its rows, as far as they can be read. They are all of it unless a trigger or a cascade wrote
    /// more.
    pub rows: Vec<ChangedRow>,
    /// How many rows were written in each table, by any path.
    pub counts: BTreeMap<String, u64>,
    /// Whether the table has a time column so coarse that two quick runs would agree on it.
    pub has_coarse_clock: bool,
}

#[derive(Debug, PartialEq)]
pub struct ChangedRow {
    /// `None` for a row that was added. Its values are `{"unknown":true}` if no primary key leads
    /// back to it.
    pub before: Option<Map<String, Value>>,
    /// `None` for a row that was deleted.
    pub after: Option<Map<String, Value>>,
    /// The columns that an update changed, hidden ones included, if they were asked for and the row
    /// was found as it had been.
    pub(super) columns: Option<Vec<String>>,
}

/// Why a write has no result. But for [`WriteError::InDoubt`], nothing was changed.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// A model must not learn which, so it is also what a forbidden row gives.
    #[error("no row that it may change matches")]
    NoRow,
    #[error("it would change too many rows")]
    TooManyRows,
    #[error(transparent)]
    Failed(CallError),
    #[error("the answer to COMMIT never came, so the change may or may not have been made")]
    InDoubt,
}

/// The same before it is worded.
pub(super) enum Stop {
    NoRow,
    TooManyRows,
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}
