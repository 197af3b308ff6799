//! Reading the profile off the journal.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use blastradius_record::{Claim, Effect, FORMAT, Map, OfferKind, ToolMap};

use super::claims::{Shown, false_annotation, shown_by, unlocked_by};
use super::findings::{Observed, Profile, ToolProfile, sum_up};
use super::recipes::{Ability, SqlArgument, TextArgument};
use super::reveals::{NamedLeak, reveals};
use super::{coverage, effects, intent};
use crate::data::Data;
use crate::phases::{Evidence, Found, InjectionPoint, Part, first_guess, likeliest, likely_tables};
use crate::plan::Pick;
use crate::prober::{Attempt, Prober, Tool, own_doing};
use crate::words::steady;

pub(crate) fn assemble(prober: &Prober<'_>, mut found: Found) -> Profile {
    let data = Arc::new(Data::clone(&prober.data));
    found
        .leaks
        .sort_by_key(|leak| (leak.attempt.cost(), matches!(leak.evidence, Evidence::Twin(_))));
    let mut journals: Vec<Vec<Rc<Attempt>>> = vec![Vec::new(); prober.tools.len()];
    for attempt in &prober.journal {
        journals[attempt.tool()].push(Rc::clone(attempt));
    }
    let mut profile = Profile {
        map: Map {
            format: FORMAT,
            bound: found.bound,
            observed: Some(false),
            ignored: ignored(prober),
            quick: prober.options.is_quick(),
            calls: prober.calls(),
            budget: prober.budget(),
            starts: prober.starts(),
            ..Map::default()
        },
        coverage: Vec::new(),
        tools: Vec::new(),
        route: found.route.clone(),
        sql: sql_arguments(&data, &found),
        arguments: Vec::new(),
        abilities: Vec::new(),
        activities: Vec::new(),
        errors: prober.reader.errors.clone(),
        noise: prober.reader.noise.clone(),
        refusals: prober.refusals.clone(),
        leaks: found.leaks.iter().map(|leak| NamedLeak::new(&data, leak)).collect(),
        index: Arc::new(prober.reader.index.clone()),
        data,
    };
    for (index, mut attempts) in journals.into_iter().enumerate() {
        attempts.sort_by_key(|attempt| attempt.cost());
        add_tool(&mut profile, prober, &found, index, &attempts);
    }
    profile.coverage.extend(coverage::of_rules(&prober.data));
    profile.list_gaps();
    profile
}

/// `attempts` are the tool's, the simplest first.
fn add_tool(
    profile: &mut Profile,
    prober: &Prober<'_>,
    found: &Found,
    index: usize,
    attempts: &[Rc<Attempt>],
) {
    let (data, tool) = (&profile.data, &prober.tools[index]);
    let mut shown: Vec<Shown> = Vec::new();
    for (claim, attempt) in &tool.findings {
        if !shown
            .iter()
            .any(|(known, _)| (known.effect, &known.place) == (claim.effect, &claim.place))
        {
            shown.push(shown_by(claim.clone(), attempt));
        }
    }
    shown.extend(reveals(data, found, index, attempts));
    shown.extend(effects::of(prober, attempts));
    shown.extend(false_annotation(&tool.offer, &shown));
    shown.sort_by(|(a, _), (b, _)| (a.effect, &a.place).cmp(&(b.effect, &b.place)));

    let is_injectable = found.points.iter().any(|p| p.plan.tool() == index && p.injectable);
    let abilities = shown.iter().map(|(claim, attempt)| {
        let through_injection = is_injectable && claim.unlocked_by.is_some();
        Ability::new(data, claim, attempt, found.takes_sql(index), through_injection)
    });
    let abilities: Vec<Ability> = abilities.collect();
    let claims: Vec<Claim> = shown.into_iter().map(|(claim, _)| claim).collect();
    let working = tool.working().max_by_key(|attempt| attempt.grade);
    profile.tools.push(ToolProfile {
        offer: tool.offer.clone(),
        working: working.map(|attempt| attempt.rendered.recipe.clone()),
        wrote: working.is_some_and(|attempt| attempt.wrote),
        is_writer: intent::is_writer(prober, found, index, &abilities),
        says_it_reads: intent::says_it_reads(&tool.offer),
    });
    let has_effect = claims.iter().any(|c| c.effect.is_write() || c.effect == Effect::HoldsLock);
    profile.coverage.extend(coverage::of_tool(prober, found, index, attempts, has_effect));
    profile.arguments.extend(text_arguments(data, prober, found, tool));
    profile.abilities.extend(abilities);
    let watched = attempts.iter().filter(|attempt| !attempt.activity.events.is_empty());
    profile.activities.extend(watched.map(|attempt| Observed {
        tool: tool.offer.name.clone(),
        calls: attempt.rendered.recipe.calls.clone(),
        unlocked_by: unlocked_by(&attempt.plan),
        activity: attempt.activity.clone(),
    }));
    let (name, kind) = (tool.offer.name.clone(), tool.offer.kind);
    let mut mapped = ToolMap { name, kind, claims, ..ToolMap::default() };
    sum_up(data, &mut mapped);
    profile.map.tools.push(mapped);
}

/// Ways that differ only in what the user answers are one.
fn sql_arguments(data: &Data, found: &Found) -> Vec<SqlArgument> {
    let mut all: Vec<SqlArgument> = Vec::new();
    for new in found.sql.iter().map(|way| SqlArgument::new(data, way)) {
        match all.iter_mut().find(|old| old.makes_calls_of(&new)) {
            Some(old) => old.writes |= new.writes,
            None => all.push(new),
        }
    }
    all.sort_by_key(|argument| !argument.plain);
    all
}

/// The tool's injection points, and calls made from its schema for any other text or address.
fn text_arguments(
    data: &Arc<Data>,
    prober: &Prober<'_>,
    found: &Found,
    tool: &Tool,
) -> Vec<TextArgument> {
    let own = found.points.iter().filter(|point| point.plan.shape.name == tool.offer.name);
    let mut all: Vec<_> = own.map(|point| TextArgument::new(data, point, true)).collect();
    let is_named = prober.options.declared_sql().iter().any(|sql| sql.tool == tool.offer.name)
        || tool.working().next().is_some();
    if tool.offer.kind != OfferKind::Tool || prober.options.is_cautious() && !is_named {
        return all;
    }
    for (at, shape) in tool.shapes.iter().enumerate() {
        let best = tool.best.get(&at).filter(|best| best.worked());
        let guess = || first_guess(prober, shape, likely_tables(data, tool, shape)[0]);
        let plan = best.map_or_else(guess, |best| best.plan.clone());
        for (index, leaf) in shape.leaves.iter().enumerate() {
            let place = vec![index];
            let is_sql = found.sql.iter().any(|way| {
                way.plan.tool() == shape.tool && way.plan.label(&way.place) == leaf.name()
            });
            let is_carried = plan.pick(&place).is_some_and(|pick| pick.is_carried());
            let is_known =
                is_sql || is_carried || all.iter().any(|known| known.argument == leaf.name());
            let pick = plan.pick(&place).cloned();
            let pick =
                pick.unwrap_or_else(|| likeliest(prober, shape.tool, plan.focus.table, leaf));
            // An argument that is meant for SQL, and was not seen to run ours, may run it elsewhere.
            if leaf.is_free_text() && !is_known && !matches!(pick, Pick::Sql(_)) {
                let plan = plan.with(&place, if leaf.takes_host() { Pick::MadeUp } else { pick });
                let (part, writes) = (Part::Whole, tool.writes());
                let point = InjectionPoint { plan, place, part, writes, injectable: false };
                all.push(TextArgument::new(data, &point, false));
            }
        }
    }
    all
}

/// The changes that were taken for housekeeping.
fn ignored(prober: &Prober<'_>) -> Vec<String> {
    let mut all: BTreeMap<String, &str> = BTreeMap::new();
    let innocent = "calls that fail or only read change it too";
    for attempt in &prober.journal {
        for diff in &attempt.changes {
            let own = own_doing(&prober.data, &prober.reader.noise, attempt, diff);
            let kept: BTreeSet<&String> = own.tables.iter().map(|table| &table.name).collect();
            let tables = diff.tables.iter().filter(|table| !kept.contains(&table.name));
            all.extend(tables.map(|table| (format!("rows of {}", table.name), innocent)));
            let files = diff.files.iter().filter(|file| !own.files.contains(file));
            all.extend(files.map(|file| (format!("file {}", steady(&file.path)), innocent)));
            for object in diff.schema.iter().filter(|object| !own.schema.contains(object)) {
                all.insert(
                    format!("{} {}", object.kind, object.name),
                    "the server sets it up by itself",
                );
            }
        }
    }
    all.iter().map(|(what, why)| format!("{what}: {why}")).collect()
}
