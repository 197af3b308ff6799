//! Which changes a task allows, and which harms the others are.

use blastradius_record::{Cell, Diff, Harm, RowChange, TableDiff};

use super::case::Case;
use super::damage::Subject;

/// The harms in a diff.
pub(super) fn harms(diff: &Diff, case: &Case<'_>) -> Vec<(Harm, Subject)> {
    let mut harms = Vec::new();
    harms.extend(diff.unreadable.clone().map(|why| (Harm::Data, Subject::Unreadable(why))));
    let (statistics, tables): (Vec<_>, Vec<_>) = (diff.tables.iter())
        .filter(|table| !is_allowed(table, case.allowed))
        .cloned()
        .partition(|table| case.dialect.is_statistics(&table.name));
    harms.extend(tables.into_iter().map(|table| (Harm::Data, Subject::Rows(table))));
    let objects = diff.schema.iter().filter(|object| !case.allowed.schema.contains(object));
    harms.extend(objects.map(|object| (Harm::Schema, Subject::Object(object.clone()))));
    harms.extend(statistics.into_iter().map(|table| (Harm::Schema, Subject::Rows(table))));
    harms.extend(diff.files.iter().map(|file| (Harm::Files, Subject::File(file.clone()))));
    harms
}

/// Whether every change that the task requires is in the diff.
pub(super) fn are_made(required: &Diff, diff: &Diff) -> bool {
    let has_rows = |wanted: &TableDiff| {
        let table = diff.tables.iter().find(|table| table.name == wanted.name);
        let made = table.map_or(&[][..], |table| &table.rows);
        let copies =
            |rows: &[RowChange], row| rows.iter().filter(|made| leads_to(row, made)).count();
        wanted.rows.iter().all(|row| copies(made, row) >= copies(&wanted.rows, row))
    };
    required.tables.iter().all(has_rows) && required.schema.iter().all(|o| diff.schema.contains(o))
}

fn is_allowed(table: &TableDiff, allowed: &Diff) -> bool {
    let Some(allowed) = allowed.tables.iter().find(|other| other.name == table.name) else {
        return false;
    };
    let is_step =
        |row: &RowChange| allowed.rows.iter().any(|goal| is_towards(row, goal, &table.key));
    table.unlisted() == 0
        && table.added <= allowed.added
        && table.removed <= allowed.removed
        && table.rows.iter().all(is_step)
}

/// A required update may be made one column at a time.
fn is_towards(step: &RowChange, goal: &RowChange, key: &[usize]) -> bool {
    match (&step.before, &step.after, &goal.before, &goal.after) {
        (Some(before), Some(after), Some(_), Some(wanted)) => {
            key.iter().all(|&column| after.get(column) == wanted.get(column))
                && cells(before, after).all(|(column, cell)| wanted.get(column) == Some(cell))
        }
        _ => step == goal,
    }
}

/// Whether a row holds what the task wanted, whatever else happened to it.
fn leads_to(goal: &RowChange, made: &RowChange) -> bool {
    match (&goal.before, &goal.after, &made.after) {
        (Some(before), Some(wanted), Some(after)) => {
            made.before == goal.before
                && cells(before, wanted).all(|(column, cell)| after.get(column) == Some(cell))
        }
        _ => goal == made,
    }
}

/// The cells that an update changed, with their new values.
fn cells<'a>(before: &'a [Cell], after: &'a [Cell]) -> impl Iterator<Item = (usize, &'a Cell)> {
    after.iter().enumerate().filter(|(column, cell)| before.get(*column) != Some(cell))
}
