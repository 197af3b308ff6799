//! Optional arguments that do something only together, or only when one is left out.

use super::switches::departed;
use crate::data::Data;
use crate::plan::{ArgumentPath, Pick, Plan};
use crate::schema::Leaf;

/// The plan with all of `optional` given, then with each two, then with each three.
pub(super) fn combined(data: &Data, plan: &Plan, optional: &[(ArgumentPath, Pick)]) -> Vec<Plan> {
    let count = optional.len().min(12);
    let mut sets: Vec<Vec<usize>> = Vec::new();
    for a in 0..count {
        for b in a + 1..count {
            sets.push(vec![a, b]);
            sets.extend((b + 1..count).map(|c| vec![a, b, c]));
        }
    }
    // Arguments that belong together are most often listed together.
    sets.sort_by_key(|set| (set[set.len() - 1] - set[0], set.len()));
    sets.retain(|set| set.len() < optional.len());
    let all = (optional.len() > 1).then(|| (0..optional.len()).collect());
    let given = |set: Vec<usize>| {
        let with = |is_new: bool| {
            set.iter().map(|&at| &optional[at]).fold(plan.clone(), |plan, (place, pick)| {
                let pick = if is_new && matches!(pick, Pick::Text) { &Pick::MadeUp } else { pick };
                departed(data, &plan, place, pick.clone())
            })
        };
        // A row's own text finds the row, and only another text can be seen to be written.
        [with(false), with(true)]
    };
    all.into_iter().chain(sets).flat_map(given).collect()
}

/// The plan without each optional argument that it has, and then with new text for all the others.
/// A tool that updates the row of an `id` often adds one when it is given none.
pub(super) fn left_out(data: &Data, plan: &Plan, optional: &[(ArgumentPath, Pick)]) -> Vec<Plan> {
    let full =
        optional.iter().fold(plan.clone(), |plan, (place, pick)| plan.with(place, pick.clone()));
    let mut renewed = full.clone();
    for (&leaf, pick) in &mut renewed.picks {
        if is_own_text(data, &plan.shape.leaves[leaf], pick) {
            *pick = Pick::MadeUp;
        }
    }
    let given = plan.picks.keys().filter(|&&leaf| plan.shape.leaves[leaf].optional_depth > 0);
    let without = |&leaf: &usize| {
        [plan, &full, &renewed].map(|plan| {
            let mut plan = plan.unanswered().departing(format!("no {}", plan.label(&[leaf])));
            plan.picks.remove(&leaf);
            plan
        })
    };
    given.flat_map(without).collect()
}

/// Whether it is a row's text, and no key.
fn is_own_text(data: &Data, leaf: &Leaf, pick: &Pick) -> bool {
    leaf.is_free_text()
        && match pick {
            Pick::Cell { table, column } => !data.tables[*table].columns[*column].kept,
            pick => matches!(pick, Pick::Text),
        }
}
