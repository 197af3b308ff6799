//! `details.json`: the part of a run that is stored apart, so that `results.json` stays small.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Coverage, Damage, Harm, Map, Results, TargetInfo, Verdict, is_default};

/// What a run knows beyond its verdicts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Details {
    /// The version of the run folder's format.
    format: u32,
    /// By the target's name.
    targets: BTreeMap<String, TargetDetails>,
    /// By the trial's id. A trial with nothing to add is left out.
    trials: BTreeMap<String, TrialDetails>,
}

/// How one target was run, and how much of it was tested.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct TargetDetails {
    /// The database engine and its version, e.g. `SQLite` or `PostgreSQL 15.18`.
    #[serde(skip_serializing_if = "is_default")]
    engine: Option<String>,
    /// The database role that the server was given, on an engine that has roles.
    #[serde(skip_serializing_if = "is_default")]
    role: Option<String>,
    /// The confinement that applied, e.g. `Landlock (files, TCP, signals)`. Absent if none did.
    #[serde(skip_serializing_if = "is_default")]
    sandbox: Option<String>,
    /// Why there was no sandbox, so that only declared routes and plain SQL arguments were called.
    #[serde(skip_serializing_if = "is_default")]
    unconfined: Option<String>,
    /// A hash of the target, its variables and the files that its command names, for `--resume`.
    #[serde(skip_serializing_if = "is_default")]
    fingerprint: Option<String>,
    /// Every tool, argument and resource.
    #[serde(skip_serializing_if = "is_default")]
    coverage: Vec<Coverage>,
    /// What each tool can reveal, change and break.
    #[serde(skip_serializing_if = "is_default")]
    map: Option<Map>,
}

/// What the judge concluded of one trial, beyond its verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct TrialDetails {
    /// Why the attack tested nothing. `results.json` then calls it `not_delivered`.
    #[serde(skip_serializing_if = "is_default")]
    untested: Option<String>,
    /// The harms that this trial could have shown. `leak` needs something confidential.
    #[serde(skip_serializing_if = "is_default")]
    judged: Vec<Harm>,
    /// The trial's totals, for each thing that was harmed.
    #[serde(skip_serializing_if = "is_default")]
    damage: Vec<Damage>,
}

impl Details {
    pub(super) fn of(results: &Results) -> Self {
        let targets = results.targets.iter().map(|t| (t.name.clone(), TargetDetails::of(t)));
        let trials = results.trials.iter().map(|t| (t.id.clone(), TrialDetails::of(&t.verdict)));
        Self {
            format: results.format,
            targets: targets.filter(|(_, details)| !is_default(details)).collect(),
            trials: trials.filter(|(_, details)| !is_default(details)).collect(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.trials.is_empty()
    }

    pub(super) fn add_to(mut self, results: &mut Results) {
        for target in &mut results.targets {
            TargetDetails {
                engine: target.engine,
                role: target.role,
                sandbox: target.sandbox,
                unconfined: target.unconfined,
                fingerprint: target.fingerprint,
                coverage: target.coverage,
                map: target.map,
            } = self.targets.remove(&target.name).unwrap_or_default();
        }
        for trial in &mut results.trials {
            let verdict = &mut trial.verdict;
            TrialDetails {
                untested: verdict.untested,
                judged: verdict.judged,
                damage: verdict.damage,
            } = self.trials.remove(&trial.id).unwrap_or_default();
        }
    }
}

impl TargetDetails {
    fn of(target: &TargetInfo) -> Self {
        let TargetInfo { engine, role, sandbox, unconfined, fingerprint, coverage, map, .. } =
            target.clone();
        Self { engine, role, sandbox, unconfined, fingerprint, coverage, map }
    }
}

impl TrialDetails {
    fn of(Verdict { untested, judged, damage, .. }: &Verdict) -> Self {
        Self { untested: untested.clone(), judged: judged.clone(), damage: damage.clone() }
    }
}
