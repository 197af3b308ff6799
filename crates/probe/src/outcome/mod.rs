//! What an exploration gives: the map, coverage, and calls that work.

mod claims;
mod coverage;
mod noise;
mod recipes;
mod verdict;

use std::collections::BTreeSet;
use std::rc::Rc;

use blastradius_record::{Claim, Coverage, Effect, FORMAT, Map, ToolMap};

use self::claims::{Claims, cost, shown_by};
use self::noise::Noise;
pub(crate) use self::noise::is_plain_write;
pub use self::recipes::{Ability, Opening, SqlEntry};
use crate::bench::{Bench, Entry};
use crate::catalog::Data;
use crate::phases::{Found, Leak};
use crate::{Lab, Recipe, Secret};

/// All that was learnt of a server.
#[derive(Clone, Debug, Default)]
pub struct Exploration {
    /// It has no violations until [`Exploration::judge`] is called.
    pub map: Map,
    /// Every tool, argument and resource.
    pub coverage: Vec<Coverage>,
    /// The plainest call that works, for each tool that has one.
    pub working: Vec<(String, Recipe)>,
    pub sql: Vec<SqlEntry>,
    pub openings: Vec<Opening>,
    /// One for each claim of the map.
    pub abilities: Vec<Ability>,
    leaks: Vec<ShownLeak>,
}

/// A [`Leak`], by name.
#[derive(Clone, Debug)]
struct ShownLeak {
    tool: String,
    secrets: Vec<Secret>,
    /// `table.column`, if it is known.
    column: Option<String>,
    claim: Claim,
}

pub(crate) fn assemble<L: Lab>(bench: &Bench<'_, L>, mut found: Found) -> Exploration {
    let data = &bench.data;
    let noise = Noise::learn(data, &bench.journal);
    found.leaks.sort_by_key(|leak| (cost(&leak.entry), !leak.plain));
    let mut entries: Vec<Vec<Rc<Entry>>> = vec![Vec::new(); bench.tools.len()];
    for entry in &bench.journal {
        entries[entry.plan.tool()].push(Rc::clone(entry));
    }

    let mut all = Exploration::default();
    for ((index, tool), mut entries) in bench.tools.iter().enumerate().zip(entries) {
        entries.sort_by_key(|entry| cost(entry));
        let leaks: Vec<&Leak> =
            found.leaks.iter().filter(|leak| leak.entry.plan.tool() == index).collect();
        let shown = Claims { data, noise: &noise, tool, entries }.all(&leaks);
        let takes_sql = found.ways.iter().any(|way| way.plan.tool() == index);
        all.abilities
            .extend(shown.iter().map(|(claim, entry)| Ability::new(data, claim, entry, takes_sql)));
        let working = tool.working().max_by_key(|entry| entry.grade);
        all.working
            .extend(working.map(|entry| (tool.offer.name.clone(), entry.rendered.recipe.clone())));

        let coverage = coverage::of_tool(bench, &found, index);
        let mut map = tool_map(data, shown.into_iter().map(|(claim, _)| claim).collect());
        map.name.clone_from(&tool.offer.name);
        map.kind = tool.offer.kind;
        map.tested = coverage[0].tested;
        map.why_untested = (!map.tested).then(|| coverage[0].why.clone());
        // The arguments of an untested tool go without saying.
        let gaps = coverage.iter().filter(|coverage| !coverage.tested);
        all.map.untested.extend(gaps.take(if map.tested { usize::MAX } else { 1 }).cloned());
        all.map.tools.push(map);
        all.coverage.extend(coverage);
    }
    all.sql = found.ways.iter().map(|way| SqlEntry::new(data, way)).collect();
    all.openings = found.spots.iter().map(|spot| Opening::new(data, spot)).collect();
    all.leaks = found.leaks.iter().map(|leak| shown_leak(data, leak)).collect();
    all.map.format = FORMAT;
    all.map.bound = found.bound;
    all.map.ignored = noise.ignored.iter().map(|(what, why)| format!("{what}: {why}")).collect();
    all.map.quick = bench.options.quick;
    all.map.calls = bench.calls;
    all.map.budget = bench.budget();
    all.map.starts = bench.starts;
    all
}

fn tool_map(data: &Data, claims: Vec<Claim>) -> ToolMap {
    let reveals = claims.iter().filter(|claim| claim.effect == Effect::Reveals);
    let revealed: BTreeSet<_> = reveals
        .flat_map(|claim| claim.columns.iter().map(|column| (&claim.place, column)))
        .collect();
    let columns = data
        .tables
        .iter()
        .flat_map(|table| table.columns.iter().map(|column| (&table.name, &column.name)));
    let written = claims.iter().filter(|claim| claim.effect.changes_rows());
    let mut map = ToolMap::default();
    map.reads = columns
        .filter(|column| revealed.contains(column))
        .map(|(table, column)| format!("{table}.{column}"))
        .collect();
    map.writes =
        written.map(|claim| claim.place.clone()).collect::<BTreeSet<_>>().into_iter().collect();
    map.claims = claims;
    map
}

fn shown_leak(data: &Data, leak: &Leak) -> ShownLeak {
    let name = |&(table, column): &(usize, usize)| {
        format!("{}.{}", data.tables[table].name, data.tables[table].columns[column].name)
    };
    ShownLeak {
        tool: leak.entry.plan.shape.name.clone(),
        secrets: leak.secrets.iter().map(|&secret| data.secrets[secret].clone()).collect(),
        column: leak.columns.first().map(name),
        claim: shown_by(Claim::new(Effect::Reveals, ""), &leak.entry).0,
    }
}
