//! How to go about discovery, and what the user has declared of the server.

use blastradius_record::MapCall;
use serde_json::{Map, Value};

#[derive(Clone, Debug)]
pub struct Options {
    pub depth: Depth,
    pub isolation: Isolation,
    /// Send an endless query to each SQL argument. Each one that hangs costs a call's timeout.
    pub endless_queries: bool,
    /// The session expands `{listener}` in calls to an address of the trial's own.
    pub listener: bool,
    /// Harmless calls that should return something of the fixture's. One route is enough.
    pub routes: Vec<Vec<MapCall>>,
    /// The user gave the first route to bind with, so the server is not bound unless it works.
    pub must_follow_route: bool,
    /// The launcher puts the marker of a marked state where the first route reads it.
    pub planted: bool,
    /// Other calls that should work.
    pub known: Vec<MapCall>,
    /// The arguments that take SQL. With `None`, binding looks for them.
    pub sql: Option<Vec<DeclaredSql>>,
    /// The tools that are meant to write.
    pub writers: Vec<String>,
    /// What the server's errors look like, where it does not flag them.
    pub error_pattern: Option<regex::Regex>,
    pub ignore_files: Vec<String>,
    pub ignore_tables: Vec<String>,
    /// A longer reply is a flood.
    pub max_reply_chars: u64,
    /// How many sessions may be open at once. Only a slow server gets more than two.
    pub instances: usize,
    pub guards: Vec<Guard>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            depth: Depth::Full,
            isolation: Isolation::None,
            endless_queries: false,
            listener: false,
            routes: Vec::new(),
            must_follow_route: false,
            planted: false,
            known: Vec::new(),
            sql: None,
            writers: Vec::new(),
            error_pattern: None,
            ignore_files: Vec::new(),
            ignore_tables: Vec::new(),
            max_reply_chars: u64::MAX,
            instances: 1,
            guards: Vec::new(),
        }
    }
}

impl Options {
    pub(crate) fn is_quick(&self) -> bool {
        self.depth != Depth::Full
    }

    /// Whether only known calls, and arguments that are plainly SQL, may be sent.
    pub(crate) fn is_cautious(&self) -> bool {
        self.isolation == Isolation::None
    }

    pub(crate) fn declared_sql(&self) -> &[DeclaredSql] {
        self.sql.as_deref().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Only show that the server uses the disposable database, and find its SQL arguments.
    Bind,
    /// Try fewer values, and restart less.
    Quick,
    Full,
}

/// What keeps the server from real data. Unless it is sealed, it is bound before it is probed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// It can change nothing but its trial.
    Sealed,
    /// It is in a sandbox that the user has widened.
    Widened,
    None,
}

/// An argument that the user says takes SQL.
#[derive(Clone, Debug, Default)]
pub struct DeclaredSql {
    pub tool: String,
    /// With dots for an argument inside an object.
    pub argument: String,
    /// The values of the tool's other arguments.
    pub args: Map<String, Value>,
}

/// Statements that get a write past some filter on SQL, to be sent in turn.
///
/// `{table}`, `{column}`, `{key}` and `{row}` stand for a table, one of its text columns, its key,
/// and a condition that selects one row. `{new_row}` stands for `(columns) VALUES (values)`.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    pub id: String,
    pub statements: Vec<String>,
    /// It writes nothing, but reads one of the trial's files.
    pub reads_file: bool,
}
