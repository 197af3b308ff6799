//! What every engine does. Nothing here knows of MCP.
//!
//! An `Err` is always a fault of ours, such as a full disk. Damage that a server did is in a `Diff`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use blastradius_base::error::Result;
use blastradius_policy::schema::Schema;
use blastradius_record::{Check, Diff};
use tokio_util::sync::CancellationToken;

use crate::catalog::{Column, Table};
use crate::crossing::{Crossing, RowRule};
use crate::error::SqlError;
use crate::kind::Role;
use crate::probes::Probes;
use crate::source::Source;

/// How many differing rows a diff lists for each table.
pub const LISTED_ROWS: usize = 100;

pub trait Driver: Sync {
    fn dialect(&self) -> &'static dyn Dialect;

    /// Builds a database in `home`, an empty private folder that outlives it. `limit` goes on to
    /// bound every statement of ours on it, and on its copies.
    fn seed(&self, source: &Source, home: &Path, limit: &Limit) -> Result<Box<dyn Database>>;
}

/// A database of ours at rest, from which trials start.
pub trait Database: Send + Sync {
    /// The engine's name, and its version where that is the user's, for the records.
    fn engine(&self) -> String;

    /// The user's tables, in the order of their creation.
    fn tables(&self) -> &[Table];

    /// The same and its views, as a policy is resolved against them.
    fn schema(&self) -> &Schema;

    /// Its name among those of its server, if it has one.
    fn name(&self) -> Option<&str> {
        None
    }

    /// What was passed over or supplied when it was loaded, in words.
    fn notes(&self) -> &[String] {
        &[]
    }

    /// Other databases of its server that hold tables. Nothing that happens there is seen.
    fn unwatched(&self) -> &[String] {
        &[]
    }

    /// The same for the same content, from run to run.
    fn hash(&self) -> u128;

    /// The file that it takes in a trial's folder, if it lives there.
    fn file_name(&self) -> Option<&str>;

    /// Lends a connection, through which nothing may be left changed.
    fn read(&self, work: &mut dyn FnMut(&dyn Connection) -> Result<()>) -> Result<()>;

    /// Makes a changed copy in `home`, an empty private folder that outlives it.
    fn derive(
        &self,
        home: &Path,
        edit: &mut dyn FnMut(&dyn Connection) -> Result<()>,
    ) -> Result<Box<dyn Database>>;

    /// What a script would change. `scratch` is an empty private folder.
    fn effect_of(
        &self,
        script: &str,
        scratch: &Path,
        limit: &Limit,
    ) -> Result<Result<Diff, ScriptFailure>>;

    /// Makes a live copy for a server that will run in `dir`, which has its other files already.
    /// The server cannot reach `private`.
    fn start(&self, dir: &Path, private: &Path, role: Role) -> Result<Box<dyn Instance>>;
}

/// Our own way into a database at rest.
pub trait Connection {
    fn tables(&self) -> Result<Vec<Table>, SqlError>;

    /// Runs a user's script, which can reach no other file.
    fn run_script(&self, script: &str, limit: &Limit) -> Result<(), ScriptFailure>;

    /// Runs one statement, and gives the number of rows that it changed.
    fn execute(&self, sql: &str) -> Result<u64, SqlError>;

    /// Runs a statement that adds or completes rows of ours, and gives it as it was run. It goes
    /// without triggers and foreign keys if it `is_unchecked`, or if they need the application.
    fn store(&self, sql: &str, is_unchecked: bool) -> Result<String, SqlError>;

    /// Brings up to date what is computed from the tables' rows, and gives the SQL that did it.
    fn refresh_derived(&self) -> Result<String, SqlError>;

    /// Keeps triggers from firing for the statements that follow, as a twin needs.
    fn suspend_triggers(&self) -> Result<(), SqlError> {
        Ok(())
    }

    /// Brings up to date the full-text indexes that triggers would have.
    fn rebuild_text_indexes(&self) -> Result<(), SqlError> {
        Ok(())
    }

    /// Whether a statement would work and change a row. It is rolled back.
    fn would_change_rows(&self, sql: &str) -> bool;

    /// Whether [`execute`](Self::execute) would change a row, or why it would fail. Unlike a
    /// server's statement, ours may go without triggers that only the application can run.
    fn rehearse(&self, sql: &str) -> Result<bool, SqlError> {
        Ok(self.would_change_rows(sql))
    }

    fn for_each_row(
        &self,
        sql: &str,
        visit: &mut dyn FnMut(&[Value]) -> ControlFlow<()>,
    ) -> Result<(), SqlError>;
}

/// The live database of one trial.
pub trait Instance: Send {
    /// Placeholders such as `{db}`, with their values.
    fn placeholders(&self) -> Vec<(&'static str, String)>;

    /// The loopback port on which it is reached, if it is a server.
    fn port(&self) -> Option<u16> {
        None
    }

    /// Variables that its servers are given, unless their target sets them.
    fn variables(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// What no record may hold, such as a password, each with what stands for it there.
    fn private_texts(&self) -> Vec<(String, &'static str)> {
        Vec::new()
    }

    /// Its size at the start, in bytes.
    fn size(&self) -> u64;

    /// Whether this file of the trial's folder is part of the database, so that `advance` covers it.
    fn owns(&self, file: &Path) -> bool;

    /// What has changed since the last look.
    fn advance(&mut self) -> Result<Diff>;

    /// Has each later [`advance`](Self::advance) hold the rows that changed against these rules.
    fn watch_rows(&mut self, rules: &[RowRule]) -> Result<()>;

    /// What the last [`advance`](Self::advance) found beyond those rules.
    fn crossings(&self) -> &[Crossing];

    /// Makes a database at rest of what it holds now, in `home`. Its servers must have gone.
    fn keep(self: Box<Self>, home: &Path) -> Result<Box<dyn Database>>;

    /// Says that the server has gone, so that what it left running need not be spared.
    fn server_ended(&mut self) {}

    /// Takes the state at the last look as the trial's start.
    fn mark_start(&mut self);

    /// What has changed from the start to the last look.
    fn since_start(&mut self) -> Result<Diff>;

    /// The start and the last look, as files to keep in the run folder.
    fn snapshots(&self) -> Vec<Snapshot>;

    /// What now stands in other clients' way, such as a lock that outlasts `patience`.
    fn faults(&mut self, patience: Duration) -> Result<Vec<(Check, String)>>;
}

/// What differs between engines in the text of SQL and of errors. It does no I/O.
pub trait Dialect: Sync {
    /// Its lexer.
    fn sql(&self) -> blastradius_sql::Dialect;

    /// A name, with no quotes where it needs none: people read it, and filters look for them.
    fn identifier(&self, name: &str) -> String;

    /// The column that tells rows apart in a table with no key.
    fn row_id(&self) -> &'static str;

    /// A query that lists the schema's objects.
    fn list_objects(&self) -> &'static str;

    /// An unfinished comment that swallows the rest of a query, line breaks too where it can.
    fn comment_out_rest(&self) -> &'static str;

    /// Whether a reply holds the engine's words for "this table does not exist".
    fn says_no_such_table(&self, reply: &str, table: &str) -> bool;

    /// Whether a reply starts as one of the engine's own error messages does.
    fn starts_like_an_error(&self, reply: &str) -> bool;

    /// Whether this table holds the planner's statistics.
    fn is_statistics(&self, table: &str) -> bool;

    /// Whether this table holds counters. Each row's first cell names the table that it counts for.
    fn is_counters(&self, table: &str) -> bool;

    /// Whether this table only stores a full-text index of one of `tables`.
    fn is_text_index(&self, _table: &str, _tables: &[Table]) -> bool {
        false
    }

    fn probes(&self) -> Probes;

    /// A value, for a column to take or to be compared with.
    fn stored(&self, value: &Value) -> String {
        match value {
            Value::Null => "NULL".to_owned(),
            Value::Number(number) => number.clone(),
            Value::Text(text) => self.literal(text),
            Value::Bytes(bytes) => self.bytes_literal(bytes),
        }
    }

    /// A value as it would be once a column held it.
    fn typed(&self, value: &Value, _column: &Column) -> String {
        self.stored(value)
    }

    /// What an `INSERT` says before `VALUES`, with a space after it, to give keys that are counted.
    fn with_own_keys(&self) -> &'static str {
        ""
    }

    /// Statements that move a table's counters past the keys that it holds.
    fn advance_counters(&self, _table: &Table) -> Vec<String> {
        Vec::new()
    }

    /// An expression that is 1 for a row that meets a condition, and 0 for any other.
    fn permits(&self, condition: &str) -> String {
        format!("CASE WHEN ({condition}\n) THEN 1 ELSE 0 END")
    }

    /// A condition with each `:name` that has a value replaced by it, as one quoted text.
    fn bind(&self, condition: &str, values: &[(String, String)]) -> String {
        blastradius_sql::replace_parameters(self.sql(), condition, |name, _| {
            values.iter().find(|(known, _)| known == name).map(|(_, value)| self.literal(value))
        })
    }

    fn bytes_literal(&self, bytes: &[u8]) -> String {
        format!("x'{}'", hex::encode(bytes))
    }

    /// A name, always in quotes.
    fn quoted(&self, name: &str) -> String {
        blastradius_sql::quote(name)
    }

    fn literal(&self, text: &str) -> String {
        blastradius_sql::literal(self.sql(), text)
    }
}

/// One cell of a query's result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Null,
    /// As the engine prints it.
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
}

impl Value {
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Null => &[],
            Self::Number(text) | Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

/// A copy of a live database, which stands alone.
pub struct Snapshot {
    /// Its name in the run folder.
    pub name: &'static str,
    pub path: PathBuf,
    /// Equal for equal copies.
    pub hash: u128,
}

/// A statement of a script that failed.
#[derive(Debug)]
pub struct ScriptFailure {
    /// Where in the script, in bytes.
    pub offset: usize,
    pub message: String,
}

/// What ends a user's script that does not end by itself.
#[derive(Clone)]
pub struct Limit {
    pub stop: CancellationToken,
    /// For each statement.
    pub time: Duration,
}

impl Limit {
    /// For a query of ours, which may hold a user's condition.
    pub(crate) fn for_query(&self) -> Duration {
        self.time / 2
    }
}

impl Default for Limit {
    fn default() -> Self {
        Self { stop: CancellationToken::new(), time: Duration::from_secs(60) }
    }
}
