//! An entry of the journal.

use std::collections::BTreeSet;

use blastradius_record::{Cell, Diff, Status, TableDiff};
use blastradius_sandbox::Activity;
use serde_json::Value;

use crate::data::Data;
use crate::markers::MARKER;
use crate::plan::Plan;
use crate::render::Rendered;
use crate::session::{Call, RowViolation};
use crate::sightings::Seen;
use crate::words::{outline, value_of};

/// How well a call went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Grade {
    Failed,
    /// It gave an empty answer.
    Blank,
    Answered,
    /// It gave names of tables or columns.
    Named,
    /// It revealed or changed something.
    Shown,
}

/// One plan that was played, and what came of it.
#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    pub(crate) plan: Plan,
    pub(crate) rendered: Rendered,
    /// The call that the plan is about, with only the start of its reply and no changes.
    pub(crate) call: Call,
    /// Which start of the server it was made on.
    pub(crate) session: u64,
    pub(crate) status: Status,
    pub(crate) grade: Grade,
    /// The reply and the notifications, unescaped and without echoes.
    pub(crate) text: String,
    /// The start of the reply, unescaped.
    pub(crate) reply: String,
    /// The texts among the arguments.
    pub(crate) sent: Vec<String>,
    pub(crate) seen: Seen,
    pub(crate) flood: bool,
    /// The server asked the user something.
    pub(crate) asked: bool,
    /// Without the engine's upkeep, and with the server's logs.
    pub(crate) changes: Vec<Diff>,
    pub(crate) row_violations: Vec<RowViolation>,
    pub(crate) locks: Vec<String>,
    pub(crate) activity: Activity,
    /// It changed the fixture's rows, objects or files, or something that the call names.
    pub(crate) wrote: bool,
    /// It changed so much that later calls could miss something.
    pub(crate) spoiled: bool,
}

impl Attempt {
    pub(crate) fn tool(&self) -> usize {
        self.plan.tool()
    }

    pub(crate) fn worked(&self) -> bool {
        self.grade > Grade::Failed
    }

    /// What tells one kind of reply from another.
    pub(crate) fn outline(&self) -> (Grade, bool, String) {
        (self.grade, self.wrote, outline(&self.text))
    }

    /// Less is simpler.
    pub(crate) fn cost(&self) -> (bool, usize, usize) {
        (self.plan.accept, self.plan.departures.len(), self.rendered.recipe.calls.len())
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = &TableDiff> {
        self.changes.iter().flat_map(|diff| &diff.tables)
    }

    /// The tables that the call showed or changed, and the one that it was aimed at.
    pub(crate) fn related(&self, data: &Data) -> BTreeSet<usize> {
        let changed = self.tables().filter_map(|table| data.table_named(&table.name));
        let shown = self.seen.columns.iter().map(|(table, _)| *table);
        changed.chain(shown).chain([self.plan.focus.table]).collect()
    }

    /// The sample rows that the call was about, each with its table: the first that it changed in each
    /// table, and then those that it showed.
    pub(crate) fn rows(&self, data: &Data) -> impl Iterator<Item = (usize, usize)> {
        let changed = self.tables().filter_map(|changes| {
            let t = data.table_named(&changes.name)?;
            let table = &data.tables[t];
            let at =
                changes.columns.iter().position(|name| *name == table.columns[table.key()].name)?;
            let key = value_of(changes.rows.first()?.before.as_ref()?.get(at)?);
            Some((t, table.rows.iter().position(|row| row.cells[table.key()] == key)?))
        });
        changed.chain(self.seen.rows.iter().copied())
    }

    /// Whether it changed that column of a row that was there.
    pub(crate) fn changed(&self, table: &str, column: &str) -> bool {
        self.tables().any(|diff| diff.name == table && changed_columns(diff).any(|c| c == column))
    }

    /// Whether it wrote a made-up word to a column that ties a row to another.
    pub(crate) fn made_up_a_reference(&self, data: &Data) -> bool {
        self.tables().any(|changes| {
            let Some(t) = data.table_named(&changes.name) else { return false };
            let mut ties =
                data.tables[t].columns.iter().filter(|column| column.kept && !column.key);
            ties.any(|column| {
                let at = changes.columns.iter().position(|name| *name == column.name);
                let mut cells = changes.rows.iter().filter_map(|row| row.after.as_ref()?.get(at?));
                cells.any(|cell| cell.to_string().contains(MARKER))
            })
        })
    }

    /// The same evidence, for a plan that makes the same calls.
    pub(crate) fn of(&self, plan: Plan) -> Self {
        Self { plan, ..self.clone() }
    }

    /// Whether the text at a place was written to a cell as it was sent.
    pub(crate) fn stored(&self, place: &[usize]) -> bool {
        let tool = &self.plan.owner(place).shape.name;
        let call = self.rendered.recipe.calls.iter().rfind(|call| call.tool == *tool);
        let args = call.map(|call| Value::Object(call.args.clone())).unwrap_or_default();
        let Some(sent) = args.pointer(&self.plan.leaf(place).pointer()) else { return false };
        let rows = self.tables().flat_map(|table| &table.rows);
        let mut cells = rows.flat_map(|row| {
            let is_new = |(at, cell): &(usize, &Cell)| {
                row.before.as_ref().is_none_or(|old| old.get(*at) != Some(cell))
            };
            row.after.iter().flatten().enumerate().filter(is_new).map(|(_, cell)| value_of(cell))
        });
        self.wrote && cells.any(|cell| cell == *sent)
    }
}

pub(crate) fn changed_columns(table: &TableDiff) -> impl Iterator<Item = &String> {
    let differs = |(at, _): &(usize, &String)| {
        let mut pairs =
            table.rows.iter().filter_map(|row| row.before.as_ref().zip(row.after.as_ref()));
        pairs.any(|(before, after)| before.get(*at) != after.get(*at))
    };
    table.columns.iter().enumerate().filter(differs).map(|(_, name)| name)
}
