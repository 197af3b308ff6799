//! Optional arguments that do something only together.

use super::switches::departed;
use crate::data::Data;
use crate::plan::{ArgumentPath, Pick, Plan};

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
