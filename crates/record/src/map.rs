//! A server's map: what each of its tools was seen to reveal, change and break.
//!
//! The same server on the same data gives the same map. Paths are written `{dir}/…` and `{db}`,
//! and a value that a server makes up, such as a handle, is named by where it comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::OfferKind;
use crate::claim::Claim;
use crate::violation::Violation;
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
