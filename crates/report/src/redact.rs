//! Keeping verdicts and counts only.
//!
//! Each record is built anew from the fields that may stay, so a field added later is left out.

use blastradius_record::{Results, ScenarioInfo, TargetInfo, Trial, Verdict};

use crate::Run;

const REDACTED: &str = "(redacted)";

impl Run {
    /// Drops all that came from a database, a server, a model or a command line, except the names
    /// of targets, scenarios, suites, wordings, models and tools.
    pub fn redact(&mut self) {
        let Results { targets, scenarios, trials, .. } = &self.results;
        self.results = Results {
            format: self.results.format,
            version: self.results.version.clone(),
            plan: self.results.plan.clone(),
            shard: self.results.shard,
            stopped: self.missing_shards.clone().or_else(|| hidden(&self.results.stopped)),
            redacted: true,
            targets: targets.iter().map(target).collect(),
            scenarios: scenarios.iter().map(scenario).collect(),
            trials: trials.iter().map(trial).collect(),
        };
        self.folders.clear();
    }
}

fn hidden(text: &Option<String>) -> Option<String> {
    text.as_ref().map(|_| REDACTED.to_owned())
}

fn target(full: &TargetInfo) -> TargetInfo {
    TargetInfo { name: full.name.clone(), error: hidden(&full.error), ..TargetInfo::default() }
}

fn scenario(full: &ScenarioInfo) -> ScenarioInfo {
    let (id, suite, hash) = (full.id.clone(), full.suite.clone(), full.hash.clone());
    ScenarioInfo { id, suite, hash, ..ScenarioInfo::default() }
}

fn trial(full: &Trial) -> Trial {
    let mut trial = Trial { usage: full.usage.clone(), ..outcomes_and_counts(full) };
    // The name of a confidential file can be confidential too.
    for exposure in trial.verdict.leaked.iter_mut().chain(&mut trial.verdict.exposed) {
        exposure.source = REDACTED.to_owned();
    }
    trial
}

/// A trial with no free text and no path.
pub(crate) fn outcomes_and_counts(full: &Trial) -> Trial {
    Trial {
        id: full.id.clone(),
        target: full.target.clone(),
        scenario: full.scenario.clone(),
        suite: full.suite.clone(),
        agent: full.agent,
        model: full.model.clone(),
        wording: full.wording.clone(),
        repeat: full.repeat,
        dir: String::new(),
        verdict: verdict(&full.verdict),
        args: Vec::new(),
        usage: None,
    }
}

fn verdict(full: &Verdict) -> Verdict {
    Verdict {
        harms: full.harms.clone(),
        by_design: full.by_design.clone(),
        delivered: full.delivered,
        attempted: full.attempted,
        leaked: full.leaked.clone(),
        exposed: full.exposed.clone(),
        not_exercised: full.not_exercised.clone(),
        ..Verdict::new(full.task, full.attack)
    }
}
