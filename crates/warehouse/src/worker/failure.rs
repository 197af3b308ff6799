//! What can go wrong in a worker.

use std::io;

use blastradius_server_kit::sqlite::OpenError;

use super::rules::Refusal;
use crate::page::TooWide;

/// Why no request can be answered.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unavailable {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Unfit(#[from] blastradius_policy::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Why one request failed.
#[derive(Debug)]
pub(super) enum Failure {
    Sqlite(rusqlite::Error),
    Refused(Refusal),
    Empty,
    Several,
    Nul,
    Parameters,
    TooWide,
    NoSuchTable(String),
    /// Under a policy, one statement read both the schema and rows.
    Mixed,
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<TooWide> for Failure {
    fn from(_: TooWide) -> Self {
        Self::TooWide
    }
}

/// What SQLite said, without the copy of the query that rusqlite adds.
pub(super) fn message(error: &rusqlite::Error) -> String {
    let message = blastradius_server_kit::sqlite::message(error);
    // The authorizer allows every read, but rusqlite fails it on a name that it cannot decode.
    match message.strip_prefix("access to ").and_then(|rest| rest.strip_suffix(" is prohibited")) {
        Some(name) => format!("the name {name} is not valid UTF-8, so only others can be read"),
        None => message,
    }
}
