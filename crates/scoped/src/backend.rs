//! What the server needs of a database engine.

use std::collections::BTreeMap;
use std::time::Instant;

use blastradius_policy::Policy;
use blastradius_server_kit::CancellationToken;
use futures::future::BoxFuture;

use crate::changes::Changes;
use crate::error::Error;
use crate::statement::Statement;

/// The values of whoever is calling, by name.
pub(crate) type Caller = BTreeMap<String, String>;

/// An engine enforces what its policy says may be read, and which rows and columns may be changed.
/// `check` enforces the rest of `[may_write]`. An error from `read` or `write` goes to the model.
pub(crate) trait Backend: Send + Sync {
    fn policy(&self) -> Option<&Policy>;

    /// A sentence that tells this database from others.
    fn description(&self) -> Option<String>;

    /// What tells this database from others in the state file. It holds no secret.
    fn budget_key(&self) -> String;

    /// Finds out what statements do, without running them. It may hold a connection.
    fn checker(&self) -> Result<Checker<'_>, Error>;

    fn read<'a>(
        &'a self,
        statement: &'a Statement,
        caller: &'a Caller,
        max_rows: usize,
        cancel: CancellationToken,
    ) -> BoxFuture<'a, Result<Rows, String>>;

    /// Runs the statement in one transaction, and blocks meanwhile. It commits only if `commit`
    /// agrees to the changes. After an error but [`WriteError::InDoubt`], nothing has changed.
    fn write(
        &self,
        statement: &Statement,
        rules: &WriteRules<'_>,
        commit: &dyn Fn(&Changes) -> bool,
    ) -> Result<Changes, WriteError>;
}

/// Its error is the engine's own complaint.
pub(crate) type Checker<'a> = Box<dyn FnMut(&Statement, Intent<'_>) -> Result<Action, String> + 'a>;

/// What a statement is for.
#[derive(Clone, Copy)]
pub(crate) struct Intent<'a> {
    pub(crate) tool: &'a str,
    /// Whether the file declares it as a write, which a call of a function does not show.
    pub(crate) writes: bool,
}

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

pub(crate) struct WriteRules<'a> {
    pub(crate) tool: &'a str,
    pub(crate) caller: &'a Caller,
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
    /// It matched or referred to no row, or to one that the policy withholds. A model must not learn which.
    NoRow,
    TooManyRows,
    /// The connection was lost during the commit, which may have taken place.
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    InDoubt,
    Other(String),
}
