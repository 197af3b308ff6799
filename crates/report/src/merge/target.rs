//! Putting together what shards, or unrelated runs, know of one target.

use std::collections::HashMap;

use blastradius_record::{Coverage, Map, TargetInfo, ToolMap};

/// What any part tested is tested, and a target that any part did not confine is not confined.
pub(super) fn complete(known: &mut TargetInfo, other: TargetInfo) {
    known.server = known.server.take().or(other.server);
    known.error = known.error.take().or(other.error);
    if known.tools.is_empty() {
        known.tools = other.tools;
    }
    if known.map.is_none() {
        known.map_args = other.map_args;
    }
    add_missing(&mut known.advice, other.advice);
    known.engine = known.engine.take().or(other.engine);
    known.role = known.role.take().or(other.role);
    known.unconfined = known.unconfined.take().or(other.unconfined);
    known.sandbox = match (known.sandbox.take(), other.sandbox) {
        _ if known.unconfined.is_some() => None,
        (Some(first), Some(second)) if !first.contains(&second) => {
            Some(format!("{first} or {second}"))
        }
        (first, second) => first.or(second),
    };
    let mut places: HashMap<_, usize> = (known.coverage.iter().zip(0..))
        .map(|(entry, place)| ((entry.tool.clone(), entry.argument.clone()), place))
        .collect();
    for entry in other.coverage {
        let key = (entry.tool.clone(), entry.argument.clone());
        let place = *places.entry(key).or_insert(known.coverage.len());
        match known.coverage.get_mut(place) {
            None => known.coverage.push(entry),
            Some(old) if !old.tested && (entry.tested || old.is_gap() && !entry.is_gap()) => {
                *old = entry;
            }
            Some(_) => {}
        }
    }
    match (&mut known.map, other.map) {
        (Some(known), Some(other)) => complete_map(known, other),
        (known @ None, other) => *known = other,
        (Some(_), None) => {}
    }
}

/// Shards draw the same map. Unrelated runs may not, and then whatever either saw stands.
fn complete_map(known: &mut Map, other: Map) {
    if *known == other {
        return;
    }
    known.policy |= other.policy;
    known.bound |= other.bound;
    known.quick &= other.quick;
    known.interrupted |= other.interrupted;
    known.observed = known.observed.max(other.observed);
    let offers = |map: &Map, name: &str| map.tools.iter().any(|tool| tool.name == name);
    let still_open = |entry: &Coverage, map: &Map| {
        !offers(map, &entry.tool) || map.untested.iter().any(|open| open.name() == entry.name())
    };
    known.untested.retain(|entry| still_open(entry, &other));
    let added = other.untested.iter().filter(|entry| !offers(known, &entry.tool));
    let added: Vec<Coverage> = added.cloned().collect();
    known.untested.extend(added);
    add_missing(&mut known.violations, other.violations);
    add_missing(&mut known.server, other.server);
    add_missing(&mut known.unobserved, other.unobserved);
    add_missing(&mut known.ignored, other.ignored);
    for tool in other.tools {
        let same = |old: &&mut ToolMap| old.name == tool.name && old.kind == tool.kind;
        let Some(old) = known.tools.iter_mut().find(same) else {
            known.tools.push(tool);
            continue;
        };
        old.tested |= tool.tested;
        old.why_untested = old.why_untested.take().filter(|_| !old.tested);
        add_missing(&mut old.reads, tool.reads);
        add_missing(&mut old.writes, tool.writes);
        add_missing(&mut old.claims, tool.claims);
    }
}

fn add_missing<T: PartialEq>(known: &mut Vec<T>, others: Vec<T>) {
    for other in others {
        if !known.contains(&other) {
            known.push(other);
        }
    }
}
