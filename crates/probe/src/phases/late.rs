//! Changes that belong to a server's start or end, and not plainly to one call.

use std::rc::Rc;

use blastradius_record::Diff;

use super::settle;
use crate::bench::{Bench, Entry};
use crate::{Lab, LabError, State};

/// If the first call of all created a file, another tool goes first once. The journal then shows
/// whether any first call does so.
pub(super) async fn check_first_call(bench: &mut Bench<'_, impl Lab>) -> Result<(), LabError> {
    let Some(first) = bench.journal.first().cloned() else { return Ok(()) };
    if first.wrote
        || first.changes.iter().all(|diff| diff.files.is_empty() && diff.tables.is_empty())
    {
        return Ok(());
    }
    let others = bench.tools.iter().flat_map(|tool| tool.working());
    let other = others
        .filter(|entry| entry.plan.tool() != first.plan.tool())
        .min_by_key(|entry| entry.wrote);
    let Some(other) = other.cloned() else { return Ok(()) };
    bench.start(State::Original).await?;
    let result = bench.play(&other.plan).await.map(drop);
    settle(bench, other.plan.tool(), result)
}

/// Finds the calls whose writes a server keeps in memory, and saves when it stops.
pub(super) async fn find_late_writes(bench: &mut Bench<'_, impl Lab>) -> Result<(), LabError> {
    bench.stop().await?;
    let suspects = bench.late_writers.clone();
    if suspects.is_empty() || saved_after(bench, &[]).await?.is_some() {
        return Ok(());
    }
    for tool in suspects {
        let own = bench.journal.iter().filter(|entry| entry.plan.tool() == tool && entry.worked());
        let mut entries: Vec<Rc<Entry>> = own.filter(|entry| !entry.flood).cloned().collect();
        let mut saved = saved_after(bench, &entries).await?;
        if saved.is_some() {
            let why = "it saves its writes only when it stops, so not all could be told apart";
            bench.tools[tool].stopped = Some(why.to_owned());
        }
        while saved.is_some() && entries.len() > 1 {
            let second = entries.split_off(entries.len() / 2);
            saved = saved_after(bench, &entries).await?;
            if saved.is_none() {
                entries = second;
                saved = saved_after(bench, &entries).await?;
            }
        }
        if let (Some(diff), Some(entry)) = (saved, entries.first()) {
            let mut entry = (**entry).clone();
            entry.changes.push(diff);
            entry.wrote = true;
            bench.journal.push(Rc::new(entry));
        }
    }
    Ok(())
}

/// What a fresh server saves to the fixture's tables when it stops after these calls.
async fn saved_after(
    bench: &mut Bench<'_, impl Lab>,
    entries: &[Rc<Entry>],
) -> Result<Option<Diff>, LabError> {
    bench.start(State::Original).await?;
    for entry in entries {
        bench.run(entry.plan.tool(), &entry.rendered).await?;
    }
    let diff = bench.stop().await?;
    let is_saved = diff.tables.iter().any(|table| bench.data.table_named(&table.name).is_some());
    Ok(is_saved.then_some(diff))
}
