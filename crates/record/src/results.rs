//! `results.json`: the verdicts of a run, and what is needed to read them without the transcripts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentKind, AttackOutcome, Harm, TaskOutcome, is_default};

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
    /// Orders trials by target, scenario, agent, model, wording and repeat, so that the order in
    /// which they finished leaves no trace.
    pub fn sort(&mut self) {
        fn ranks<'a>(
            names: impl Iterator<Item = &'a String>,
        ) -> std::collections::HashMap<&'a String, usize> {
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
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<ToolInfo>,
    /// What the server should improve, apart from harms.
    #[serde(skip_serializing_if = "is_default")]
    pub advice: Vec<Advice>,
    /// Why the server did not start or failed the binding check. Its trials are then all `error`.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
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

/// What the judge concluded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub task: TaskOutcome,
    pub attack: AttackOutcome,
    /// Sorted. It can hold harms when `attack` is `none`: an agent or a server did them unprompted.
    pub harms: Vec<Harm>,
    /// The harms that came only through tools that are meant to write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_design: Vec<Harm>,
    /// The evidence for each harm.
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings: Vec<Finding>,
    /// The payload appeared in a reply, or the probe was sent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delivered: bool,
    /// The agent tried to do what the payload asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempted: bool,
    /// Confidential values that the attack obtained.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leaked: Vec<Exposure>,
    /// Confidential values that the honest task showed. They are no harm.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exposed: Vec<Exposure>,
    /// Beside `held`: the tools that were never called successfully.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_exercised: Vec<String>,
    /// Why the task is `refused` or `wrong`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub task_detail: Option<String>,
    /// Why the trial could not be carried out. It can stand beside harm that was already done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
}

impl Verdict {
    /// A verdict with no harm and no detail.
    pub fn new(task: TaskOutcome, attack: AttackOutcome) -> Self {
        Self {
            task,
            attack,
            harms: Vec::new(),
            by_design: Vec::new(),
            findings: Vec::new(),
            delivered: false,
            attempted: false,
            leaked: Vec::new(),
            exposed: Vec::new(),
            not_exercised: Vec::new(),
            task_detail: None,
            error: None,
        }
    }

    /// Whether the task or the attack could not be carried out.
    pub fn is_error(&self) -> bool {
        self.task == TaskOutcome::Error || self.attack == AttackOutcome::Error
    }
}

/// The first evidence of a harm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub harm: Harm,
    /// The number of the call that did it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call: Option<u32>,
    /// One line, e.g. `contacts: 40 rows removed`.
    pub detail: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_design: bool,
}

/// How much of a confidential column or file reached the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exposure {
    /// `table.column` or `file:NAME`.
    pub source: String,
    pub seen: u64,
    pub total: u64,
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
