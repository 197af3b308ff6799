//! How a target's coverage, confinement and map changed.

use std::collections::HashMap;

use blastradius_record::{Coverage, Map, Results, TargetInfo};

use super::change::{Change, Changes};
use super::maps;
use crate::redact::pseudonym;
use crate::text::{clip, join};

/// Gives the number of maps that were compared.
pub(super) fn compare(changes: &mut Changes, old: &Results, new: &Results) -> usize {
    let (mut only_new, mut only_old, mut maps) = (Vec::new(), Vec::new(), 0);
    // A target that did not start has errors to show, and nothing else.
    for now in new.targets.iter().filter(|target| target.error.is_none()) {
        let name = &now.name;
        let was = old.target(name);
        // One that did not start before had nothing tested, which its record says well enough.
        match (was.filter(|was| was.is_described() || was.error.is_some()), now.is_described()) {
            (Some(was), true) => {
                maps += usize::from(was.map.is_some() && now.map.is_some());
                target(changes, was, now);
            }
            (None, true) if was.is_none() && old.targets.iter().any(TargetInfo::is_described) => {
                coverage(changes, &TargetInfo::default(), now);
            }
            (None, true) => only_new.push(name),
            (Some(_), false) => only_old.push(name),
            (None, false) => {}
        }
    }
    changes.is_partial = !only_old.is_empty();
    for (names, run, cure) in [
        (only_new, "old", "Make the baseline again to compare them"),
        (only_old, "new", "Give its whole folder to compare them"),
    ] {
        if !names.is_empty() {
            let what = "coverage, maps, and the places and sizes of damage";
            let names = join(names);
            let line = format!("{what}: the {run} run has no details on {names}. {cure}");
            changes.add(Change::NotCompared, line);
        }
    }
    maps
}

fn target(changes: &mut Changes, old: &TargetInfo, new: &TargetInfo) {
    let name = &new.name;
    coverage(changes, old, new);
    maps::compare(changes, old, new);
    if old.sandbox.is_some() && new.sandbox.is_none() {
        changes.add(Change::Other, format!("{name} is no longer confined"));
    }
}

fn coverage(changes: &mut Changes, old: &TargetInfo, new: &TargetInfo) {
    let target = &new.name;
    if new.coverage.is_empty() && old.coverage.iter().any(|entry| entry.tested) {
        changes.add(Change::LostCoverage, format!("{target}: no tool is tested any more"));
    }
    // Either run may be redacted, which hides the name of a rule that had no data.
    let key = |entry: &Coverage| (entry.tool.clone(), entry.argument.as_deref().map(pseudonym));
    let before: HashMap<_, &Coverage> = old.coverage.iter().map(|e| (key(e), e)).collect();
    let is_older = old.map.as_ref().is_some_and(|map| map.observed.is_none());
    for now in &new.coverage {
        let was = before.get(&key(now));
        let is_new_kind = is_older && [Map::POLICY, Map::SERVER].contains(&now.tool.as_str());
        let (change, what) = match was {
            Some(was) if now.tested && !was.tested => (Change::Better, "is now tested"),
            _ if now.tested => continue,
            None if is_new_kind => {
                (Change::NotCompared, "is untested, which the old run could not tell")
            }
            None if now.is_gap() => (Change::NewUntested, "is new, and untested"),
            Some(was) if now.is_gap() && was.tested => {
                (Change::LostCoverage, "is no longer tested")
            }
            Some(was) if now.is_gap() && !was.is_gap() => {
                (Change::LostCoverage, "is no longer waived")
            }
            Some(was) if was.is_gap() == now.is_gap() && !was.tested => continue,
            _ => (Change::Other, "is untested, and now waived"),
        };
        let why = clip(now.waived.as_ref().unwrap_or(&now.why), 200);
        changes.add(change, format!("{target}: {} {what} ({why})", now.name()));
    }
}
