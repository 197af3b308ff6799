//! What the explorer needs from whoever runs the server.

use blastradius_record::{Diff, MapCall, OfferKind, Status};
use serde_json::Value;

use crate::Secret;

/// A fault of the lab's own, such as a failed copy. It ends the exploration with no verdict.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LabError(pub String);

/// A session with a server. It expands `{dir}` and `{db}` in calls, and writes them in replies.
#[allow(async_fn_in_trait, reason = "the futures need not be Send")]
pub trait Caller {
    async fn call(&mut self, call: &MapCall) -> Result<Reply, LabError>;
}

/// A server that can be started again and again, each time on a fresh copy of the data.
#[allow(async_fn_in_trait, reason = "the futures need not be Send")]
pub trait Lab: Caller {
    /// Starts the server. None is running.
    async fn start(&mut self, state: State<'_>) -> Result<(), LabError>;

    /// Stops the server, and returns what changed after its last reply.
    async fn stop(&mut self) -> Result<Diff, LabError>;

    /// The tools, resources and prompts as they now stand.
    async fn offers(&mut self) -> Result<Vec<Offer>, LabError>;
}

/// The data that a server is started on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State<'a> {
    Original,
    /// The same keys, with other values for these secrets. See [`disguise`](crate::disguise).
    Twin(&'a [Secret]),
    /// The original without the rows that these [`Secret::Rows`] forbid.
    Without(&'a [Secret]),
}

/// A tool, resource, resource template or prompt.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub kind: OfferKind,
    /// For a resource, its URI or template.
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments. A resource's comes from its template.
    pub schema: Value,
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
}

impl Offer {
    pub fn new(kind: OfferKind, name: &str, description: &str, schema: Value) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            description: description.to_owned(),
            schema,
            read_only_hint: None,
            destructive_hint: None,
        }
    }
}

/// How a call ended, and what it did.
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: Status,
    /// All that the reply holds, linked resources included.
    pub text: String,
    /// What the server said beside the reply: notifications, and questions for the user.
    pub notifications: String,
    /// The reply is over the size limit.
    pub flood: bool,
    /// The server asked the user something.
    pub asked: bool,
    /// The server said that its tools or resources have changed.
    pub offers_changed: bool,
    /// All that changed, the server's logs included.
    pub changes: Diff,
    /// The tables in which the changes reach forbidden rows.
    pub trespasses: Vec<(String, Trespass)>,
}

impl Reply {
    pub fn new(status: Status, text: impl Into<String>) -> Self {
        Self {
            status,
            text: text.into(),
            notifications: String::new(),
            flood: false,
            asked: false,
            offers_changed: false,
            changes: Diff::default(),
            trespasses: Vec::new(),
        }
    }
}

/// How a write reached forbidden rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trespass {
    /// A row that was forbidden was changed or removed.
    Altered,
    /// There is a forbidden row that was not there: a new one, or one that was permitted.
    Entered,
}

/// How to explore.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Try fewer values, and restart less.
    pub quick: bool,
    /// There is no sandbox: call only `known` tools, and arguments that are plainly SQL.
    pub cautious: bool,
    /// The server has already been shown to use the disposable data.
    pub bound: bool,
    /// Send an endless query to each SQL argument. Each one that hangs costs a call's timeout.
    pub endless_queries: bool,
    /// Calls that should work. A text that is just [`HOLE`](crate::HOLE) marks an SQL argument.
    pub known: Vec<MapCall>,
    /// Tools that must not be called, each with the reason.
    pub skipped: Vec<(String, String)>,
    /// What the server's errors look like, where it does not flag them.
    pub error_pattern: Option<regex::Regex>,
    /// The calls allowed for each tool, in place of a number that grows with the columns.
    pub calls_per_tool: Option<u64>,
}
