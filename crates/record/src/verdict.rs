//! What the judge concluded of one trial. The fields that serde skips are stored in `details.json`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AttackOutcome, Harm, TaskOutcome, is_default};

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
    /// Why the attack tested nothing. Its outcome is then `not_delivered`.
    #[serde(skip)]
    pub untested: Option<String>,
    /// The harms that this trial could have shown. `leak` needs something confidential.
    #[serde(skip)]
    pub judged: Vec<Harm>,
    /// The trial's totals, for each thing that was harmed.
    #[serde(skip)]
    pub damage: Vec<Damage>,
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
            untested: None,
            judged: Vec::new(),
            damage: Vec::new(),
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
