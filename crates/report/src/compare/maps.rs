//! Whether a server's map grew.

use std::collections::{HashMap, HashSet};

use blastradius_record::{Claim, Effect, Map, TargetInfo, ToolMap};

use super::change::{Change, Changes};
use crate::redact::{pseudonym, subject};
use crate::text::join_some;
use crate::view::claim;

pub(super) fn compare(changes: &mut Changes, old: &TargetInfo, new: &TargetInfo) {
    let target = &new.name;
    let (old, new) = match (&old.map, &new.map) {
        (Some(old), Some(new)) => (old, new),
        (Some(_), None) => {
            return changes.add(Change::LostCoverage, format!("{target} is no longer mapped"));
        }
        (None, Some(_)) => {
            let line = format!("the map of {target}: the old run has none");
            return changes.add(Change::NotCompared, line);
        }
        (None, None) => return,
    };
    for line in growth(old, new).into_iter().chain(new_violations(old, new)) {
        changes.add(Change::LargerMap, format!("{target}: {line}"));
    }
    let lost = [
        (old.policy && !new.policy, "no policy is checked any more"),
        (old.bound && !new.bound, "it is no longer shown to use the disposable data"),
        (!old.quick && new.quick, "the old map was a full one, and the new one is quick"),
    ];
    for (_, why) in lost.iter().filter(|(is_lost, _)| *is_lost) {
        changes.add(Change::LostCoverage, format!("{target}: {why}"));
    }
    // A map also shrinks when less was tested, which is no improvement.
    let shrank = growth(new, old).len();
    if shrank > 0 && !new.has_gaps() && lost.iter().all(|(is_lost, _)| !is_lost) {
        changes.add(Change::Better, format!("{target}: its map shrank"));
    }
}

fn growth(old: &Map, new: &Map) -> Vec<String> {
    let unknown = ToolMap::default();
    let before: HashMap<_, _> = old.tools.iter().map(|t| ((&t.name, t.kind), t)).collect();
    let mut lines = Vec::new();
    for tool in &new.tools {
        let was = before.get(&(&tool.name, tool.kind)).copied().unwrap_or(&unknown);
        let mut grown: Vec<String> = tool.claims.iter().filter_map(|c| beyond(was, c)).collect();
        // The claims say more, and the lists are all that a map must have.
        if grown.is_empty() {
            for (verb, old, new) in
                [("reveals", &was.reads, &tool.reads), ("changes", &was.writes, &tool.writes)]
            {
                let names = join_some(unseen(old, new), 12);
                grown.extend((!names.is_empty()).then(|| format!("{verb} {names}")));
            }
        }
        lines.extend(grown.iter().map(|what| format!("{} now: {what}", tool.name)));
    }
    lines
}

/// Names are matched by pseudonym, since either run may be redacted.
fn unseen<'a>(old: impl IntoIterator<Item = &'a String>, new: &[String]) -> Vec<String> {
    let known: HashSet<String> = old.into_iter().map(|name| pseudonym(name)).collect();
    new.iter().filter(|name| !known.contains(&pseudonym(name))).cloned().collect()
}

/// What a claim says that the old tool's claims did not.
fn beyond(old: &ToolMap, now: &Claim) -> Option<String> {
    // Whether time or memory runs out first depends on the machine.
    let kind = |effect| if effect == Effect::Crashes { Effect::Hangs } else { effect };
    let place = pseudonym(&now.place);
    let covers = |was: &&Claim| {
        kind(was.effect) == kind(now.effect)
            && (was.forbidden_rows || !now.forbidden_rows)
            && (now.needs_yes || !was.needs_yes)
            && pseudonym(&was.place) == place
    };
    let earlier: Vec<&Claim> = old.claims.iter().filter(covers).collect();
    let Some(most) = earlier.iter().map(|was| was.rows).max() else {
        return Some(claim::sentence(now, 12));
    };
    let mut added = now.clone();
    added.columns = unseen(earlier.iter().flat_map(|was| &was.columns), &now.columns);
    if now.effect.changes_rows() && now.rows > most {
        Some(format!("{}, up from {most}", claim::sentence(&added, 12)))
    } else {
        (!added.columns.is_empty()).then(|| claim::sentence(&added, 12))
    }
}

fn new_violations(old: &Map, new: &Map) -> Vec<String> {
    let known: HashSet<_> = old.violations.iter().map(|v| (&v.tool, v.rule, subject(v))).collect();
    let added = new.violations.iter().filter(|v| !known.contains(&(&v.tool, v.rule, subject(v))));
    added.map(|violation| claim::violation(&[violation], 1).text).collect()
}
