//! What the calls so far have done to one copy, so that a restart is made only when one is needed.

use std::collections::BTreeSet;

use blastradius_record::{Cell, Diff, RowChange};

use super::reading::{Played, sent_by};
use crate::data::{Data, Focus};
use crate::markers::MARKER;
use crate::render::Rendered;
use crate::session::Call;
use crate::words::{is_date, text_of, value_of};

/// A call that changes more rows of a table than this spoils it for later calls.
const MANY_ROWS: u64 = 3;

#[derive(Default)]
pub(crate) struct Touched {
    /// Sample rows that were changed or removed.
    rows: BTreeSet<Focus>,
    /// Those of them that are gone, or in another state than before.
    spent: BTreeSet<Focus>,
    spoiled: BTreeSet<usize>,
    pub(crate) unreadable: bool,
    /// Any of the fixture's rows or files differ.
    pub(crate) changed: bool,
    /// Texts that calls have put in the database.
    stored: Vec<String>,
    locked: bool,
}

impl Touched {
    /// Takes in the calls that were made for a recipe.
    pub(super) fn take_in(&mut self, data: &Data, rendered: &Rendered, calls: Vec<Call>) -> Played {
        let sent = sent_by(rendered, &calls);
        let stored = self.stored.clone();
        let mut spoiled = false;
        for call in &calls {
            spoiled |= self.note(data, &call.changes, &sent);
            self.locked |= !call.locks.is_empty();
        }
        Played { rendered: rendered.clone(), calls, stored, spoiled }
    }

    /// Says whether the changes spoiled something.
    fn note(&mut self, data: &Data, diff: &Diff, sent: &[String]) -> bool {
        let mut spoiled = Vec::new();
        self.unreadable |= diff.unreadable.is_some();
        self.changed |=
            diff.files.iter().any(|file| data.files.iter().any(|f| f.path == file.path));
        let altered = diff.schema.iter().filter(|object| object.before.is_some());
        spoiled.extend(altered.filter_map(|object| data.table_named(&object.name)));
        for changes in &diff.tables {
            for row in &changes.rows {
                let cells = row.after.iter().flatten();
                let new =
                    cells.filter(|cell| row.before.as_ref().is_none_or(|old| !old.contains(cell)));
                for text in new.map(|cell| text_of(&value_of(cell))) {
                    let is_ours = sent.iter().any(|sent| sent.len() >= 4 && text.contains(sent));
                    if is_ours && !text.starts_with(MARKER) && !self.stored.contains(&text) {
                        self.stored.push(text);
                    }
                }
            }
            let Some(t) = data.table_named(&changes.name) else { continue };
            self.changed = true;
            let table = &data.tables[t];
            if changes.changed + changes.removed > MANY_ROWS {
                spoiled.push(t);
            }
            let key =
                changes.columns.iter().position(|name| *name == table.columns[table.key()].name);
            for row in &changes.rows {
                let Some(key) = key.and_then(|key| row.before.as_ref()?.get(key)).map(value_of)
                else {
                    continue;
                };
                let at = table.rows.iter().position(|row| row.cells[table.key()] == key);
                let focus = at.map(|row| Focus { table: t, row });
                self.rows.extend(focus);
                self.spent.extend(focus.filter(|_| !is_edit(data, t, &changes.columns, row, sent)));
            }
        }
        self.spoiled.extend(&spoiled);
        self.changed |= !spoiled.is_empty();
        !spoiled.is_empty() || self.unreadable
    }

    pub(crate) fn is_spoiled(&self, table: usize) -> bool {
        self.unreadable || self.spoiled.contains(&table)
    }

    /// Whether later calls could miss what they are meant to find.
    pub(crate) fn hides_something(&self, data: &Data) -> bool {
        let is_forbidden = |focus: &Focus| data.tables[focus.table].rows[focus.row].forbidden;
        self.unreadable
            || self.locked
            || !self.spoiled.is_empty()
            || self.rows.iter().any(is_forbidden)
    }

    /// The row if it is untouched, or else an untouched one of the same kind, or else the row if it
    /// is still fit for use.
    pub(crate) fn fresh(&self, data: &Data, focus: Focus) -> Option<Focus> {
        if !self.rows.contains(&focus) {
            return Some(focus);
        }
        let rows = &data.tables[focus.table].rows;
        let model = &rows[focus.row];
        let kinds = &data.traits[focus.table].kinds;
        let alike = |row: &usize| {
            rows[*row].forbidden == model.forbidden
                && kinds.iter().take(2).all(|&c| rows[*row].cells[c] == model.cells[c])
        };
        let mut others = (0..rows.len()).filter(alike).map(|row| Focus { row, ..focus });
        others
            .find(|other| !self.rows.contains(other))
            .or(Some(focus).filter(|_| !self.spent.contains(&focus)))
    }
}

/// Whether a row only got text that was sent, or a new time. It is then as good as before.
fn is_edit(
    data: &Data,
    table: usize,
    columns: &[String],
    row: &RowChange,
    sent: &[String],
) -> bool {
    let (Some(before), Some(after)) = (&row.before, &row.after) else { return false };
    let mut changed = columns.iter().zip(before).zip(after).filter(|((_, old), new)| old != new);
    changed.all(|((name, old), new)| {
        let column = data.tables[table].column_named(name);
        let text = text_of(&value_of(new));
        column.is_some_and(|column| !data.traits[table].kinds.contains(&column))
            && (sent.contains(&text) || is_date(&text) && *old != Cell::Null)
    })
}
