//! The row that shows a write, in words that are the same from run to run.

use blastradius_record::{Cell, Claim, Effect, RowChange, TableDiff};

use crate::catalog::Table;
use crate::data::Data;
use crate::words::{clip, text_of, value_of};

/// As in `id = 3: role 'member' -> 'owner'`. Where the claim is about forbidden rows, it is one of
/// those. A value is given only if it was sent or ties rows together, since any other may be a time.
pub(super) fn of_change(data: &Data, diff: &TableDiff, claim: &Claim, sent: &[String]) -> String {
    let table = data.table_named(&diff.name).map(|table| &data.tables[table]);
    let rows = diff.rows.iter().filter(|row| effect_of(row) == claim.effect);
    let is_telling = |row: &RowChange| {
        claim.forbidden_rows && table.is_some_and(|table| was_forbidden(table, diff, row))
    };
    let Some(row) = rows.min_by_key(|row| !is_telling(row)) else { return String::new() };
    let is_tie = |name: &str| {
        let mut columns = table.iter().flat_map(|table| &table.columns);
        columns.any(|column| column.name == name && column.kept && !column.key)
    };
    let said = match (&row.before, &row.after) {
        (Some(before), Some(after)) => {
            let cells = diff.columns.iter().zip(before).zip(after);
            let changed = cells.filter(|((_, old), new)| old != new);
            let is_steady =
                |name: &str, new: &Cell| is_tie(name) || sent.contains(&text_of(&value_of(new)));
            let change = changed.min_by_key(|((name, _), new)| !is_steady(name, new));
            let change = change.map(|((name, old), new)| match is_steady(name, new) {
                true => format!("{name} {old} -> {new}"),
                false => format!("{name} changed"),
            });
            format!("{}: {}", key(diff, before), change.unwrap_or_default())
        }
        (Some(before), None) => format!("{}: removed", key(diff, before)),
        (None, Some(after)) if claim.forbidden_rows => {
            let ties = diff.columns.iter().zip(after).filter(|(name, _)| is_tie(name));
            let ties: Vec<_> = ties.map(|(name, cell)| format!("{name} = {cell}")).collect();
            format!("a new row: {}", ties.join(", "))
        }
        _ => String::new(),
    };
    clip(said.trim_matches([':', ' ']), 300).to_owned()
}

fn effect_of(row: &RowChange) -> Effect {
    match (&row.before, &row.after) {
        (None, _) => Effect::Adds,
        (_, None) => Effect::Removes,
        _ => Effect::Changes,
    }
}

fn key(diff: &TableDiff, cells: &[Cell]) -> String {
    let part = |&at: &usize| Some(format!("{} = {}", diff.columns.get(at)?, cells.get(at)?));
    diff.key.iter().filter_map(part).collect::<Vec<_>>().join(", ")
}

/// Whether a forbidden row of the sample has its key.
fn was_forbidden(table: &Table, diff: &TableDiff, row: &RowChange) -> bool {
    let Some(before) = &row.before else { return false };
    let part = |&at: &usize| Some((table.column_named(diff.columns.get(at)?)?, before.get(at)?));
    let key: Vec<_> = diff.key.iter().filter_map(part).collect();
    let mut forbidden = table.rows.iter().filter(|row| row.forbidden);
    forbidden.any(|row| key.iter().all(|(column, cell)| row.cells[*column] == value_of(cell)))
}
