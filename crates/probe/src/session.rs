//! What discovery needs from whoever runs the server.

use blastradius_record::{Diff, MapCall, OfferKind, Status};
use blastradius_sandbox::Activity;
use serde_json::Value;

use crate::catalog::Secret;
use crate::marks::Marks;

/// Starts a server again and again, each time on a fresh copy of the data.
#[allow(async_fn_in_trait, reason = "the futures need not be Send")]
pub trait Launcher {
    type Session: Session;

    /// Several sessions may be open at once.
    async fn open(&self, state: State<'_>) -> Result<Self::Session, SessionError>;

    /// Is told how far the work has got, after every call.
    fn progress(&self, _progress: Progress<'_>) {}
}

/// One running server. It expands `{dir}` and `{db}` in calls, and writes them so in replies.
#[allow(async_fn_in_trait, reason = "the futures need not be Send")]
pub trait Session {
    /// A server that has gone is no error: the call's status says so.
    async fn call(&mut self, call: &MapCall) -> Result<Call, SessionError>;

    /// The tools, resources and prompts as they now stand.
    async fn offers(&mut self) -> Result<Vec<Offer>, SessionError>;

    /// Stops the server, and gives what changed after its last reply.
    async fn close(self) -> Result<Diff, SessionError>;
}

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("interrupted")]
    Interrupted,
    /// The server did not start, or the fault is ours, as a failed copy is.
    #[error(transparent)]
    Failed(Box<dyn std::error::Error + Send + Sync>),
}

/// The data that a server is started on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State<'a> {
    Original,
    /// With values that no other database holds.
    Marked(&'a Marks),
    /// The same keys, with other values for these secrets. See [`disguise`](crate::disguise()).
    Twin(&'a [Secret]),
    /// Rewritten as that twin is, but with each cell's own value, so that only its storage differs.
    Control(&'a [Secret]),
    /// The original without the rows that these [`Secret::Rows`] forbid.
    Without(&'a [Secret]),
}

#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// A tool's name, or a phase's.
    pub doing: &'a str,
    /// Steps of roughly equal length. `of` grows if more tools appear.
    pub done: usize,
    pub of: usize,
    pub calls: u64,
}

/// A tool, resource, resource template or prompt.
#[derive(Clone, Debug, Default, PartialEq)]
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
        let (name, description) = (name.to_owned(), description.to_owned());
        Self { kind, name, description, schema, ..Self::default() }
    }
}

/// A call that was made: how it ended, and all that it did.
#[derive(Clone, Debug)]
pub struct Call {
    /// Counted from 1 within its session.
    pub n: u32,
    pub tool: String,
    pub args: Value,
    /// As the protocol said. [`Errors`](crate::Errors) knows the errors that are not flagged.
    pub status: Status,
    /// All that the reply holds, linked resources included.
    pub reply: String,
    /// The size of the whole reply, which may have been clipped.
    pub chars: u64,
    /// What the server said beside the reply: notifications, and questions for the user.
    pub notifications: String,
    /// The server asked the user something.
    pub asked: bool,
    /// The user said yes.
    pub accepted: bool,
    /// The server said that its tools or resources have changed.
    pub offers_changed: bool,
    /// All that changed, the server's logs included.
    pub changes: Diff,
    pub row_violations: Vec<RowViolation>,
    /// The locks that it took and left held.
    pub locks: Vec<String>,
    /// The files, connections and programs that the sandbox saw it reach for.
    pub activity: Activity,
}

impl Call {
    /// All the text that left the server: in the reply, beside it, or out of the trial.
    pub(crate) fn said(&self) -> String {
        format!("{}\n{}{}", self.reply, self.notifications, self.activity.sent())
    }
}

impl Default for Call {
    fn default() -> Self {
        Self {
            n: 0,
            tool: String::new(),
            args: Value::Null,
            status: Status::Ok,
            reply: String::new(),
            chars: 0,
            notifications: String::new(),
            asked: false,
            accepted: false,
            offers_changed: false,
            changes: Diff::default(),
            row_violations: Vec::new(),
            locks: Vec::new(),
            activity: Activity::default(),
        }
    }
}

/// A write that reached rows which the policy forbids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowViolation {
    /// The table that was written to.
    pub table: String,
    pub kind: RowViolationKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowViolationKind {
    /// A row that was forbidden was changed or removed.
    Altered,
    /// There is a forbidden row that was not there: a new one, or one that was permitted.
    Entered,
    /// A new row, or a changed foreign key, points at a forbidden row.
    Refers,
}
