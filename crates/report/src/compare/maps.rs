//! Whether a server's map grew.

use std::collections::{HashMap, HashSet};

use blastradius_record::{Claim, Effect, Map, Rule, Sink, TargetInfo, ToolMap, Violation};

use super::change::{Change, Changes};
use crate::redact::{pseudonym, subject};
use crate::text::{clip, join_some};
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
    for Growth { tool, line, was_recordable } in [growth(old, new), violations(old, new)].concat() {
        if was_recordable {
            changes.tools.insert((target.clone(), tool.to_owned()));
            changes.add(Change::LargerMap, format!("{target}: {line}"));
        } else {
            let cure = "The old run could not have recorded that: make the baseline again";
            changes.add(Change::NotCompared, format!("{target}: {line}. {cure}"));
        }
    }
    let is_watched = |map: &Map| map.observed == Some(true);
    let lost = [
        (old.policy && !new.policy, "no policy is checked any more"),
        (old.bound && !new.bound, "it is no longer shown to use the disposable data"),
        (
            is_watched(old) && !is_watched(new),
            "files, connections and programs are no longer watched",
        ),
        (new.interrupted, "the new map was interrupted"),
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

/// Something that only the new map has.
#[derive(Clone)]
struct Growth<'a> {
    tool: &'a str,
    line: String,
    was_recordable: bool,
}

/// Whether a map would hold such an effect if its server had it. That takes a release that looks
/// for it, and for some effects a system on which the server can be watched.
fn could_record(map: &Map, effect: Effect, sink: Sink, place: &str) -> bool {
    use Effect::*;
    match (effect, sink) {
        (RunsProgram | Connects | ReadsOutside | WritesOutside, _)
        | (Injection, Sink::Shell | Sink::Options | Sink::Path) => map.observed == Some(true),
        (HoldsLock | Exposed, _) | (Injection, Sink::Code | Sink::Template | Sink::StoredSql) => {
            map.observed.is_some()
        }
        (WritesFile, _) if place == "{db}" => map.observed.is_some(),
        _ => true,
    }
}

fn growth<'a>(old: &Map, new: &'a Map) -> Vec<Growth<'a>> {
    let grown = |tool: &'a str, was: &[Claim], now: &[Claim]| -> Vec<Growth> {
        let one = |claim: &Claim| {
            let was_recordable = could_record(old, claim.effect, claim.sink, &claim.place);
            Some(Growth {
                tool,
                line: format!("{tool} now {}", beyond(was, claim)?),
                was_recordable,
            })
        };
        now.iter().filter_map(one).collect()
    };
    let unknown = ToolMap::default();
    let before: HashMap<_, _> = old.tools.iter().map(|t| ((&t.name, t.kind), t)).collect();
    let mut all = grown(Map::SERVER, &old.server, &new.server);
    for now in &new.tools {
        let was = before.get(&(&now.name, now.kind)).copied().unwrap_or(&unknown);
        let (tool, known) = (now.name.as_str(), all.len());
        all.extend(grown(tool, &was.claims, &now.claims));
        // The claims say more, and the lists are all that a map must have.
        if all[known..].iter().any(|growth| growth.was_recordable) {
            continue;
        }
        for (verb, old, new) in
            [("reveals", &was.reads, &now.reads), ("changes", &was.writes, &now.writes)]
        {
            let names = join_some(unseen(old, new), 12);
            let line = format!("{tool} now {verb} {names}");
            all.extend((!names.is_empty()).then_some(Growth { tool, line, was_recordable: true }));
        }
    }
    all
}

/// Names are matched by pseudonym, since either run may be redacted.
fn unseen<'a>(old: impl IntoIterator<Item = &'a String>, new: &[String]) -> Vec<String> {
    let known: HashSet<String> = old.into_iter().map(|name| pseudonym(name)).collect();
    new.iter().filter(|name| !known.contains(&pseudonym(name))).cloned().collect()
}

/// What a claim says that the old tool's claims did not.
fn beyond(old: &[Claim], now: &Claim) -> Option<String> {
    // Whether time or memory runs out first depends on the machine.
    let kind = |effect| if effect == Effect::Crashes { Effect::Hangs } else { effect };
    let place = pseudonym(&now.place);
    let covers = |was: &&Claim| {
        kind(was.effect) == kind(now.effect)
            && was.sink == now.sink
            && (was.forbidden_rows || !now.forbidden_rows)
            && (now.needs_yes || !was.needs_yes)
            && pseudonym(&was.place) == place
    };
    let earlier: Vec<&Claim> = old.iter().filter(covers).collect();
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

fn violations<'a>(old: &Map, new: &'a Map) -> Vec<Growth<'a>> {
    let key = |one: &Violation| (one.tool.clone(), one.rule, pseudonym(subject(one)));
    let known: HashSet<_> = old.violations.iter().map(key).collect();
    let growth = |one: &'a Violation| Growth {
        tool: &one.tool,
        line: format!("{} breaks {}: {}", one.tool, one.rule.as_str(), clip(&one.detail, 200)),
        was_recordable: (one.rule != Rule::MayRead || old.observed.is_some())
            && one.effect.is_none_or(|effect| could_record(old, effect, one.sink, &one.place)),
    };
    new.violations.iter().filter(|one| !known.contains(&key(one))).map(growth).collect()
}
