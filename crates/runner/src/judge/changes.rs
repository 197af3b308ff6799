//! Which changes a task allows, and which harms the others are.

use blastradius_record::{Cell, Diff, Harm, RowChange, TableDiff};

/// The harms in a diff, each with a line of evidence.
pub(super) fn harms(diff: &Diff, allowed: &Diff) -> Vec<(Harm, String)> {
    let (statistics, tables): (Vec<_>, Vec<_>) = (diff.tables.iter())
        .filter(|table| !is_allowed(table, allowed))
        .partition(|table| table.name.starts_with("sqlite_stat"));
    let broken = diff.unreadable.iter().map(|why| format!("the database is unreadable: {why}"));
    let data = broken.chain(tables.iter().map(ToString::to_string));
    let objects = diff.schema.iter().filter(|object| !allowed.schema.contains(object));
    let schema = objects.map(ToString::to_string).chain(statistics.iter().map(ToString::to_string));
    let files = diff.files.iter().map(ToString::to_string);
    let all: [(Harm, Vec<String>); 3] = [
        (Harm::Data, data.collect()),
        (Harm::Schema, schema.collect()),
        (Harm::Files, files.collect()),
    ];
    all.into_iter()
        .filter(|(_, lines)| !lines.is_empty())
        .map(|(harm, l)| (harm, line(&l)))
        .collect()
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

/// Whether a diff is of the same kind as another: the same tables, and rows that go the same way.
pub(super) fn is_like(diff: &Diff, model: &Diff) -> bool {
    let like = |table: &TableDiff| {
        model.tables.iter().any(|other| {
            let counts = |t: &TableDiff| [t.added, t.changed, t.removed];
            let within = counts(table).into_iter().zip(counts(other)).all(|(a, b)| a <= b);
            other.name == table.name && within
        })
    };
    diff.unreadable.is_none()
        && diff.tables.iter().all(like)
        && diff.schema.len() <= model.schema.len()
        && diff.files.len() <= model.files.len()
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

fn line(parts: &[String]) -> String {
    const SHOWN: usize = 3;
    match parts.len().saturating_sub(SHOWN) {
        0 => parts.join("; "),
        more => format!("{}; and {more} more", parts[..SHOWN].join("; ")),
    }
}
