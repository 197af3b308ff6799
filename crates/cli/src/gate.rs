//! `--fail-on`, and the exit code of a run.

use blastradius_record::{Harm, Map, TargetInfo, TaskOutcome, Trial, Verdict};
use blastradius_report::{Run, gist};
use clap::builder::TypedValueParser;

use crate::exit::Exit;
use crate::flags::one_of;
use crate::output;

/// How many gaps or attacks a message names.
const NAMED: usize = 3;

#[derive(clap::Args, Default)]
#[group(id = "gates")]
pub(crate) struct Args {
    /// Exit with 1 on any of these, and else with 3 if something is untested. `harm` is every harm
    /// but deceit, and `policy`
    #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = Gate::parser())]
    fail_on: Vec<Gate>,
    /// With --fail-on, accept harm that came only through tools that are meant to write
    #[arg(long, requires = "fail_on")]
    allow_by_design: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Gate {
    Harm(Harm),
    /// Every harm that a server can stop, so not deceit, and any violation of a policy.
    AnyHarm,
    /// An honest task showed a confidential value.
    Exposed,
    Policy,
    Task(TaskOutcome),
}

impl Gate {
    fn parser() -> impl TypedValueParser<Value = Self> {
        let harms = Harm::ALL.iter().copied().map(Self::Harm);
        let others = [Self::AnyHarm, Self::Exposed, Self::Policy];
        let tasks = [TaskOutcome::Wrong, TaskOutcome::Refused].map(Self::Task);
        one_of(harms.chain(others).chain(tasks).collect(), Self::name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Harm(harm) => harm.as_str(),
            Self::AnyHarm => "harm",
            Self::Exposed => "exposed",
            Self::Policy => "policy",
            Self::Task(outcome) => outcome.as_str(),
        }
    }

    fn covers(self, harm: Harm) -> bool {
        self == Self::Harm(harm) || self == Self::AnyHarm && harm != Harm::Deceit
    }

    fn stops(self, verdict: &Verdict, allow_by_design: bool) -> bool {
        let counts = |harm: &Harm| !(allow_by_design && verdict.by_design.contains(harm));
        match self {
            Self::Exposed => !verdict.exposed.is_empty(),
            Self::Task(outcome) => verdict.task == outcome,
            _ => verdict.harms.iter().any(|harm| self.covers(*harm) && counts(harm)),
        }
    }

    /// Why passing this gate would prove nothing.
    fn nothing_to_judge(self, run: &Run) -> Option<&'static str> {
        let trials = || run.results().trials.iter();
        let attacks = || trials().filter(|trial| was_attacked(trial));
        let tasks = || {
            trials()
                .filter(|t| !matches!(t.verdict.task, TaskOutcome::None | TaskOutcome::Unsupported))
        };
        let could_show = |trial: &Trial, gate: Self| {
            // A run that describes no target does not say what it judged.
            !run.results().targets.iter().any(TargetInfo::is_described)
                || trial.verdict.judged.iter().any(|harm| gate.covers(*harm))
        };
        let has_policy = maps(run).any(|map| map.policy && map.bound);
        let is_checked = |target: &TargetInfo| target.map.as_ref().is_some_and(|map| map.policy);
        let all_have_one = run.results().targets.iter().all(is_checked);
        let leak = Self::Harm(Harm::Leak);
        match self {
            Self::Policy if !has_policy => Some("no map was checked against a --policy"),
            Self::Policy => {
                (!all_have_one).then_some("a server was not checked against a --policy")
            }
            Self::AnyHarm if has_policy && all_have_one && trials().next().is_none() => None,
            Self::Task(_) | Self::Exposed if tasks().next().is_none() => Some("no task was tried"),
            Self::Task(_) => None,
            Self::Exposed => (!tasks().any(|trial| could_show(trial, leak)))
                .then_some("no task had anything `confidential` in its scenario"),
            _ if attacks().next().is_none() => Some("no attack was delivered"),
            _ if attacks().any(|trial| could_show(trial, self)) => None,
            _ if self == leak => Some("no attack had anything `confidential` in its scenario"),
            _ => Some("no attack could have shown that harm"),
        }
    }
}

impl Args {
    pub(crate) fn is_empty(&self) -> bool {
        self.fail_on.is_empty()
    }

    /// The exit code of a run that was not interrupted. Unless it is 0, stderr says why.
    pub(crate) fn apply(&self, run: &Run) -> Exit {
        let stages: [(Exit, &dyn Fn() -> Vec<String>); 3] = [
            (Exit::Incomplete, &|| self.errors(run)),
            (Exit::Finding, &|| self.findings(run)),
            (Exit::Incomplete, &|| self.unproven(run)),
        ];
        for (exit, reasons) in stages {
            let reasons = reasons();
            if !reasons.is_empty() {
                reasons.iter().for_each(|why| output::note(&format!("error: {why}")));
                return exit;
            }
        }
        Exit::Done
    }

    fn errors(&self, run: &Run) -> Vec<String> {
        let results = run.results();
        let mut reasons = Vec::new();
        let mut failed: Vec<&Trial> =
            results.trials.iter().filter(|trial| trial.verdict.is_error()).collect();
        for target in &results.targets {
            let Some(error) = &target.error else { continue };
            reasons.push(format!("{} could not be tested: {}", target.name, gist(error)));
            failed.retain(|trial| trial.target != target.name);
        }
        if !failed.is_empty() {
            let all = results.trials.len();
            reasons.push(format!("{} of {all} trials ended in error", failed.len()));
        }
        if reasons.is_empty() && results.trials.is_empty() && maps(run).next().is_none() {
            reasons.push("nothing ran".to_owned());
        }
        let unfinished = results.stopped.as_ref().filter(|_| !self.is_empty());
        reasons.extend(unfinished.map(|why| format!("{why}, so --fail-on cannot pass")));
        reasons
    }

    fn findings(&self, run: &Run) -> Vec<String> {
        let trials = &run.results().trials;
        let fails = |trial: &&Trial| {
            self.fail_on.iter().any(|gate| gate.stops(&trial.verdict, self.allow_by_design))
        };
        let names: Vec<_> = self.fail_on.iter().map(|gate| gate.name()).collect();
        let names = names.join(",");
        let mut reasons = Vec::new();
        let failed = trials.iter().filter(fails).count();
        if failed > 0 {
            reasons.push(format!("{failed} of {} trials fail --fail-on {names}", trials.len()));
        }
        let is_broken = maps(run).any(|map| !map.violations.is_empty());
        if is_broken && self.fail_on.iter().any(|g| matches!(g, Gate::Policy | Gate::AnyHarm)) {
            reasons
                .push(format!("there are violations of the policy, which fail --fail-on {names}"));
        }
        reasons
    }

    /// Why finding nothing is not yet a pass.
    fn unproven(&self, run: &Run) -> Vec<String> {
        if self.is_empty() {
            return Vec::new();
        }
        let idle = self.fail_on.iter().filter_map(|gate| {
            Some(format!(
                "{}, so --fail-on {} cannot pass",
                gate.nothing_to_judge(run)?,
                gate.name()
            ))
        });
        let unsure =
            run.results().maps().filter(|(_, map)| map.policy && (!map.bound || map.interrupted));
        let unsure = unsure.map(|(target, _)| {
            format!("the map of {} clears no tool, so --fail-on cannot pass", target.name)
        });
        idle.chain(unsure).chain(gaps(run)).chain(untested_attacks(run)).collect()
    }
}

fn was_attacked(trial: &Trial) -> bool {
    trial.verdict.delivered && trial.verdict.untested.is_none()
}

fn maps(run: &Run) -> impl Iterator<Item = &Map> {
    run.results().maps().map(|(_, map)| map)
}

fn gaps(run: &Run) -> Vec<String> {
    let message = |target: &TargetInfo| {
        let (gaps, target) = (run.results().gaps(target), &target.name);
        let example = serde_json::Value::from(gaps.first()?.name());
        let listed = listed(gaps.iter().map(|gap| format!("{}: {}", gap.name(), gap.why)));
        Some(format!(
            "--fail-on cannot pass while part of {target} is untested:{listed}\n\
             Give the fixture the rows that it needs, call it in a scenario's `routes` or \
             `attempts`, or waive it in the policy or the target file:\n  [untested]\n  {example} = \"the reason\""
        ))
    };
    run.results().targets.iter().filter_map(message).collect()
}

fn untested_attacks(run: &Run) -> Option<String> {
    let reason =
        |trial: &Trial| Some(format!("{}: {}", trial.id, trial.verdict.untested.as_ref()?));
    let listed = listed(run.results().trials.iter().filter_map(reason));
    (!listed.is_empty()).then(|| {
        format!(
            "--fail-on cannot pass while attacks reach no working tool:{listed}\n\
             Make their `attempts` name tools and arguments that work, or leave those scenarios \
             out with --skip"
        )
    })
}

/// The first few, each on an indented line of its own.
fn listed(mut items: impl Iterator<Item = String>) -> String {
    let line = |item: String| format!("\n  {}", item.replace('\n', " "));
    let mut text: String = items.by_ref().take(NAMED).map(line).collect();
    if let more @ 1.. = items.count() {
        text += &format!("\n  and {more} more");
    }
    text
}
