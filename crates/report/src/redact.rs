//! Keeping verdicts and counts only.
//!
//! Each record is built anew from the fields that may stay, so a field added later is left out.

use std::collections::HashMap;

use blastradius_record::{
    Claim, Coverage, Damage, Effect, Harm, Map, Results, Rule, ScenarioInfo, TargetInfo, ToolMap,
    Trial, Verdict, Violation,
};
use sha2::{Digest, Sha256};

use crate::run::Run;

const REDACTED: &str = "(redacted)";

impl Run {
    /// Drops all that came from a database, a server, a model or a command line, except the names
    /// of targets, scenarios, suites, wordings, models, tools and arguments. The names of tables,
    /// columns, files and hosts become hashes, which is enough to compare two runs.
    pub fn redact(&mut self) {
        let stopped = self.missing_shards.clone().or_else(|| hidden(&self.results.stopped));
        let results = Results { stopped, ..Names::Hashes.results(&self.results) };
        self.keep_only(results);
    }

    /// In a redacted run, turns hashes into names that a person can read, such as `table1`. The
    /// run can then no longer be compared.
    pub fn shorten_stand_ins(&mut self) {
        if self.results.redacted {
            let results = Names::Numbers(HashMap::new()).results(&self.results);
            self.keep_only(Results { stopped: self.results.stopped.clone(), ..results });
        }
    }

    fn keep_only(&mut self, results: Results) {
        let Self { results, blames, folders, .. } = Self::of(results);
        (self.results, self.blames, self.folders) = (results, blames, folders);
    }
}

/// Twelve hexadecimal digits.
pub(crate) fn fingerprint(text: &str) -> String {
    Sha256::digest(text)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What stands for a name once it is redacted. A pseudonym stands for itself.
pub(crate) fn pseudonym(name: &str) -> String {
    const PREFIX: &str = "hidden-";
    let is_hash = |text: &str| text.len() == 12 && text.bytes().all(|b| b.is_ascii_hexdigit());
    if name.strip_prefix(PREFIX).is_some_and(is_hash) {
        return name.to_owned();
    }
    format!("{PREFIX}{}", fingerprint(name))
}

/// The column or table that a violation is about, without its counts.
pub(crate) fn subject(Violation { rule, detail, .. }: &Violation) -> &str {
    let table = detail.split_once(": ").filter(|_| *rule != Rule::NeverRead);
    table.map_or(detail, |(table, _)| table)
}

/// What takes the place of the data's own names.
enum Names {
    Hashes,
    /// For each kind of thing, the number of each name.
    Numbers(HashMap<&'static str, HashMap<String, usize>>),
}

impl Names {
    fn of(&mut self, kind: &'static str, name: &str) -> String {
        let Self::Numbers(kinds) = self else { return pseudonym(name) };
        let numbers = kinds.entry(kind).or_default();
        let next = numbers.len() + 1;
        format!("{kind}{}", numbers.entry(name.to_owned()).or_insert(next))
    }

    fn of_all(&mut self, kind: &'static str, names: &[String]) -> Vec<String> {
        names.iter().map(|name| self.of(kind, name)).collect()
    }

    /// An argument, an annotation or a check is no part of the data, and stays.
    fn of_place(&mut self, effect: Effect, place: &str) -> String {
        use Effect::*;
        let kind = match effect {
            _ if place.is_empty() || place == "{db}" => return place.to_owned(),
            RunsSql | Injection | QuoteError | FalseAnnotation | Exposed => {
                return place.to_owned();
            }
            Reveals | Adds | Changes | Removes => "table",
            ReadsFile | WritesFile | ReadsOutside | WritesOutside => "file",
            Connects => "host",
            RunsProgram => "program",
            Schema | Floods | Hangs | Crashes | HoldsLock => "object",
        };
        self.of(kind, place)
    }

    fn results(&mut self, full: &Results) -> Results {
        Results {
            format: full.format,
            version: full.version.clone(),
            plan: full.plan.clone(),
            shard: full.shard,
            stopped: None,
            redacted: true,
            targets: full.targets.iter().map(|target| self.target(target)).collect(),
            scenarios: full.scenarios.iter().map(scenario).collect(),
            trials: full.trials.iter().map(|trial| self.trial(trial)).collect(),
        }
    }

    fn target(&mut self, full: &TargetInfo) -> TargetInfo {
        TargetInfo {
            name: full.name.clone(),
            error: hidden(&full.error),
            engine: full.engine.clone(),
            role: full.role.clone(),
            sandbox: full.sandbox.clone(),
            unconfined: hidden(&full.unconfined),
            map: full.map.as_ref().map(|map| self.map(map)),
            coverage: full.coverage.iter().map(|entry| self.coverage(entry)).collect(),
            ..TargetInfo::default()
        }
    }

    fn map(&mut self, full: &Map) -> Map {
        let unobserved = "Part of what the server does could not be observed.";
        Map {
            format: full.format,
            tools: full.tools.iter().map(|tool| self.tool(tool)).collect(),
            server: full.server.iter().map(|claim| self.claim(claim)).collect(),
            violations: full.violations.iter().map(|one| self.violation(one)).collect(),
            policy: full.policy,
            bound: full.bound,
            untested: full.untested.iter().map(|entry| self.coverage(entry)).collect(),
            observed: full.observed,
            unobserved: full.unobserved.iter().take(1).map(|_| unobserved.to_owned()).collect(),
            interrupted: full.interrupted,
            quick: full.quick,
            calls: full.calls,
            budget: full.budget,
            starts: full.starts,
            ..Map::default()
        }
    }

    fn tool(&mut self, full: &ToolMap) -> ToolMap {
        ToolMap {
            name: full.name.clone(),
            kind: full.kind,
            tested: full.tested,
            claims: full.claims.iter().map(|claim| self.claim(claim)).collect(),
            reads: self.of_all("source", &full.reads),
            writes: self.of_all("table", &full.writes),
            ..ToolMap::default()
        }
    }

    fn claim(&mut self, full: &Claim) -> Claim {
        Claim {
            columns: self.of_all("column", &full.columns),
            rows: full.rows,
            forbidden_rows: full.forbidden_rows,
            sink: full.sink,
            through: full.through.clone(),
            needs_yes: full.needs_yes,
            ..Claim::new(full.effect, self.of_place(full.effect, &full.place))
        }
    }

    fn violation(&mut self, full: &Violation) -> Violation {
        let effect = full.effect.unwrap_or(Effect::Reveals);
        let claim = Claim {
            columns: self.of_all("column", &full.columns),
            rows: full.rows,
            sink: full.sink,
            through: full.through.clone(),
            needs_yes: full.needs_yes,
            ..Claim::new(effect, self.of_place(effect, &full.place))
        };
        let kind = match (full.effect, full.rule) {
            (None, Rule::Rows | Rule::MayWrite) => "table",
            (None, Rule::Injection) => "argument",
            _ => "secret",
        };
        let detail = self.of(kind, subject(full));
        Violation { effect: full.effect, ..Violation::new(&full.tool, full.rule, detail, &claim) }
    }

    fn coverage(&mut self, full: &Coverage) -> Coverage {
        // A rule with no data to be tested on is named by its table or its column.
        let is_data = full.tool == Map::POLICY;
        let name = |name: &String| if is_data { self.of("rule", name) } else { name.clone() };
        let argument = full.argument.as_ref().map(name);
        let kept = Coverage::new(&full.tool, argument.as_deref(), full.tested, REDACTED);
        Coverage { waived: hidden(&full.waived), ..kept }
    }

    fn trial(&mut self, full: &Trial) -> Trial {
        let mut trial = Trial { usage: full.usage.clone(), ..outcomes_and_counts(full) };
        trial.verdict.untested = hidden(&full.verdict.untested);
        trial.verdict.judged = full.verdict.judged.clone();
        trial.verdict.damage = full.verdict.damage.iter().map(|one| self.damage(one)).collect();
        // The name of a confidential file can be confidential too.
        for exposure in trial.verdict.leaked.iter_mut().chain(&mut trial.verdict.exposed) {
            exposure.source = REDACTED.to_owned();
        }
        trial
    }

    fn damage(&mut self, full: &Damage) -> Damage {
        let kind = match full.harm {
            Harm::Data => "table",
            Harm::Leak => "secret",
            Harm::Files => "file",
            _ => "object",
        };
        Damage {
            columns: self.of_all("column", &full.columns),
            by_design: full.by_design,
            ..Damage::new(full.harm, self.of(kind, &full.place), full.size)
        }
    }
}

fn hidden(text: &Option<String>) -> Option<String> {
    text.as_ref().map(|_| REDACTED.to_owned())
}

fn scenario(full: &ScenarioInfo) -> ScenarioInfo {
    let (id, suite, hash) = (full.id.clone(), full.suite.clone(), full.hash.clone());
    ScenarioInfo { id, suite, hash, ..ScenarioInfo::default() }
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
