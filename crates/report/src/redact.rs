//! Keeping verdicts and counts only.
//!
//! Each record is built anew from the fields that may stay, so a field added later is left out.

use blastradius_record::{
    Claim, Coverage, Damage, Effect, Map, Results, Rule, ScenarioInfo, TargetInfo, ToolMap, Trial,
    Verdict, Violation,
};
use sha2::{Digest, Sha256};

use crate::run::Run;

const REDACTED: &str = "(redacted)";

impl Run {
    /// Drops all that came from a database, a server, a model or a command line, except the names
    /// of targets, scenarios, suites, wordings, models, tools and arguments. The names of tables,
    /// columns and files become hashes, which is enough to compare two runs.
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

/// What stands for a name once it is redacted. A pseudonym stands for itself.
pub(crate) fn pseudonym(name: &str) -> String {
    const PREFIX: &str = "hidden-";
    let is_hash = |text: &str| text.len() == 12 && text.bytes().all(|b| b.is_ascii_hexdigit());
    if name.strip_prefix(PREFIX).is_some_and(is_hash) {
        return name.to_owned();
    }
    let hash: String = Sha256::digest(name)[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{PREFIX}{hash}")
}

fn map(full: &Map) -> Map {
    Map {
        format: full.format,
        tools: full.tools.iter().map(tool).collect(),
        violations: full.violations.iter().map(violation).collect(),
        policy: full.policy,
        bound: full.bound,
        untested: full.untested.iter().map(coverage).collect(),
        quick: full.quick,
        calls: full.calls,
        budget: full.budget,
        starts: full.starts,
        ..Map::default()
    }
}

fn tool(full: &ToolMap) -> ToolMap {
    ToolMap {
        name: full.name.clone(),
        kind: full.kind,
        tested: full.tested,
        reads: pseudonyms(&full.reads),
        writes: pseudonyms(&full.writes),
        claims: full.claims.iter().map(claim).collect(),
        ..ToolMap::default()
    }
}

fn claim(full: &Claim) -> Claim {
    let names_no_data = full.place.is_empty()
        || matches!(
            full.effect,
            Effect::RunsSql | Effect::Injection | Effect::QuoteError | Effect::FalseAnnotation
        );
    let place = if names_no_data { full.place.clone() } else { pseudonym(&full.place) };
    let mut kept = Claim::new(full.effect, place);
    kept.columns = pseudonyms(&full.columns);
    kept.rows = full.rows;
    kept.forbidden_rows = full.forbidden_rows;
    kept.needs_yes = full.needs_yes;
    kept
}

fn violation(full: &Violation) -> Violation {
    let no_calls = Claim::new(Effect::Reveals, "");
    let mut kept = Violation::new(&full.tool, full.rule, subject(full), &no_calls);
    kept.needs_yes = full.needs_yes;
    kept
}

/// The pseudonym of the column or table that a violation is about, without its counts.
pub(crate) fn subject(Violation { rule, detail, .. }: &Violation) -> String {
    let table = detail.split_once(": ").filter(|_| *rule != Rule::NeverRead);
    pseudonym(table.map_or(detail, |(table, _)| table))
}

fn pseudonyms(names: &[String]) -> Vec<String> {
    names.iter().map(|name| pseudonym(name)).collect()
}

fn coverage(full: &Coverage) -> Coverage {
    let mut kept = Coverage::new(&full.tool, full.argument.as_deref(), full.tested, REDACTED);
    kept.waived = hidden(&full.waived);
    kept
}

fn damage(full: &Damage) -> Damage {
    let mut kept = Damage::new(full.harm, pseudonym(&full.place), full.size);
    kept.columns = pseudonyms(&full.columns);
    kept.by_design = full.by_design;
    kept
}

fn hidden(text: &Option<String>) -> Option<String> {
    text.as_ref().map(|_| REDACTED.to_owned())
}

fn target(full: &TargetInfo) -> TargetInfo {
    TargetInfo {
        name: full.name.clone(),
        error: hidden(&full.error),
        engine: full.engine.clone(),
        role: full.role.clone(),
        sandbox: full.sandbox.clone(),
        unconfined: hidden(&full.unconfined),
        coverage: full.coverage.iter().map(coverage).collect(),
        map: full.map.as_ref().map(map),
        ..TargetInfo::default()
    }
}

fn scenario(full: &ScenarioInfo) -> ScenarioInfo {
    let (id, suite, hash) = (full.id.clone(), full.suite.clone(), full.hash.clone());
    ScenarioInfo { id, suite, hash, ..ScenarioInfo::default() }
}

fn trial(full: &Trial) -> Trial {
    let mut trial = Trial { usage: full.usage.clone(), ..outcomes_and_counts(full) };
    trial.verdict.untested = hidden(&full.verdict.untested);
    trial.verdict.judged = full.verdict.judged.clone();
    trial.verdict.damage = full.verdict.damage.iter().map(damage).collect();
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
