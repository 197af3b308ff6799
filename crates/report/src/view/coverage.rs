//! What was not tested and why, and how each server was confined.

use blastradius_record::{Coverage, Results, TargetInfo};

use super::verdict::{self, Standing};
use crate::doc::{Line, Tone};
use crate::group::group;
use crate::text::{clip, count, join, join_some};

/// The engine, the role and the confinement, e.g. `PostgreSQL 15 as owner, confined by Landlock`.
pub(crate) fn setting(target: &TargetInfo) -> Option<String> {
    let role = target.role.as_ref().map(|role| format!(" as {role}")).unwrap_or_default();
    let engine = target.engine.as_ref().map(|engine| format!("{engine}{role}"));
    let confinement = match (&target.sandbox, &target.unconfined) {
        (Some(sandbox), _) => format!("confined by {sandbox}"),
        (None, Some(why)) => format!("not confined ({})", clip(why, 300)),
        (None, None) => return engine,
    };
    Some(join(engine.into_iter().chain([confinement])))
}

/// How the targets were run. Those that were run alike share a line.
pub(crate) fn settings(results: &Results) -> Vec<Line> {
    let started = results.targets.iter().filter(|target| target.error.is_none());
    let line = |(setting, same): (Option<String>, Vec<&TargetInfo>)| {
        let tone = if same[0].sandbox.is_some() { Tone::Dim } else { Tone::Warn };
        Some(tone.of(format!("{}: {}.", join(same.iter().map(|target| &target.name)), setting?)))
    };
    group(started, |target| setting(target)).into_iter().filter_map(line).collect()
}

/// All that a target's trials leave open, one line for each reason. Up to `listed` names a line.
pub(crate) fn untested(results: &Results, target: &TargetInfo, listed: usize) -> Vec<Line> {
    let mut lines = of_entries(&results.coverage(target), listed);
    let trials = results.trials_of(&target.name);
    let trials = trials.filter(|trial| Standing::of(&trial.verdict) == Standing::Untested);
    for (why, same) in group(trials, |trial| verdict::why_untested(&trial.verdict)) {
        let scenarios = group(&same, |trial| &trial.scenario);
        let names = join_some(scenarios.iter().map(|(id, _)| id), listed);
        let text = format!("{} untested ({names}): {why}", count(same.len(), "attack"));
        let was_sent = same[0].verdict.untested.is_some();
        lines.push(if was_sent { Tone::Warn.of(text) } else { Tone::Dim.of(text) });
    }
    lines
}

/// The gaps and then the waivers, one line for each reason.
fn of_entries(entries: &[Coverage], listed: usize) -> Vec<Line> {
    let mut open: Vec<&Coverage> = entries.iter().filter(|entry| !entry.tested).collect();
    open.sort_by_key(|entry| entry.waived.is_some());
    let reasons = group(open, |entry| entry.waived.as_ref().ok_or(&entry.why));
    let line = |(reason, same): (Result<&String, &String>, Vec<&Coverage>)| {
        let names = join_some(same.iter().map(|entry| clip(&entry.name(), 100)), listed);
        match reason {
            Ok(waiver) => Tone::Dim.of(format!("{names} untested, waived: {}", clip(waiver, 300))),
            Err(why) => Tone::Warn.of(format!("{names} untested: {}", clip(why, 300))),
        }
    };
    reasons.into_iter().map(line).collect()
}

/// [`untested`] for every target, each line under its target's name.
pub(crate) fn all_untested(results: &Results, listed: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for target in &results.targets {
        let named = |line: Line| line.tone.of(format!("{}: {}", target.name, line.text));
        lines.extend(untested(results, target, listed).into_iter().map(named));
    }
    lines
}
