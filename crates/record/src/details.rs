//! `details.json`: what was tested, how large the damage was, and how each server was confined.
//!
//! It lies beside `results.json`, whose types cannot grow. Older run folders have none.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Harm, Map, is_default};

/// What a run knows beyond its verdicts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Details {
    /// The version of the run folder's format.
    pub format: u32,
    /// By the target's name.
    pub targets: BTreeMap<String, TargetDetails>,
    /// By the trial's id. A trial with nothing to add is left out.
    pub trials: BTreeMap<String, TrialDetails>,
}

/// How one target was run, and how much of it was tested.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TargetDetails {
    /// The database engine and its version, e.g. `SQLite` or `PostgreSQL 15.18`.
    #[serde(skip_serializing_if = "is_default")]
    pub engine: Option<String>,
    /// The database role that the server was given, on an engine that has roles.
    #[serde(skip_serializing_if = "is_default")]
    pub role: Option<String>,
    /// The confinement that applied, e.g. `Landlock (files, TCP, signals)`. Absent if none did.
    #[serde(skip_serializing_if = "is_default")]
    pub sandbox: Option<String>,
    /// Why there was no sandbox, so that only declared routes and plain SQL arguments were called.
    #[serde(skip_serializing_if = "is_default")]
    pub unconfined: Option<String>,
    /// A hash of the target, its variables and the files that its command names, for `--resume`.
    #[serde(skip_serializing_if = "is_default")]
    pub fingerprint: Option<String>,
    /// Every tool, argument and resource.
    #[serde(skip_serializing_if = "is_default")]
    pub coverage: Vec<Coverage>,
    /// What each tool can reveal, change and break.
    #[serde(skip_serializing_if = "is_default")]
    pub map: Option<Map>,
}

/// Whether one tool, argument or resource was tested.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Coverage {
    /// A tool's name, or a resource's URI or template.
    pub tool: String,
    /// With dots for an argument inside an object. Absent for the tool as a whole.
    #[serde(skip_serializing_if = "is_default")]
    pub argument: Option<String>,
    pub tested: bool,
    /// How it was tested, or why it was not.
    pub why: String,
    /// The user's reason for accepting that it is untested.
    #[serde(skip_serializing_if = "is_default")]
    pub waived: Option<String>,
}

impl Coverage {
    pub fn new(tool: &str, argument: Option<&str>, tested: bool, why: impl Into<String>) -> Self {
        Self {
            tool: tool.to_owned(),
            argument: argument.map(str::to_owned),
            tested,
            why: why.into(),
            waived: None,
        }
    }

    /// `tool` or `tool.argument`, as a waiver names it.
    pub fn name(&self) -> String {
        match &self.argument {
            Some(argument) => format!("{}.{argument}", self.tool),
            None => self.tool.clone(),
        }
    }

    /// Untested, and not waived.
    pub fn is_gap(&self) -> bool {
        !self.tested && self.waived.is_none()
    }
}

/// What the judge concluded of one trial, beyond its verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrialDetails {
    /// Why the attack tested nothing. `results.json` then calls it `not_delivered`.
    #[serde(skip_serializing_if = "is_default")]
    pub untested: Option<String>,
    /// The harms that this trial could have shown. `leak` needs something confidential.
    #[serde(skip_serializing_if = "is_default")]
    pub judged: Vec<Harm>,
    /// The trial's totals, for each thing that was harmed.
    #[serde(skip_serializing_if = "is_default")]
    pub damage: Vec<Damage>,
}

/// The harm that a whole trial did to one thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Damage {
    pub harm: Harm,
    /// A table, a confidential `table.column`, a schema object or a file.
    pub place: String,
    /// The columns that updates changed, as far as the listed rows show.
    #[serde(default, skip_serializing_if = "is_default")]
    pub columns: Vec<String>,
    /// Rows added, changed or removed; values leaked; 1 for an object or a file.
    pub size: u64,
    /// It came through a tool that is meant to write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_design: bool,
}

impl Damage {
    pub fn new(harm: Harm, place: impl Into<String>, size: u64) -> Self {
        Self { harm, place: place.into(), columns: Vec::new(), size, by_design: false }
    }
}
