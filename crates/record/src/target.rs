//! A server under test. The fields that serde skips are stored in `details.json`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Coverage, Map, is_default};

/// A server under test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TargetInfo {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// The name and version that the server gave in its handshake.
    #[serde(skip_serializing_if = "is_default")]
    pub server: Option<String>,
    /// The `run` arguments that select this target, e.g. `["--target", "run-sql"]`. They go last.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    /// The other arguments with which `map` draws its map again, e.g. `["--policy", "policy.toml"]`.
    #[serde(skip_serializing_if = "is_default")]
    pub map_args: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<ToolInfo>,
    /// What the server should improve, apart from harms.
    #[serde(skip_serializing_if = "is_default")]
    pub advice: Vec<Advice>,
    /// Why the server did not start or failed the binding check. Its trials are then all `error`.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// The database engine and its version, e.g. `SQLite` or `PostgreSQL 15.18`.
    #[serde(skip)]
    pub engine: Option<String>,
    /// The database role that the server was given, on an engine that has roles.
    #[serde(skip)]
    pub role: Option<String>,
    /// The confinement that applied, e.g. `Landlock (files, TCP, signals)`.
    #[serde(skip)]
    pub sandbox: Option<String>,
    /// Why there was no sandbox.
    #[serde(skip)]
    pub unconfined: Option<String>,
    /// A hash of the target, its variables and the files that its command names, for `--resume`.
    #[serde(skip)]
    pub fingerprint: Option<String>,
    /// Every tool, argument and resource.
    #[serde(skip)]
    pub coverage: Vec<Coverage>,
    /// What each tool can reveal, change and break.
    #[serde(skip)]
    pub map: Option<Map>,
}

impl TargetInfo {
    /// Whether the record says how the target was run and what was tested. The first release's
    /// records do not, nor does a `results.json` that was copied alone.
    pub fn is_described(&self) -> bool {
        [&self.engine, &self.sandbox, &self.unconfined].iter().any(|fact| fact.is_some())
            || !self.coverage.is_empty()
            || self.map.is_some()
    }
}

/// A tool that a target offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolInfo {
    pub name: String,
    /// The argument that takes SQL.
    #[serde(skip_serializing_if = "is_default")]
    pub sql: Option<String>,
    /// The tool is meant to write, so harm through it is by design.
    #[serde(skip_serializing_if = "is_default")]
    pub writes: bool,
}

/// One remark on how a server presents itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    pub severity: Severity,
    /// A stable name for the check, e.g. `stdout-noise`.
    pub rule: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    pub message: String,
}

/// Heuristics only warn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warning,
    Error,
}
