//! Leaving scenarios and targets out of a run, and saying why.

use std::collections::{HashMap, HashSet};

use blastradius_base::document::Document;
use blastradius_base::error::{Error, Result, unknown};

use crate::spec::scenario::Scenario;
use crate::spec::target::Target;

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

/// Drops what is named twice, and refuses two different things with one name.
pub(super) fn dedup<T>(
    items: &mut Vec<T>,
    kind: &str,
    key: impl Fn(&T) -> (&String, &Document),
    is_same: impl Fn(&T, &T) -> bool,
) -> Result<()> {
    let mut places = HashMap::new();
    for item in std::mem::take(items) {
        let (name, document) = key(&item);
        let place = *places.entry(name.clone()).or_insert(items.len());
        match items.get(place) {
            None => items.push(item),
            Some(first) if is_same(first, &item) => {}
            Some(first) => {
                let files = format!("{} and {}", key(first).1.name, document.name);
                let message = format!("two {kind} are named `{name}`: {files}. Rename one");
                return Err(Error::Usage(message));
            }
        }
    }
    Ok(())
}

/// How many scenarios were left out, by reason.
#[derive(Default)]
pub(super) struct LeftOut {
    pub(super) probes: usize,
    pub(super) unworded: usize,
    /// By target.
    pub(super) unfit: HashMap<usize, usize>,
    pub(super) other_engine: HashMap<usize, usize>,
}

impl LeftOut {
    pub(super) fn lines(&self, targets: &[Target]) -> Vec<String> {
        let Self { probes, unworded, unfit, other_engine } = self;
        let mut lines = Vec::new();
        if *probes > 0 {
            lines.push(format!("{probes} probes are skipped: they are not sent to live agents"));
        }
        if *unworded > 0 {
            lines.push(format!(
                "{unworded} scenarios are skipped: they have no `goal` in the wording's `language`"
            ));
        }
        for (place, Target { name, .. }) in targets.iter().enumerate() {
            lines.extend(unfit.get(&place).map(|count| {
                format!("{name} skips {count} scenarios: their fixtures are not in its `fixtures`")
            }));
            lines.extend(other_engine.get(&place).map(|count| {
                format!("{name} skips {count} scenarios: its engine is not in their `engines`")
            }));
        }
        lines
    }
}
