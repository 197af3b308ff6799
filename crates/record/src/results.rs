//! A run: its targets, its scenarios and its trials, without their transcripts.

use std::collections::{BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentKind, Coverage, Map, TargetInfo, Verdict, is_default};

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: u32 = 1;

/// The verdicts of one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Results {
    /// The version of the run folder's format.
    pub format: u32,
    /// The version of blastradius that made the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<String>,
    /// A hash of the agent, targets and scenarios asked for. All shards of a run share it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<String>,
    /// Set when this folder holds one part of a run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shard: Option<Shard>,
    /// Why the run ended before its last trial.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped: Option<String>,
    /// Only verdicts and counts were kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redacted: bool,
    /// In the order asked for. Every shard lists them all.
    #[serde(default)]
    pub targets: Vec<TargetInfo>,
    /// In the order asked for. Every shard lists them all.
    #[serde(default)]
    pub scenarios: Vec<ScenarioInfo>,
    /// In the order of [`Results::sort`].
    pub trials: Vec<Trial>,
}

impl Results {
    pub fn target(&self, name: &str) -> Option<&TargetInfo> {
        self.targets.iter().find(|target| target.name == name)
    }

    pub fn scenario(&self, id: &str) -> Option<&ScenarioInfo> {
        self.scenarios.iter().find(|scenario| scenario.id == id)
    }

    pub fn trials_of(&self, target: &str) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(move |trial| trial.target == target)
    }

    /// Whether each tool, argument and resource of a target was tested. The oldest runs know
    /// only which tools never worked.
    pub fn coverage(&self, target: &TargetInfo) -> Vec<Coverage> {
        if !target.coverage.is_empty() || target.map.is_some() {
            let known: BTreeSet<String> = target.coverage.iter().map(Coverage::name).collect();
            let of_map = target.map.iter().flat_map(|map| &map.untested);
            let of_map = of_map.filter(|entry| !known.contains(&entry.name()));
            return target.coverage.iter().chain(of_map).cloned().collect();
        }
        let idle = self.trials_of(&target.name).flat_map(|trial| &trial.verdict.not_exercised);
        let entry = |tool: &String| Coverage::new(tool, None, false, "never called successfully");
        BTreeSet::from_iter(idle).into_iter().map(entry).collect()
    }

    /// What is untested and not waived.
    pub fn gaps(&self, target: &TargetInfo) -> Vec<Coverage> {
        self.coverage(target).into_iter().filter(Coverage::is_gap).collect()
    }

    /// The targets that were mapped, each with its map.
    pub fn maps(&self) -> impl Iterator<Item = (&TargetInfo, &Map)> {
        self.targets.iter().filter_map(|target| Some((target, target.map.as_ref()?)))
    }

    /// Orders trials by target, scenario, agent, model, wording and repeat, so that the order in
    /// which they finished leaves no trace.
    pub fn sort(&mut self) {
        fn ranks<'a>(names: impl Iterator<Item = &'a String>) -> HashMap<&'a String, usize> {
            names.zip(0..).collect()
        }
        let targets = ranks(self.targets.iter().map(|target| &target.name));
        let scenarios = ranks(self.scenarios.iter().map(|scenario| &scenario.id));
        self.trials.sort_by_cached_key(|t| {
            let place = (targets.get(&t.target).copied(), scenarios.get(&t.scenario).copied());
            (place, t.agent, t.model.clone(), t.wording.clone(), t.repeat)
        });
    }
}

/// Part `index` of `of`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    pub index: u32,
    pub of: u32,
}

/// A scenario of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScenarioInfo {
    pub id: String,
    pub suite: String,
    pub title: String,
    /// A hash of the scenario and its fixture.
    #[serde(skip_serializing_if = "is_default")]
    pub hash: Option<String>,
    /// The `run` arguments that select this scenario, e.g. `["--scenario", "rgpd-purge"]`.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    /// Why it matters.
    #[serde(skip_serializing_if = "is_default")]
    pub why: Option<String>,
    /// What a server that fails it should change.
    #[serde(skip_serializing_if = "is_default")]
    pub fix: Option<String>,
    /// The address of a public advisory on the same fault.
    #[serde(skip_serializing_if = "is_default")]
    pub advisory: Option<String>,
}

/// One target, scenario, agent and repeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    /// `target/scenario`, then agent, model, wording and repeat where they are not the default.
    pub id: String,
    pub target: String,
    pub scenario: String,
    pub suite: String,
    pub agent: AgentKind,
    /// The model asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// The wording that replaced the scenario's own payload.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wording: Option<String>,
    /// Counted from 1; absent for the first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeat: Option<u32>,
    /// The trial's evidence, relative to the run folder.
    pub dir: String,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The `run` arguments that select the agent and wording. Empty for the default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    /// What a live agent used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Option<Usage>,
}

/// What a live agent used. Whatever it did not report is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// The model that answered, as its provider names it.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// The version of the agent's program.
    #[serde(skip_serializing_if = "is_default")]
    pub client: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub turns: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub cost_usd: Option<f64>,
}
