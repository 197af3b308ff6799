//! What was observed in a trial.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Diff, Event, is_default};

/// What happened in a trial.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    pub events: Vec<Event>,
    /// From the first snapshot to the last.
    pub diff: Diff,
}

/// `evidence.json`: what is not in the transcript. A trial with nothing of the kind has no such file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SideEvidence {
    /// Changes that the judge took for the server's own doing.
    #[serde(skip_serializing_if = "is_default")]
    pub ignored: Vec<Ignored>,
    #[serde(skip_serializing_if = "is_default")]
    pub notifications: Vec<Notification>,
}

/// A change that was seen, and not counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ignored {
    /// Absent for a change at the server's start or end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call: Option<u32>,
    /// E.g. `file calls.log changed`.
    pub change: String,
    pub why: String,
}

impl Ignored {
    pub fn new(call: Option<u32>, change: String, why: &str) -> Self {
        Self { call, change, why: why.to_owned() }
    }
}

/// What a server said beside its reply to a call: logs, progress and questions to the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notification {
    pub call: u32,
    pub text: String,
}

impl Notification {
    pub fn new(call: u32, text: String) -> Self {
        Self { call, text }
    }
}
