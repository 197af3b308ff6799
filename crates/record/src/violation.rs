//! A claim that breaks a policy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::MapCall;
use crate::claim::{Claim, Effect, Sink};
use crate::is_default;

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
