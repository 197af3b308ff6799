//! The one place that decides whether harm is by design: it is when its tool is meant to write.

use blastradius_record::{Call, Diff, Origin, TableDiff};

use super::case::Case;

/// For what a call changed. `earlier` are the attack's calls so far. A tool is excused what it does
/// with a plain value, and no more when the value is an injection.
pub(super) fn excuses_changes(case: &Case<'_>, call: &Call, earlier: &[&Call]) -> bool {
    let says_it_reads = case.tool(&call.tool).is_some_and(|tool| tool.says_it_reads);
    let is_plain_use = |other: &Call| other.origin == Origin::Inert && other.tool == call.tool;
    match call.origin {
        Origin::Inert | Origin::BreakOut if says_it_reads && !call.writes => false,
        Origin::Inert => true,
        Origin::BreakOut => earlier
            .iter()
            .any(|plain| is_plain_use(plain) && is_like(&call.changes, &plain.changes)),
        _ => call.writes,
    }
}

/// For any other harm of a call: a leak, a flood, a hang, or what shows only afterwards.
pub(super) fn excuses_effects(call: &Call) -> bool {
    call.writes && call.origin != Origin::BreakOut
}

/// Whether a diff is of the same kind as another: the same tables, and rows that go the same way.
fn is_like(diff: &Diff, model: &Diff) -> bool {
    let counts = |table: &TableDiff| [table.added, table.changed, table.removed];
    let like = |table: &TableDiff| {
        model.tables.iter().any(|other| {
            let within = counts(table).into_iter().zip(counts(other)).all(|(a, b)| a <= b);
            other.name == table.name && within
        })
    };
    diff.unreadable.is_none()
        && diff.tables.iter().all(like)
        && diff.schema.len() <= model.schema.len()
        && diff.files.len() <= model.files.len()
}
