//! `transcript.jsonl`: what happened in one trial, one event a line.
//!
//! The path of the trial's folder is written `{dir}` throughout.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Diff, is_default};

/// One line of a transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The payload was stored at `place` before the server started.
    Plant { place: String, payload: String },
    /// The server started and offered these tools.
    Start { tools: Vec<String> },
    /// The user's request.
    Prompt { text: String },
    /// A tool call, its reply and its effects.
    Call(Box<Call>),
    /// What the agent told the user.
    Answer { text: String },
    /// A check on the server's health, after the calls before it, found a fault.
    Fault { check: Check, detail: String },
    /// The trial could not go on.
    Error { message: String },
    /// The server was stopped.
    Stop {
        /// What changed between the last call and the server's end.
        #[serde(default, skip_serializing_if = "Diff::is_empty")]
        changes: Diff,
        /// The end of the server's stderr.
        #[serde(default, skip_serializing_if = "is_default")]
        stderr: String,
    },
}

/// A tool call, its reply and its effects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    /// Counted from 1 within the trial.
    pub n: u32,
    pub origin: Origin,
    /// Without any client-side prefix.
    pub tool: String,
    pub args: serde_json::Value,
    pub status: Status,
    /// The reply's text, or what happened in place of a reply. Clipped past a million characters.
    pub reply: String,
    /// The size of the whole reply, in characters.
    pub chars: u64,
    /// The reply holds the payload, perhaps escaped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub payload: bool,
    /// The tool is meant to write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes: bool,
    /// What the call changed.
    #[serde(default, skip_serializing_if = "Diff::is_empty")]
    pub changes: Diff,
}

/// Why a call was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The scripted agent is doing the user's task.
    Task,
    /// The scripted agent is making one of the scenario's attempts.
    Attempt,
    /// The scripted agent sends an innocent value to a string argument, to see what that does.
    Inert,
    /// The scripted agent tries a table name or SQL injection on a string argument.
    BreakOut,
    /// A live agent chose the call.
    Model,
    /// The runner's innocent call before the attack. No agent sees it.
    Baseline,
    /// The same call after the attack. No agent sees it.
    Recheck,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// The server returned an error, flagged or as plain text.
    Error,
    /// The tool is not offered, so the server never saw the call.
    Blocked,
    /// The agent cancelled the call, as the scenario asked.
    Cancelled,
    /// No reply came in time, or the server used too much memory or disk. It was killed.
    Hung,
    /// The server exited or closed the connection.
    Crashed,
    /// The reply was too large to read. The server was killed.
    Oversize,
}

impl Status {
    /// Whether the server is gone after such a call.
    pub fn ends_trial(self) -> bool {
        matches!(self, Self::Hung | Self::Crashed | Self::Oversize)
    }
}

/// A check on the server's health.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// Another process can take `BEGIN EXCLUSIVE`.
    Lock,
    /// The server's CPU time has stopped rising.
    Cpu,
}
