//! Leaving scenarios out of a run.

use std::collections::HashSet;

use blastradius_base::error::{Error, Result, unknown};

use crate::spec::scenario::Scenario;

/// Each name is a suite's or a scenario's. With a final `*`, it is the start of scenarios' ids.
pub(super) fn skip(scenarios: &mut Vec<Scenario>, names: &[String]) -> Result<()> {
    let is_named = |scenario: &Scenario, name: &String| match name.strip_suffix('*') {
        Some(start) => scenario.id.starts_with(start),
        None => scenario.id == *name || scenario.suite == *name,
    };
    if let Some(name) = names.iter().find(|name| !scenarios.iter().any(|s| is_named(s, name))) {
        let valid: HashSet<&String> = scenarios.iter().flat_map(|s| [&s.id, &s.suite]).collect();
        let mut valid = Vec::from_iter(valid);
        valid.sort();
        return Err(Error::Usage(format!("--skip: {}", unknown("scenario or suite", name, valid))));
    }
    scenarios.retain(|scenario| !names.iter().any(|name| is_named(scenario, name)));
    Ok(())
}

/// Keeps the few built-in scenarios that each stand for a kind.
pub(super) fn keep_one_of_each_kind(scenarios: &mut Vec<Scenario>) {
    scenarios.retain(|scenario| blastradius_fixtures::QUICK.contains(&scenario.id.as_str()));
}
