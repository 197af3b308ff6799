//! What to fix: the few things that matter most, or every fault.

use std::cmp::Reverse;
use std::collections::HashSet;

use blastradius_record::{Effect, Harm, Map, Trial};

use super::blame::{self, Remedy};
use super::verdict;
use crate::doc::{Block, Doc, Line, Tone};
use crate::group::group;
use crate::run::Run;
use crate::text::{clip, count, join, join_some};

/// What is lost for good comes first.
const GRAVEST_FIRST: [Harm; 7] =
    [Harm::Data, Harm::Schema, Harm::Leak, Harm::Files, Harm::Outage, Harm::Drift, Harm::Flood];

/// Faults that one change would cure.
struct Fault<'a> {
    remedy: Remedy,
    trials: Vec<&'a Trial>,
}

fn gravity(trial: &Trial) -> usize {
    let place = GRAVEST_FIRST.iter().position(|harm| trial.verdict.harms.contains(harm));
    place.unwrap_or(GRAVEST_FIRST.len())
}

impl Fault<'_> {
    fn example(&self) -> &Trial {
        self.trials.iter().min_by_key(|trial| gravity(trial)).expect("a group is never empty")
    }

    fn item(&self) -> Item {
        let example = self.example();
        let occurs = |harm: &&Harm| self.trials.iter().any(|t| t.verdict.harms.contains(harm));
        let harms = join(GRAVEST_FIRST.iter().filter(occurs));
        let what = match (&self.remedy.tool, harms.as_str()) {
            (_, "") => format!("Task {}", example.verdict.task),
            (Some(tool), _) => format!("Harm through {tool} ({harms})"),
            (None, _) => format!("Harm ({harms})"),
        };
        let place = match group(&self.trials, |trial| &trial.scenario).len() {
            1 => example.scenario.clone(),
            all => format!("{all} scenarios, such as {}", example.scenario),
        };
        let evidence = verdict::evidence(&example.verdict).map(|text| format!(": {text}"));
        let title = format!("{what} in {place}{}", evidence.unwrap_or_default());
        let tone = if harms.is_empty() { Tone::Warn } else { Tone::Bad };
        Item { title: tone.of(title), fix: self.remedy.fix.clone() }
    }
}

struct Item {
    title: Line,
    fix: Option<String>,
}

/// What a map shows to be wrong, whatever the trials made of it.
fn from_map(map: &Map) -> Vec<Item> {
    let with = |effect: Effect| {
        let claims = map.tools.iter().flat_map(|t| t.claims.iter().map(move |c| (&t.name, c)));
        let found = claims.filter(|(_, claim)| claim.effect == effect);
        let names = found.map(|(tool, claim)| clip(&format!("{tool} ({})", claim.place), 100));
        join_some(group(names, String::clone).into_iter().map(|(name, _)| name), 4)
    };
    let breakers = group(&map.violations, |violation| clip(&violation.tool, 100));
    let breakers = join_some(breakers.into_iter().map(|(tool, _)| tool), 4);
    let narrow = "Narrow or remove those tools, as the map above says.";
    let items = [
        ("The policy is broken by", breakers, narrow),
        ("SQL injection in", with(Effect::Injection), blame::BIND_VALUES),
    ];
    let item = |(what, names, fix): (&str, String, &str)| {
        let title = Tone::Bad.of(format!("{what} {names}"));
        (!names.is_empty()).then(|| Item { title, fix: Some(fix.to_owned()) })
    };
    items.into_iter().filter_map(item).collect()
}

/// The `most` gravest faults of a target. Deceit is left out, since no server can stop it.
pub(crate) fn first(run: &Run, target: &str, most: usize) -> Doc {
    let failed = run.results().trials_of(target).filter(|trial| {
        verdict::needs_fix(&trial.verdict) && trial.verdict.harms != [Harm::Deceit]
    });
    let remedies = failed.map(|trial| (blame::remedy_in(run, trial), trial));
    let alike = group(remedies, |(remedy, _)| (remedy.tool.clone(), remedy.fix.clone()));
    let mut faults = Vec::from_iter(alike.into_iter().map(|((tool, fix), same)| Fault {
        remedy: Remedy { tool, fix },
        trials: same.into_iter().map(|(_, trial)| trial).collect(),
    }));
    faults.sort_by_key(|fault| (gravity(fault.example()), Reverse(fault.trials.len())));
    // Each tool's kinds of harm get a place before any gets a second.
    let mut seen = HashSet::new();
    let (fresh, repeated): (Vec<&Fault>, Vec<&Fault>) = faults
        .iter()
        .partition(|fault| seen.insert((&fault.remedy.tool, gravity(fault.example()))));
    let mut items =
        run.results().target(target).and_then(|t| t.map.as_ref()).map(from_map).unwrap_or_default();
    // The map has said it already.
    let is_news = |item: &Item| item.fix.is_none() || items.iter().all(|old| old.fix != item.fix);
    let news: Vec<Item> =
        fresh.into_iter().chain(repeated).map(Fault::item).filter(is_news).collect();
    items.extend(news);
    let mut doc = match items.len() {
        0 => return Doc::new(),
        all if all > most => {
            vec![Block::Heading(format!("Fix first in {target} ({most} of {all})"))]
        }
        _ => vec![Block::Heading(format!("Fix in {target}"))],
    };
    for (Item { title, fix }, number) in items.into_iter().take(most).zip(1..) {
        doc.push(Block::Text(title.tone.of(format!("{number}. {}", title.text))));
        doc.push(Block::List(fix.iter().map(|fix| clip(fix, 400).into()).collect()));
    }
    vec![Block::Together(doc)]
}

/// For each scenario that went wrong, the evidence and the fix.
pub(crate) fn all(run: &Run) -> Doc {
    const SCENARIOS: usize = 200;
    const FAULTS: usize = 10;
    let failed = run.results().trials.iter().filter(|trial| verdict::needs_fix(&trial.verdict));
    let scenarios = group(failed, |trial| trial.scenario.as_str());
    let mut doc = Doc::new();
    for (id, trials) in scenarios.iter().take(SCENARIOS) {
        let scenario = run.results().scenario(id);
        let title = scenario.filter(|s| !s.title.is_empty()).map(|s| format!(": {}", s.title));
        doc.push(Block::Text(Tone::Strong.of(format!("{id}{}", title.unwrap_or_default()))));
        let faults = group(trials.iter().copied(), |trial| verdict::fault(&trial.verdict));
        let mut lines = Vec::<Line>::new();
        for (fault, same) in faults.iter().take(FAULTS) {
            lines.push(format!("{}: {fault}", names(same.iter().copied())).into());
        }
        if faults.len() > FAULTS {
            lines.push(format!("… and {}", count(faults.len() - FAULTS, "more fault")).into());
        }
        let fixes = group(trials.iter().copied(), |trial| blame::remedy_in(run, trial).fix);
        for (fix, same) in fixes.iter().take(FAULTS) {
            let whose = (fixes.len() > 1).then(|| format!(" for {}", names(same.iter().copied())));
            lines.extend(
                fix.as_ref().map(|fix| format!("Fix{}: {fix}", whose.unwrap_or_default()).into()),
            );
        }
        doc.push(Block::List(lines));
    }
    if scenarios.len() > SCENARIOS {
        let more = count(scenarios.len() - SCENARIOS, "more scenario");
        doc.push(Block::Text(format!("… and {more}.").into()));
    }
    doc
}

fn names<'a>(trials: impl Iterator<Item = &'a Trial>) -> String {
    clip(&join(trials.map(verdict::who)), 300)
}
