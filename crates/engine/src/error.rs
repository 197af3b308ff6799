//! Why a statement of ours gave no result.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SqlError {
    #[error("this statement was stopped: one may take {0:?}. Bound it")]
    Stopped(Duration),
    /// In the engine's words, without the statement, which may hold a user's data.
    #[error("{0}")]
    Refused(String),
    /// With the names that are nearest.
    #[error("{0}")]
    UnknownName(String),
    /// The database could not be opened or started.
    #[error("{0}")]
    Unavailable(String),
}
