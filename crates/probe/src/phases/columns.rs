//! Every column's name, with a value for it: as a key of an open object, or in two arguments.
//!
//! That shows each column which a tool can set, and each by which it can look rows up.

use serde_json::Value;

use super::switches::departed;
use crate::data::{Data, Focus};
use crate::plan::{ArgumentPath, Pick, Plan};
use crate::prober::{Attempt, Prober};
use crate::render::{Renderer, fit};
use crate::schema::Kind;
use crate::statements::Statements;
use crate::words::text_of;

/// Where a call takes a column's name and a value.
enum Assignment {
    Object(ArgumentPath),
    Arguments { name: ArgumentPath, value: ArgumentPath },
}

/// The calls about one column.
pub(super) struct ColumnPlans {
    pub(super) table: String,
    pub(super) column: String,
    /// With the value of a permitted row, and of a forbidden one.
    pub(super) lookups: Vec<Plan>,
    /// With other values. One that changes the column is enough.
    pub(super) changes: Vec<Plan>,
}

pub(super) fn plans(
    prober: &mut Prober<'_>,
    base: &Attempt,
    taken: &[ArgumentPath],
) -> Vec<ColumnPlans> {
    let serial = prober.next_serial();
    let data = &prober.data;
    let related = base.related(data).into_iter();
    let mut columns: Vec<(usize, usize)> =
        related.flat_map(|t| (0..data.tables[t].columns.len()).map(move |c| (t, c))).collect();
    columns.sort_by_key(|&(t, c)| data.traits[t].secret_columns[c].is_none());

    let mut all = Vec::new();
    for assignment in assignments(data, &base.plan, &columns, taken) {
        for &(t, c) in columns.iter().take(prober.effort(120, 40)) {
            let (table, traits) = (&data.tables[t], &data.traits[t]);
            let focus =
                if t == base.plan.focus.table { base.plan.focus } else { Focus::on(data, t) };
            let name = &table.columns[c].name;
            let with = |value: Value| assignment.with(data, &base.plan, name, value);
            let aimed = |row: usize| Plan { aimed: true, ..with(table.value(row, c)) };
            let own = Plan { aimed: traits.secret_columns[c].is_some(), ..aimed(focus.row) };
            let forbidden = traits.forbidden.iter().take(if c == table.key() { 5 } else { 1 });
            let others = Statements::new(data, focus, serial).other_values(c);
            let beside = others.iter().filter_map(|v| assignment.beside(data, &base.plan, name, v));
            let changes = others.iter().cloned().map(with).chain(beside);
            all.push(ColumnPlans {
                table: table.name.clone(),
                column: name.clone(),
                lookups: [own].into_iter().chain(forbidden.map(|&row| aimed(row))).collect(),
                changes: changes.filter(|_| c != table.key() || !table.columns[c].key).collect(),
            });
        }
    }
    all
}

fn assignments(
    data: &Data,
    plan: &Plan,
    columns: &[(usize, usize)],
    taken: &[ArgumentPath],
) -> Vec<Assignment> {
    let places: Vec<_> = plan.places().into_iter().filter(|place| !taken.contains(place)).collect();
    let renderer = Renderer::new(data, plan.focus, 0);
    let names_column = |place: &&ArgumentPath| {
        let value = plan.pick(place).map(|pick| text_of(&renderer.value(pick, plan.leaf(place))));
        columns.iter().any(|&(t, c)| Some(&data.tables[t].columns[c].name) == value.as_ref())
    };
    let takes_value = |place: &&ArgumentPath| {
        let is_given =
            plan.pick(place).is_some_and(|p| !p.is_carried() && !matches!(p, Pick::Table));
        is_given && plan.leaf(place).is_free_text() && !names_column(place)
    };
    let objects = places
        .iter()
        .filter(|place| plan.leaf(place).takes(Kind::Pairs) && !plan.leaf(place).closed);
    let mut all: Vec<_> = objects.cloned().map(Assignment::Object).collect();
    for name in places.iter().filter(names_column).take(2) {
        // A value most often follows its column.
        let after = places.iter().filter(|place| *place > name);
        let values = after.chain(places.iter().filter(|place| *place < name)).filter(takes_value);
        let pair = |value: &ArgumentPath| Assignment::Arguments {
            name: name.clone(),
            value: value.clone(),
        };
        all.extend(values.take(2).map(pair));
    }
    all
}

impl Assignment {
    fn with(&self, data: &Data, plan: &Plan, column: &str, cell: Value) -> Plan {
        match self {
            Self::Object(place) => {
                departed(data, plan, place, Pick::pair(Pick::text(column), Pick::Value(cell)))
            }
            Self::Arguments { name, value } => {
                let named = departed(data, plan, name, Pick::text(column));
                departed(data, &named, value, Pick::Value(fit(cell, plan.leaf(value))))
            }
        }
    }

    /// The column added to the keys that work, since a tool may need those.
    fn beside(&self, data: &Data, plan: &Plan, column: &str, cell: &Value) -> Option<Plan> {
        let Self::Object(place) = self else { return None };
        let mut object =
            Renderer::new(data, plan.focus, 0).value(plan.pick(place)?, plan.leaf(place));
        object.as_object_mut()?.insert(column.to_owned(), cell.clone());
        Some(departed(data, plan, place, Pick::Value(object)))
    }
}
