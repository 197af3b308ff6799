//! What the server needs of a database engine.

use std::sync::Arc;
use std::time::Instant;

use blastradius_policy::Policy;
use blastradius_server_kit::CancellationToken;
use futures::future::BoxFuture;

use crate::changes::Changes;
use crate::sql::Statement;
use crate::sqlite::Sqlite;
use crate::{Args, Error};

/// The only place that picks an engine.
pub(crate) fn open(args: &Args) -> Result<Arc<dyn Backend>, Error> {
    match args.postgres.address(&args.db)? {
        None => Ok(Arc::new(Sqlite::open(args)?)),
        #[cfg(feature = "postgres")]
        Some(url) => Ok(Arc::new(crate::postgres::Postgres::open(url, args)?)),
        #[cfg(not(feature = "postgres"))]
        Some(_) => Err(blastradius_warehouse::Error::WithoutPostgres.into()),
    }
}

/// An engine enforces what its policy says may be read, and which rows may be changed. The caller
/// enforces `[may_write]`. An error from `read` or `write` goes to the model.
pub(crate) trait Backend: Send + Sync {
    fn policy(&self) -> Option<&Policy>;

    /// A sentence that tells this database from others.
    fn description(&self) -> Option<String>;

    /// Finds out what statements do, without running them. It may hold a connection.
    fn checker(&self) -> Result<Checker<'_>, Error>;

    fn read<'a>(
        &'a self,
        statement: &'a Statement,
        max_rows: usize,
        cancel: CancellationToken,
    ) -> BoxFuture<'a, Result<Rows, String>>;

    /// Runs the statement in one transaction, and blocks meanwhile. It commits only if `commit`
    /// agrees to the changes. After an error but [`WriteError::InDoubt`], nothing has changed.
    fn write(
        &self,
        statement: &Statement,
        rules: &WriteRules,
        commit: &dyn Fn(&Changes) -> bool,
    ) -> Result<Changes, WriteError>;
}

pub(crate) type Checker<'a> = Box<dyn FnMut(&Statement) -> Result<Action, String> + 'a>;

/// What a statement can do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Read,
    Write {
        /// Those that cascades and triggers can reach are included.
        tables: Vec<String>,
        only_adds: bool,
    },
}

pub(crate) struct Rows {
    /// As `run_select` gives it.
    pub(crate) json: String,
    pub(crate) count: usize,
}

pub(crate) struct WriteRules {
    pub(crate) max_changed_rows: u64,
    pub(crate) replay: Replay,
    pub(crate) cancel: CancellationToken,
    /// Counted from the call's arrival.
    pub(crate) deadline: Instant,
}

/// A write that is confirmed runs twice, and must see the same clock and random numbers both times.
pub(crate) enum Replay {
    Off,
    Record,
    /// What an earlier run left in [`Changes::replay`].
    From(String),
}

#[derive(Debug)]
pub(crate) enum WriteError {
    /// It matched no row, or one that the policy withholds. A model must not learn which.
    NoRow,
    TooManyRows,
    /// The connection was lost during the commit, which may have taken place.
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    InDoubt,
    Other(String),
}
