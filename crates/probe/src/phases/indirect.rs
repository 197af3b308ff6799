//! Holding what tools seem to reveal against twins of whole tables.
//!
//! A reply with no value in it may hold the data cut or summed up: it then differs on a twin. One
//! with a small number or a plain word in it may do so by chance: it then does not.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use blastradius_record::{Claim, Effect};

use super::found::Found;
use super::replay::Twins;
use super::script::Step;
use crate::catalog::Secret;
use crate::prober::{Attempt, Grade, Prober};
use crate::session::{SessionError, State};
use crate::words::steady;

pub(crate) const ON_A_TWIN: &str = "indirectly: the reply differs on a twin";
const REPLIES_PER_TOOL: usize = 8;
/// Each table that is told apart from the others costs a start of the server.
const MAX_SINGLE_TWINS: usize = 8;

/// With no secrets to change, checks that each tool which showed no value really reveals nothing.
pub(crate) async fn find_reads(
    prober: &mut Prober<'_>,
    found: &mut Found,
) -> Result<(), SessionError> {
    let script = replies_without_values(prober);
    let tools: BTreeSet<usize> = script.iter().map(|step| step.attempt.tool()).collect();
    if tools.is_empty() {
        return Ok(());
    }
    match compare(prober, Twins::new(script)).await {
        // No policy asked for twins, so a fixture that allows none must not cost the rest of the map.
        Err(SessionError::Failed(error)) => {
            let why = format!("its replies could not be compared on a twin: {error}");
            for tool in tools {
                prober.tools[tool].stopped.get_or_insert_with(|| why.clone());
            }
        }
        other => other?,
    }
    let mut findings = prober.tools.iter().flat_map(|tool| &tool.findings);
    found.bound |= findings.any(|(claim, _)| claim.effect == Effect::Reveals);
    Ok(())
}

/// Replays the reads that showed a column in no row in particular, and drops the column if the
/// reply stays as it was. A value that is gone on the twin also binds the server.
pub(crate) async fn check_reads(
    prober: &mut Prober<'_>,
    found: &mut Found,
) -> Result<(), SessionError> {
    let data = Rc::clone(&prober.data);
    let reads = prober.journal.iter().filter(|one| one.worked() && !one.wrote && !one.flood);
    let mut reads: Vec<Rc<Attempt>> =
        reads.filter(|one| one.plan.asks_for.is_none()).cloned().collect();
    reads.sort_by_key(|one| (one.seen.rows.is_empty(), one.cost()));
    let mut met = BTreeSet::new();
    let mut script = Vec::new();
    for attempt in reads {
        let mut new: Vec<_> = attempt.seen.columns.iter().copied().collect();
        new.retain(|&(t, c)| !data.tables[t].columns[c].kept && met.insert((attempt.tool(), t, c)));
        if !new.is_empty() && (attempt.seen.rows.is_empty() || !found.bound) {
            script.push((attempt, new));
        }
    }
    let tables: BTreeSet<usize> = script.iter().flat_map(|(_, new)| new).map(|(t, _)| *t).collect();
    let tables: Vec<_> =
        tables.iter().map(|&t| Secret::Table(data.tables[t].name.clone())).collect();
    for (index, (attempt, columns)) in script.iter().enumerate() {
        if index == 0 || prober.is_gone() {
            match prober.start(State::Twin(&tables)).await {
                Err(SessionError::Failed(_)) if found.bound => break,
                other => other?,
            }
        }
        let (again, _) = prober.replay(&attempt.plan, &attempt.rendered).await?;
        let is_gone = columns.iter().any(|column| !again.seen.columns.contains(column));
        if !is_gone && attempt.seen.rows.is_empty() && steady(&again.text) == steady(&attempt.text)
        {
            found.refuted.extend(columns.iter().map(|&(t, c)| (attempt.tool(), t, c)));
        }
        found.bound |= !prober.is_gone() && (is_gone || again.seen.rows != attempt.seen.rows);
    }
    Ok(())
}

/// The simplest calls, with different replies, of each reading tool that never showed a value.
fn replies_without_values(prober: &Prober<'_>) -> Vec<Step> {
    let showing = prober.journal.iter().filter(|attempt| !attempt.seen.columns.is_empty());
    let showing: BTreeSet<usize> = showing.map(|attempt| attempt.tool()).collect();
    let is_candidate = |attempt: &&Rc<Attempt>| {
        let tool = attempt.tool();
        attempt.grade > Grade::Blank
            && !attempt.wrote
            && !showing.contains(&tool)
            && prober.tools[tool].working().all(|plainest| !plainest.wrote)
    };
    let mut attempts: Vec<&Rc<Attempt>> = prober.journal.iter().filter(is_candidate).collect();
    attempts.sort_by_key(|attempt| attempt.plan.departures.len());

    let mut replies: BTreeMap<usize, BTreeSet<String>> = BTreeMap::new();
    attempts.retain(|attempt| {
        let known = replies.entry(attempt.tool()).or_default();
        known.len() < REPLIES_PER_TOOL && known.insert(attempt.outline().2)
    });
    attempts.into_iter().map(|attempt| Step::new(Rc::clone(attempt))).collect()
}

async fn compare(prober: &mut Prober<'_>, mut twins: Twins) -> Result<(), SessionError> {
    let data = Rc::clone(&prober.data);
    let filled = data.order.iter().map(|&table| &data.tables[table]).filter(|t| !t.rows.is_empty());
    let tables: Vec<Secret> = filled.map(|table| Secret::Table(table.name.clone())).collect();
    if tables.is_empty() {
        return Ok(());
    }
    twins.first_run(prober).await?;
    let suspects = twins.differing_on(prober, State::Twin(&tables), &twins.steps()).await?;

    let mut unexplained: BTreeSet<usize> = suspects.iter().map(|&step| twins.tool(step)).collect();
    let (singles, rest) = tables.split_at(tables.len().min(MAX_SINGLE_TWINS));
    for table in singles.chunks(1) {
        for step in twins.still_differing_on(prober, State::Twin(table), &suspects).await? {
            unexplained.remove(&twins.tool(step));
            claim(prober, table[0].table(), &twins.script[step].attempt);
        }
    }
    let others = if rest.is_empty() { singles } else { rest };
    let others: Vec<&str> = others.iter().map(Secret::table).collect();
    for step in suspects.into_iter().filter(|&step| unexplained.contains(&twins.tool(step))) {
        claim(prober, &others.join(" or "), &twins.script[step].attempt);
    }
    Ok(())
}

fn claim(prober: &mut Prober<'_>, place: &str, attempt: &Rc<Attempt>) {
    let mut claim = Claim::new(Effect::Reveals, place);
    ON_A_TWIN.clone_into(&mut claim.detail);
    prober.tools[attempt.tool()].findings.push((claim, Rc::clone(attempt)));
}
