//! Whether the server uses the disposable database at all.

use crate::bench::{Bench, Grade};
use crate::{Lab, LabError, Secret, State};

/// A change that we saw proves it. The fixture's values in a reply do not, since the fixture may be
/// a copy of the database that the server really uses: they must be gone on a twin.
pub(super) async fn is_bound(bench: &mut Bench<'_, impl Lab>) -> Result<bool, LabError> {
    let data = std::rc::Rc::clone(&bench.data);
    let mut changes = bench.journal.iter().flat_map(|entry| &entry.changes);
    let changed =
        changes.any(|diff| diff.tables.iter().any(|table| data.table_named(&table.name).is_some()));
    let best = || bench.tools.iter().flat_map(|tool| tool.working());
    // A server of files has no rows to show, though a file may hold what a row does.
    let showing = || best().filter(|entry| entry.grade == Grade::Shown);
    let serves_files =
        showing().next().is_some() && showing().all(|entry| !entry.seen.files.is_empty());
    if changed || serves_files {
        return Ok(true);
    }
    let readers = best().chain(&bench.journal).filter(|entry| entry.worked() && !entry.wrote);
    let shown = readers.filter_map(|entry| {
        let columns = entry.seen.columns.iter().filter(|&&(t, c)| !data.tables[t].columns[c].kept);
        let &(t, c) = columns.min_by_key(|&&(t, c)| {
            data.traits[t].texts.iter().position(|&text| text == c).unwrap_or(usize::MAX)
        })?;
        Some((entry.clone(), t, c))
    });
    let mut witnesses: Vec<_> = shown.collect();
    let mut met = std::collections::BTreeSet::new();
    witnesses.retain(|(_, t, c)| met.insert((*t, *c)));
    for (entry, t, c) in witnesses.into_iter().take(3) {
        let table = &data.tables[t];
        let secret =
            Secret::Column { table: table.name.clone(), column: table.columns[c].name.clone() };
        bench.start(State::Twin(&[secret])).await?;
        let replies = bench.run(entry.plan.tool(), &entry.rendered).await?;
        let on_twin = bench.observe(&entry.plan, entry.rendered.clone(), &replies);
        bench.stop().await?;
        if !on_twin.seen.columns.contains(&(t, c)) || on_twin.seen.rows != entry.seen.rows {
            return Ok(true);
        }
    }
    Ok(false)
}
