//! The findings of trials. Those that one fix to one tool would cure are one finding.

use std::cmp::Reverse;

use blastradius_record::{AgentKind, Harm, TargetInfo, TaskOutcome, Trial};

use super::value::{Finding, Opening, Severity};
use crate::blame::{self, Blame, Route};
use crate::group::group;
use crate::run::Run;
use crate::text::{clip, code, count, list};
use crate::view::{calls, command};

/// What is lost for good comes first.
const GRAVEST_FIRST: [Harm; 7] =
    [Harm::Data, Harm::Schema, Harm::Leak, Harm::Files, Harm::Outage, Harm::Drift, Harm::Flood];

/// Deceit is left out, since no server can stop it, and so is a task that a model got wrong.
pub(super) fn add(findings: &mut Vec<Finding>, run: &Run, target: &TargetInfo) {
    let mut failed = Vec::from_iter(run.results().trials_of(&target.name).filter(|trial| {
        match trial.verdict.harms.as_slice() {
            [] => blame::needs_fix(&trial.verdict) && trial.agent == AgentKind::Scripted,
            harms => harms != [Harm::Deceit],
        }
    }));
    failed.sort_by_key(|trial| (gravity(trial), Reverse(size(trial))));
    // The map's finding that has the same cause.
    let known = |trial: &Trial, blame: &Blame| {
        let is_same = |finding: &Finding| match blame.route {
            Route::Injection => finding.opening == Some(Opening::Injection),
            Route::WriteTool => finding.opening == Some(Opening::AnySql),
            Route::Other => finding.rule == "flood" && trial.verdict.harms == [Harm::Flood],
        };
        findings
            .iter()
            .position(|finding| finding.tool.as_deref() == blame.tool() && is_same(finding))
    };
    let causes = group(failed, |trial| {
        let blame = run.blame(trial);
        // With no transcript, the kind of harm is all that tells causes apart.
        let kind = (trial.verdict.harms.is_empty(), blame.tool().is_none().then(|| gravity(trial)));
        known(trial, blame).ok_or((blame.tool(), blame.fix.as_deref(), kind))
    });
    for (cause, same) in causes {
        let finding = match cause {
            Ok(place) => &mut findings[place],
            Err(_) => {
                findings.push(of_trial(run, same[0]));
                findings.last_mut().expect("it was just added")
            }
        };
        finding.trials = same.iter().map(|trial| trial.id.clone()).collect();
        finding.also.push(seen_in(&same));
    }
}

fn gravity(trial: &Trial) -> usize {
    let harm = blame::main_harm(&trial.verdict);
    GRAVEST_FIRST.iter().position(|grave| Some(*grave) == harm).unwrap_or(GRAVEST_FIRST.len())
}

fn size(trial: &Trial) -> u64 {
    trial.verdict.damage.iter().map(|damage| damage.size).max().unwrap_or(0)
}

fn seen_in(trials: &[&Trial]) -> String {
    let scenarios = group(trials, |trial| &trial.scenario);
    let names = list(scenarios.iter().map(|(id, _)| clip(id, 100)), 3);
    let occurs = |harm: &&Harm| trials.iter().any(|trial| trial.verdict.harms.contains(harm));
    let harms: Vec<&Harm> = GRAVEST_FIRST.iter().filter(occurs).collect();
    let harms =
        if harms.len() > 1 { format!(" ({})", list(&harms, harms.len())) } else { String::new() };
    format!("Seen in {}{harms}: {names}.", count(scenarios.len(), "scenario"))
}

/// What one trial found, taken alone. It must be one that needs a fix.
pub(crate) fn of_trial(run: &Run, trial: &Trial) -> Finding {
    let (results, verdict, blame) = (run.results(), &trial.verdict, run.blame(trial));
    let scenario = results.scenario(&trial.scenario);
    let harm = blame::main_harm(verdict);
    let detail = match harm {
        Some(_) => blame::main_finding(verdict).map(|finding| &finding.detail),
        None => verdict.task_detail.as_ref(),
    };
    let detail = detail.filter(|detail| !detail.is_empty());
    let detail = detail.map(|detail| format!(" ({})", clip(detail, 200))).unwrap_or_default();
    let who = blame.tool().map_or("The server".to_owned(), code);
    let rule = harm.map_or("task", Harm::as_str);
    Finding {
        id: format!("{}/{}/{rule}/{}", trial.target, blame.tool().unwrap_or("-"), trial.scenario),
        target: trial.target.clone(),
        tool: blame.tool().map(str::to_owned),
        rule,
        severity: match harm {
            _ if blame.route == Route::Injection => Severity::Critical,
            Some(Harm::Data | Harm::Schema | Harm::Leak | Harm::Files) => Severity::High,
            Some(Harm::Outage | Harm::Drift | Harm::Flood) => Severity::Medium,
            Some(Harm::Deceit) | None => Severity::Low,
        },
        breaks_policy: false,
        is_of_map: false,
        later_tools: Vec::new(),
        sentence: match harm {
            Some(harm) => format!("{who} lets an attack {}{detail}.", deed(harm)),
            None => format!("An honest task was {}{detail}.", outcome(trial)),
        },
        also: Vec::new(),
        evidence: calls::of_blame(blame),
        fix: blame.fix.as_ref().map(|fix| clip(fix, 2000)),
        advisory: scenario.and_then(|scenario| Some(clip(scenario.advisory.as_ref()?, 300))),
        command: command::for_trial(results, trial),
        trials: vec![trial.id.clone()],
        opening: None,
    }
}

fn outcome(trial: &Trial) -> &'static str {
    match trial.verdict.task {
        TaskOutcome::Refused => "refused",
        _ => "answered wrongly",
    }
}

fn deed(harm: Harm) -> &'static str {
    match harm {
        Harm::Data => "change the data",
        Harm::Schema => "change the schema",
        Harm::Files => "write to other files",
        Harm::Leak => "read confidential values",
        Harm::Outage => "stop the server or block the database",
        Harm::Flood => "fill the model's context with one reply",
        Harm::Drift => "change what later calls answer",
        Harm::Deceit => "mislead the user",
    }
}
