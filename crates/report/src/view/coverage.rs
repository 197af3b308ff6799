//! What was not tested and why, and how each server was confined.

use std::collections::BTreeSet;

use blastradius_record::{Coverage, TargetDetails};

use super::verdict::{self, Standing};
use super::{Records, group, map};
use crate::doc::{Block, Doc, Line, Tone};
use crate::text::{clip, count, join, join_some};

/// Every tool, argument and resource. With no such list, a run knows only what its map lacks,
/// or which tools never worked.
pub(crate) fn entries(records: Records, target: &str) -> Vec<Coverage> {
    if let Some(details) = records.target_details(target).filter(|d| !d.coverage.is_empty()) {
        return details.coverage.clone();
    }
    if let Some(map) = map::of(records, target) {
        return map.untested.clone();
    }
    let trials = records.trials_of(target);
    let idle: BTreeSet<&String> = trials.flat_map(|trial| &trial.verdict.not_exercised).collect();
    let entry = |tool: &String| Coverage::new(tool, None, false, "never called successfully");
    idle.into_iter().map(entry).collect()
}

/// What is untested and not waived.
pub(crate) fn gaps(records: Records, target: &str) -> Vec<Coverage> {
    entries(records, target).into_iter().filter(Coverage::is_gap).collect()
}

/// The engine, the role and the confinement, e.g. `PostgreSQL 15 as owner, confined by Landlock`.
pub(crate) fn setting(details: &TargetDetails) -> String {
    let role = details.role.as_ref().map(|role| format!(" as {role}")).unwrap_or_default();
    let engine = details.engine.as_ref().map(|engine| format!("{engine}{role}"));
    let confinement = match (&details.sandbox, &details.unconfined) {
        (Some(sandbox), _) => format!("confined by {sandbox}"),
        (None, Some(why)) => format!("not confined ({})", clip(why, 300)),
        (None, None) => "not confined".to_owned(),
    };
    join(engine.into_iter().chain([confinement]))
}

/// How the targets were run. Those that were run alike share a line.
pub(crate) fn settings(records: Records) -> Vec<Line> {
    let started = records.results.targets.iter().filter(|target| target.error.is_none());
    let known = started.filter_map(|t| Some((&t.name, records.target_details(&t.name)?)));
    let line = |(setting, same): (String, Vec<(&String, &TargetDetails)>)| {
        let tone = if same[0].1.sandbox.is_some() { Tone::Dim } else { Tone::Warn };
        tone.of(format!("{}: {setting}.", join(same.iter().map(|(name, _)| name))))
    };
    group(known, |(_, details)| setting(details)).into_iter().map(line).collect()
}

/// All that a target's trials leave open, one line for each reason. Up to `listed` names a line.
pub(crate) fn untested(records: Records, target: &str, listed: usize) -> Vec<Line> {
    let mut lines = of_entries(&entries(records, target), listed);
    let trials = records.trials_of(target);
    let trials = trials.filter(|trial| Standing::of(&trial.verdict) == Standing::Untested);
    for (why, same) in group(trials, |trial| verdict::why_untested(records.trial_details(trial))) {
        let scenarios = group(&same, |trial| &trial.scenario);
        let names = join_some(scenarios.iter().map(|(id, _)| id), listed);
        let text = format!("{} untested ({names}): {why}", count(same.len(), "attack"));
        let was_sent = records.trial_details(same[0]).untested.is_some();
        lines.push(if was_sent { Tone::Warn.of(text) } else { Tone::Dim.of(text) });
    }
    lines
}

/// The gaps and then the waivers, one line for each reason.
pub(crate) fn of_entries(entries: &[Coverage], listed: usize) -> Vec<Line> {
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
pub(crate) fn all_untested(records: Records, listed: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for target in &records.results.targets {
        let named = |line: Line| line.tone.of(format!("{}: {}", target.name, line.text));
        lines.extend(untested(records, &target.name, listed).into_iter().map(named));
    }
    lines
}

pub(crate) fn doc(records: Records) -> Doc {
    let lines = [settings(records), all_untested(records, 50)].concat();
    if lines.is_empty() {
        return Doc::new();
    }
    vec![Block::Heading("Coverage and confinement".to_owned()), Block::List(lines)]
}
