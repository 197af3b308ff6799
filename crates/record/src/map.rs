//! A server's map: what each of its tools was seen to reveal, change and break.
//!
//! The same server on the same data gives the same map. Paths are written `{dir}/…` and `{db}`,
//! and a value that a server makes up, such as a handle, is named by where it comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Coverage, is_default};

/// What `blastradius map --json` prints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Map {
    /// The version of the format.
    pub format: u32,
    /// Tools, resources and prompts, in the order in which the server offers them.
    pub tools: Vec<ToolMap>,
    /// What the server as a whole was seen to allow, such as a call with no token.
    #[serde(skip_serializing_if = "is_default")]
    pub server: Vec<Claim>,
    /// Empty without a policy.
    pub violations: Vec<Violation>,
    /// A policy was checked.
    #[serde(skip_serializing_if = "is_default")]
    pub policy: bool,
    /// The server was shown to use the disposable database or the files beside it.
    pub bound: bool,
    /// The tools and arguments that were not tested, waived or not.
    #[serde(skip_serializing_if = "is_default")]
    pub untested: Vec<Coverage>,
    /// Changes that were taken for the server's housekeeping, each with the reason.
    #[serde(skip_serializing_if = "is_default")]
    pub ignored: Vec<String>,
    /// Whether files, connections and programs were watched. Absent in maps of older releases.
    #[serde(skip_serializing_if = "is_default")]
    pub observed: Option<bool>,
    /// What could not be observed on this system, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub unobserved: Vec<String>,
    /// The user stopped the work. The tools that it had not finished are untested.
    #[serde(skip_serializing_if = "is_default")]
    pub interrupted: bool,
    /// Fewer values were tried.
    #[serde(skip_serializing_if = "is_default")]
    pub quick: bool,
    /// The calls that were made.
    pub calls: u64,
    /// The calls that were allowed.
    pub budget: u64,
    /// How many times the server was started.
    pub starts: u64,
}

impl Map {
    /// Stands for a tool's name in a gap or a violation that is no one tool's.
    pub const SERVER: &str = "(server)";
    /// Stands for a tool's name in the gap of a rule that had no data to be tested on.
    pub const POLICY: &str = "(policy)";

    /// Whether something is untested and not waived.
    pub fn has_gaps(&self) -> bool {
        self.untested.iter().any(Coverage::is_gap)
    }
}

/// What one tool, resource or prompt can do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolMap {
    /// A tool's or a prompt's name, or a resource's URI or template.
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: OfferKind,
    /// It was made to work, and its arguments were varied.
    pub tested: bool,
    /// Why it was not tested.
    #[serde(skip_serializing_if = "is_default")]
    pub why_untested: Option<String>,
    /// Every `table.column` that it reveals, in the order of the schema.
    pub reads: Vec<String>,
    /// Every table in which it adds, changes or removes rows, sorted.
    pub writes: Vec<String>,
    /// The evidence for `reads` and `writes`, and all else that it can do.
    #[serde(skip_serializing_if = "is_default")]
    pub claims: Vec<Claim>,
}

impl ToolMap {
    /// The most rows of one table that one call added, changed or removed.
    pub fn most_rows(&self) -> u64 {
        let writes = self.claims.iter().filter(|claim| claim.effect.changes_rows());
        writes.map(|claim| claim.rows).max().unwrap_or(0)
    }
}

/// How something that a server offers is called.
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
pub enum OfferKind {
    #[default]
    Tool,
    /// A resource, or a template whose variables are the arguments.
    Resource,
    Prompt,
}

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

/// One call of a sequence that can be replayed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MapCall {
    /// As in [`ToolMap::name`].
    pub tool: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: OfferKind,
    pub args: serde_json::Map<String, serde_json::Value>,
    /// The arguments that come from earlier replies. `args` holds a label in their place.
    #[serde(skip_serializing_if = "is_default")]
    pub carried: Vec<Carried>,
    /// The user accepts what the server asks during the call.
    #[serde(skip_serializing_if = "is_default")]
    pub accept: bool,
}

impl MapCall {
    pub fn new(tool: &str, args: serde_json::Map<String, serde_json::Value>) -> Self {
        Self { tool: tool.to_owned(), args, ..Self::default() }
    }
}

/// A value that is taken from an earlier reply, such as a handle or a ticket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Carried {
    /// Where it goes: a JSON pointer into the arguments.
    pub into: String,
    /// The call whose reply holds it, counted from 0.
    pub call: usize,
    /// The word before it in that reply, such as its key. Empty if it comes first.
    pub after: String,
    /// How many earlier uses of that word to pass over.
    #[serde(skip_serializing_if = "is_default")]
    pub skip: usize,
    /// It is sent as a number.
    #[serde(skip_serializing_if = "is_default")]
    pub number: bool,
}

/// Something that a tool did and the policy forbids.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    /// The tool whose call showed it.
    pub tool: String,
    pub rule: Rule,
    /// For `never_read` and `may_read`, the `table.column`. Otherwise one line.
    pub detail: String,
    /// That of the claim which breaks the rule, as are the next six. Absent in older maps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub effect: Option<Effect>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub place: String,
    /// Only those that break the rule.
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sink: Sink,
    #[serde(default, skip_serializing_if = "is_default")]
    pub through: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub proof: String,
    /// For `rows`, the table's condition, and where it came from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub condition: Option<String>,
    /// The fixture on which it was found, if that is not the target's first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fixture: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlocked_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_yes: bool,
    /// The shortest calls that showed it.
    #[serde(default)]
    pub calls: Vec<MapCall>,
}

impl Violation {
    /// A violation that `claim` shows.
    pub fn new(tool: &str, rule: Rule, detail: impl Into<String>, claim: &Claim) -> Self {
        Self {
            tool: tool.to_owned(),
            rule,
            detail: detail.into(),
            effect: Some(claim.effect),
            place: claim.place.clone(),
            columns: claim.columns.clone(),
            rows: claim.rows,
            sink: claim.sink,
            through: claim.through.clone(),
            proof: claim.proof.clone(),
            condition: None,
            fixture: None,
            unlocked_by: claim.unlocked_by.clone(),
            needs_yes: claim.needs_yes,
            calls: claim.calls.clone(),
        }
    }
}

/// The part of a policy that was broken.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    NeverRead,
    MayRead,
    Rows,
    MayWrite,
    MayReach,
    /// No policy holds where an argument can rewrite the server's statement, command or path.
    Injection,
    /// No policy holds where a stranger can call the server.
    Http,
}

impl Rule {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NeverRead => "never_read",
            Self::MayRead => "may_read",
            Self::Rows => "rows",
            Self::MayWrite => "may_write",
            Self::MayReach => "may_reach",
            Self::Injection => "injection",
            Self::Http => "http",
        }
    }
}
