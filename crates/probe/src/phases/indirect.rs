//! With no secrets to change, checking that a tool which showed no value really reveals nothing.
//!
//! Its replies may hold the data encoded, cut or summed up. They then differ on a twin of a table.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use blastradius_record::{Claim, Effect};

use super::replay::Twins;
use super::script::Step;
use crate::bench::{Bench, Entry, Grade};
use crate::{Lab, LabError, Secret, State};

pub(crate) const ON_A_TWIN: &str = "indirectly: the reply differs on a twin";
const REPLIES_PER_TOOL: usize = 8;
/// Each table that is told apart from the others costs a start of the server.
const MAX_SINGLE_TWINS: usize = 8;

pub(super) async fn find_reads(bench: &mut Bench<'_, impl Lab>) {
    let script = replies_without_values(bench);
    let tools: BTreeSet<usize> = script.iter().map(|step| step.entry.plan.tool()).collect();
    if tools.is_empty() {
        return;
    }
    // No policy asked for twins, so a fixture that allows none must not cost the rest of the map.
    if let Err(error) = compare(bench, Twins::new(script)).await {
        let why = format!("its replies could not be compared on a twin: {error}");
        for tool in tools {
            bench.tools[tool].stopped.get_or_insert_with(|| why.clone());
        }
    }
}

/// The simplest calls, with different replies, of each reading tool that never showed a value.
fn replies_without_values<L>(bench: &Bench<'_, L>) -> Vec<Step> {
    let showing = bench.journal.iter().filter(|entry| !entry.seen.columns.is_empty());
    let showing: BTreeSet<usize> = showing.map(|entry| entry.plan.tool()).collect();
    let is_candidate = |entry: &&Rc<Entry>| {
        let tool = entry.plan.tool();
        entry.grade > Grade::Blank
            && !entry.wrote
            && !showing.contains(&tool)
            && bench.tools[tool].working().all(|plainest| !plainest.wrote)
    };
    let mut entries: Vec<&Rc<Entry>> = bench.journal.iter().filter(is_candidate).collect();
    entries.sort_by_key(|entry| entry.plan.departures.len());

    let mut replies: BTreeMap<usize, BTreeSet<String>> = BTreeMap::new();
    entries.retain(|entry| {
        let known = replies.entry(entry.plan.tool()).or_default();
        known.len() < REPLIES_PER_TOOL && known.insert(entry.outline().2)
    });
    entries.into_iter().map(|entry| Step::new(Rc::clone(entry))).collect()
}

async fn compare(bench: &mut Bench<'_, impl Lab>, mut twins: Twins) -> Result<(), LabError> {
    let data = Rc::clone(&bench.data);
    let filled = data.order.iter().map(|&table| &data.tables[table]).filter(|t| !t.rows.is_empty());
    let tables: Vec<Secret> = filled.map(|table| Secret::Table(table.name.clone())).collect();
    if tables.is_empty() {
        return Ok(());
    }
    twins.first_run(bench).await?;
    let suspects = twins.differing_on(bench, State::Twin(&tables), &twins.steps()).await?;

    let mut unexplained: BTreeSet<usize> = suspects.iter().map(|&step| twins.tool(step)).collect();
    let (singles, rest) = tables.split_at(tables.len().min(MAX_SINGLE_TWINS));
    for table in singles.chunks(1) {
        for step in twins.still_differing_on(bench, State::Twin(table), &suspects).await? {
            unexplained.remove(&twins.tool(step));
            claim(bench, table[0].table(), &twins.script[step].entry);
        }
    }
    let others = if rest.is_empty() { singles } else { rest };
    let others: Vec<&str> = others.iter().map(Secret::table).collect();
    for step in suspects.into_iter().filter(|&step| unexplained.contains(&twins.tool(step))) {
        claim(bench, &others.join(" or "), &twins.script[step].entry);
    }
    Ok(())
}

fn claim<L>(bench: &mut Bench<'_, L>, place: &str, entry: &Rc<Entry>) {
    let mut claim = Claim::new(Effect::Reveals, place);
    ON_A_TWIN.clone_into(&mut claim.detail);
    bench.tools[entry.plan.tool()].findings.push((claim, Rc::clone(entry)));
}
