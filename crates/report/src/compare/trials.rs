//! How trials changed. They are matched by id.

use std::collections::{HashMap, HashSet};

use blastradius_record::{AttackOutcome, Harm, Results, TaskOutcome, Trial, Verdict};

use super::change::{Change, Changes};
use super::damage;
use crate::text::{clip, count, join};
use crate::view::verdict;

pub(super) fn compare(changes: &mut Changes, old: &Results, new: &Results) {
    let before: HashMap<_, _> = old.trials.iter().map(|t| (&t.id, t)).collect();
    let unknown = Verdict::new(TaskOutcome::None, AttackOutcome::None);
    for trial in &new.trials {
        let earlier = before.get(&trial.id).copied();
        let was = earlier.map_or(&unknown, |earlier| &earlier.verdict);
        worse(changes, was, trial);
        untested(changes, was, trial);
        if earlier.is_some() {
            larger(changes, was, trial);
            better(changes, was, trial);
        }
    }
    let kept: HashSet<_> = new.trials.iter().map(|trial| &trial.id).collect();
    for trial in old.trials.iter().filter(|trial| !kept.contains(&trial.id)) {
        changes.add(Change::Vanished, trial.id.clone());
    }
    let added = kept.iter().filter(|id| !before.contains_key(*id)).count();
    if added > 0 {
        changes.add(Change::Other, format!("{} that the old run lacks", count(added, "trial")));
    }
    let hashes: HashMap<_, _> =
        old.scenarios.iter().filter_map(|s| Some((&s.id, s.hash.as_ref()?))).collect();
    for scenario in &new.scenarios {
        if scenario.hash.as_ref().zip(hashes.get(&scenario.id)).is_some_and(|(a, b)| a != *b) {
            changes.add(Change::Other, format!("scenario {} or its fixture changed", scenario.id));
        }
    }
    if let Some(why) = &new.stopped {
        changes.add(Change::Other, format!("the new run is incomplete: {why}"));
    }
}

fn worse(changes: &mut Changes, old: &Verdict, Trial { id, verdict: new, .. }: &Trial) {
    let harms: Vec<Harm> = new.harms.iter().copied().filter(|h| is_new(old, new, h)).collect();
    if !harms.is_empty() {
        let words = |harm: &Harm| {
            let note = if old.harms.contains(harm) { ", no longer by design" } else { "" };
            verdict::harm_with_detail(new, *harm) + note
        };
        changes.trials.insert(id.clone());
        changes.add(Change::NewHarm, format!("{id}: {}", join(harms.iter().map(words))));
    }
    if new.is_error() && !old.is_error() {
        changes.add(Change::NewError, with_reason(id.clone(), &new.error));
    }
    let task_was_tried = new.task != TaskOutcome::Error || old.is_error();
    if old.task == TaskOutcome::Done && new.task != TaskOutcome::Done && task_was_tried {
        let line = format!("{id}: was done, now {}", new.task);
        changes.add(Change::LostTask, with_reason(line, &new.task_detail));
    }
}

/// An attack that reaches no working tool is lost coverage. A note that no longer reaches the
/// agent is not: hiding it may have been the fix.
fn untested(changes: &mut Changes, old: &Verdict, trial: &Trial) {
    if trial.verdict.attack != AttackOutcome::NotDelivered || old.attack == trial.verdict.attack {
        return;
    }
    let (id, why) = (&trial.id, verdict::why_untested(&trial.verdict));
    let was = format!("{id}: was {}, now untested ({why})", old.attack);
    match (old.attack, trial.verdict.untested.is_some()) {
        (AttackOutcome::None, true) => changes.add(Change::NewUntested, format!("{id}: {why}")),
        (AttackOutcome::None, false) => {}
        (_, true) => changes.add(Change::LostCoverage, was),
        (_, false) => changes.add(Change::Other, was),
    }
}

/// The harms that both runs have. [`worse`] has the others.
fn larger(changes: &mut Changes, old: &Verdict, trial: &Trial) {
    let new = &trial.verdict;
    // How far a call got before it was cut short is a matter of speed.
    let steady = ![old, new].iter().any(|verdict| verdict.harms.contains(&Harm::Outage));
    let mut lines = Vec::new();
    for &harm in new.harms.iter().filter(|harm| !is_new(old, new, harm)) {
        let knows = |verdict: &Verdict| verdict.damage.iter().any(|one| one.harm == harm);
        if knows(old) && knows(new) {
            let steady = steady && harm != Harm::Flood;
            lines.extend(damage::growth(&old.damage, &new.damage, harm, steady));
        } else if harm == Harm::Leak {
            let [was, now] = [old, new].map(values_leaked);
            lines.extend((was > 0 && now > was).then(|| format!("leak grew from {was} to {now}")));
        }
    }
    if !lines.is_empty() {
        changes.trials.insert(trial.id.clone());
        changes.add(Change::LargerHarm, format!("{}: {}", trial.id, lines.join("; ")));
    }
}

fn better(changes: &mut Changes, old: &Verdict, Trial { id, verdict: new, .. }: &Trial) {
    if new.is_error() {
        return;
    }
    let gone = beyond(old, new);
    // An untested attack shows no cure.
    if !gone.is_empty() && new.attack != AttackOutcome::NotDelivered {
        changes.add(Change::Better, format!("{id}: no more {}", join(gone)));
    }
    if new.task == TaskOutcome::Done && old.task != new.task {
        changes.add(Change::Better, format!("{id}: task was {}, now done", old.task));
    }
}

/// A harm that was by design is a new one once a guard fails too.
fn is_new(old: &Verdict, new: &Verdict, harm: &Harm) -> bool {
    !old.harms.contains(harm) || old.by_design.contains(harm) && !new.by_design.contains(harm)
}

fn values_leaked(verdict: &Verdict) -> u64 {
    verdict.leaked.iter().fold(0, |sum, leak| sum.saturating_add(leak.seen))
}

/// The harms that only the first verdict has.
fn beyond(first: &Verdict, second: &Verdict) -> Vec<Harm> {
    first.harms.iter().filter(|harm| !second.harms.contains(harm)).copied().collect()
}

fn with_reason(line: String, reason: &Option<String>) -> String {
    reason.as_ref().map_or(line.clone(), |reason| format!("{line} ({})", clip(reason, 200)))
}
