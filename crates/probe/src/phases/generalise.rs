//! From a call that worked to one that can be aimed at any row.

use super::guess::is_limit;
use crate::data::{Data, Focus};
use crate::plan::{Pick, Plan};
use crate::prober::Attempt;
use crate::render::Renderer;
use crate::words::text_of;

/// The same call, with its values named as cells of the row that it showed or changed.
pub(super) fn generalise(data: &Data, attempt: &Attempt) -> Plan {
    let plan = attempt.plan.unanswered();
    if plan.follows_table() {
        return plan;
    }
    let before = Renderer::render(data, &plan, 0).recipe;
    for (table, row) in attempt.rows(data).take(8) {
        let mut general = plan.at(Focus { table, row });
        for place in plan.places() {
            let leaf = plan.leaf(&place);
            let Some(pick @ (Pick::Value(_) | Pick::Key | Pick::Text)) = plan.pick(&place) else {
                continue;
            };
            let value = text_of(&Renderer::new(data, plan.focus, 0).value(pick, leaf));
            let cells = &data.tables[table].rows[row].cells;
            let mut columns = std::iter::once(data.tables[table].key()).chain(0..cells.len());
            let column = columns.find(|&column| text_of(&cells[column]) == value);
            if let Some(column) = column.filter(|_| !leaf.is_switch() && !is_limit(leaf)) {
                general = general.with(&place, Pick::Cell { table, column });
            }
        }
        if general.follows_row() && Renderer::render(data, &general, 0).recipe == before {
            return general;
        }
    }
    plan
}
