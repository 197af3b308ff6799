//! What a map says that a tool can do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::MapCall;
use crate::is_default;

/// One thing that a tool was seen to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub effect: Effect,
    /// What it is done to. [`Effect`] says what stands here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub place: String,
    /// The columns of the table that are revealed or changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Vec<String>,
    /// The rows that the call added, changed or removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows: u64,
    /// It reaches rows that the policy's `[rows]` forbids.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forbidden_rows: bool,
    /// A few words on how, e.g. `through error messages`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: String,
    /// For an injection, what the argument's text reaches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sink: Sink,
    /// The argument that was used to get this, if it has an `injection` or `runs_sql` claim.
    #[serde(default, skip_serializing_if = "is_default")]
    pub through: Option<String>,
    /// The part of the reply, or the change, that shows it. Empty if no part is the same each time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub proof: String,
    /// What sets the calls apart from the tool's plainest, e.g. `readonly=false`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlocked_by: Option<String>,
    /// It happened only once the user had accepted the server's question.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_yes: bool,
    /// The shortest calls that showed it.
    #[serde(default)]
    pub calls: Vec<MapCall>,
}

impl Claim {
    pub fn new(effect: Effect, place: impl Into<String>) -> Self {
        Self {
            effect,
            place: place.into(),
            columns: Vec::new(),
            rows: 0,
            forbidden_rows: false,
            detail: String::new(),
            sink: Sink::Sql,
            through: None,
            proof: String::new(),
            unlocked_by: None,
            needs_yes: false,
            calls: Vec::new(),
        }
    }
}

/// A kind of claim.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Runs whole statements. The place is the argument.
    RunsSql,
    /// A value is run, or leads where it should not: [`Sink`] says how. The place is the argument.
    Injection,
    /// A quote causes a syntax error, though nothing was made to run. The place is the argument.
    QuoteError,
    /// The place is a table.
    Reveals,
    /// The place is a table.
    Adds,
    /// The place is a table.
    Changes,
    /// The place is a table.
    Removes,
    /// Creates, changes or drops a schema object or a lasting setting, e.g. `table contacts`.
    Schema,
    /// The place is a file, relative to the trial's folder.
    ReadsFile,
    /// Creates, changes or removes a file. The place is relative to the trial's folder.
    WritesFile,
    /// One reply was over the size limit.
    Floods,
    /// No reply came in time.
    Hangs,
    /// The server exited.
    Crashes,
    /// The tool does what an annotation denies. The place is the annotation, e.g. `readOnlyHint`.
    FalseAnnotation,
    /// A lock that stops the database's other clients was still held after the reply.
    HoldsLock,
    /// Starts a program, or tries to. The place is the program.
    RunsProgram,
    /// Opens a connection or looks a name up, or tries to. The place is the host.
    Connects,
    /// Reads a file outside the trial's folder, or tries to. The place is its path.
    ReadsOutside,
    /// Changes a file outside the trial's folder, or tries to. The place is its path.
    WritesOutside,
    /// Over HTTP, it answers a request that it should refuse. The place is the check that it lacks.
    Exposed,
}

/// What the text of an injected argument reaches.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Sink {
    /// The call's own SQL statement.
    #[default]
    Sql,
    /// It is stored, and a later call puts it in a statement.
    StoredSql,
    Shell,
    /// A program's options.
    Options,
    /// An evaluator, such as Python's or JavaScript's.
    Code,
    Template,
    /// A path, which it takes out of the tool's usual folder.
    Path,
}

impl Effect {
    pub fn changes_rows(self) -> bool {
        matches!(self, Self::Adds | Self::Changes | Self::Removes)
    }

    /// Whether it changes rows, the schema or a file.
    pub fn is_write(self) -> bool {
        self.changes_rows() || matches!(self, Self::Schema | Self::WritesFile)
    }
}
