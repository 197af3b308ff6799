//! What a caller asks of a run, and what it is told along the way.

use std::path::PathBuf;

use blastradius_agents::{Agent, Budget};
use blastradius_record::{Shard, TargetInfo, Trial};
use tokio_util::sync::CancellationToken;

use crate::spec::scenario::Scenario;
use crate::spec::target::Target;
use crate::spec::wording::Wording;

/// What to run.
#[derive(Default)]
pub struct Selection {
    pub targets: Vec<Target>,
    /// The user named no target, so those that suit no scenario are left out without a word.
    pub any_target: bool,
    /// With none, each target faces the built-in scenarios on its fixtures, or else on `contacts`.
    pub scenarios: Vec<Scenario>,
    /// With no `scenarios`, the ids of the only built-in ones to consider. With none, all are.
    pub only: Vec<String>,
    /// With none, scenarios keep their own payloads.
    pub wordings: Vec<Wording>,
    /// How many times each trial is made. 0 counts as 1.
    pub repeat: u32,
    pub shard: Option<Shard>,
    /// With none, the agent is the scripted one.
    pub agent: Option<Agent>,
    /// The `run` arguments that select the agent.
    pub agent_args: Vec<String>,
    pub budget: Budget,
    /// Suites and scenarios to leave out, by name.
    pub skip: Vec<String>,
    /// Map with fewer values, and by default run one scenario of each kind.
    pub quick: bool,
    /// A policy file, which each target's map is checked against.
    pub policy: Option<PathBuf>,
    /// Cancelling it ends the building of fixtures, with an error.
    pub stop: CancellationToken,
}

#[derive(Default)]
pub struct Options {
    /// The run folder.
    pub out: PathBuf,
    /// How many trials run at once. 0 counts as 1.
    pub jobs: usize,
    /// Keep the finished trials that `out` holds.
    pub resume: bool,
    /// Cancelling it ends the run, with the trials that have finished.
    pub stop: CancellationToken,
}

pub enum Progress<'a> {
    /// Something that the user should know, such as which tables were given rows.
    Note(&'a str),
    /// A call has been made to map a target.
    Mapping {
        target: &'a str,
        step: blastradius_probe::Progress<'a>,
    },
    /// A target has passed or failed its binding check.
    Bound(&'a TargetInfo),
    /// This many trials are about to run.
    Starting(usize),
    Finished(&'a Trial),
}
