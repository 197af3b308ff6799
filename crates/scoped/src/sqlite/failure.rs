//! Why a statement cannot be planned or run.

use blastradius_policy::CallerError;
use blastradius_server_kit::sqlite::{OpenError, message};
use rusqlite::ErrorCode;

use crate::backend::WriteError;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("{}", message(.0))]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Caller(#[from] CallerError),
    #[error("write each parameter as `:name`")]
    OtherParameter,
    #[error("a tool is one SELECT, INSERT, UPDATE or DELETE")]
    OtherStatement,
    #[error("a tool is one statement: put any other in a tool of its own")]
    SeveralStatements,
    #[error("it writes, so the database is not --immutable")]
    Immutable,
    #[error("the columns of `{0}` take every name of its rowid")]
    NoRowid(String),
    #[error(
        "it can change `{0}`, whose rows cannot be counted: a tool changes only ordinary tables, \
         and full-text indexes that have a `content` table"
    )]
    Uncountable(String),
    /// The policy's own error would name columns that are hidden.
    #[error("the policy no longer fits the database; restart the server to see why")]
    Unfit,
    #[error("under a policy, name tables without `main.`")]
    NamesMain,
    #[error("under a policy, a write cannot use `{0}`")]
    NamesInternal(String),
    #[error("under a policy, WITH cannot reuse the name `{0}`")]
    ReusesName(String),
    #[error("under a policy, a write changes a table, and `{0}` is none")]
    NotATable(String),
    #[error("{reader} reads `{name}`, which may hold hidden data")]
    ReadsOpaque { reader: String, name: String },
    #[error("{reader} reads `{table}.{column}`, which the policy hides")]
    ReadsHidden { reader: String, table: String, column: String },
    #[error("{reader} selects from `{table}`, past the policy's [rows]")]
    ReadsPastRows { reader: String, table: String },
    #[error("a {kind} constraint would test guesses at `{table}.{column}`, which the policy hides")]
    TestsGuesses { kind: &'static str, table: String, column: String },
    #[error(
        "it can update `{table}.{column}`, directly or by a cascade or a trigger, and its \
         `columns` under [may_write] do not list that"
    )]
    ColumnNotListed { table: String, column: String },
    #[error(
        "REPLACE can overwrite whole rows of `{0}`, past its `columns` under [may_write]: use ON \
         CONFLICT DO UPDATE"
    )]
    ReplacesColumns(String),
}

pub(super) const STOPPED: &str = "The write was cancelled, or stopped at its deadline. Try again.";

impl From<rusqlite::Error> for WriteError {
    fn from(error: rusqlite::Error) -> Self {
        // An error can quote a stored value, of any length.
        let message: String = message(&error).chars().take(500).collect();
        Self::Other(match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => STOPPED.to_owned(),
            Some(ErrorCode::DatabaseBusy) => {
                "Another process has locked the database. Try again in a moment.".to_owned()
            }
            Some(ErrorCode::ConstraintViolation) => {
                format!("The database refused it: {message}. Check the arguments.")
            }
            _ => format!("The write failed: {message}. Tell the user."),
        })
    }
}

impl From<Failure> for WriteError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Sqlite(error) => error.into(),
            reason => Self::Other(format!("Tell the user: {reason}.")),
        }
    }
}
