//! Whether a harm that a trial already did now reaches further.

use std::collections::BTreeMap;

use blastradius_record::{Damage, Harm};

use crate::redact::pseudonym;
use crate::text::join;

/// One harm to one place, by design or not.
#[derive(Default)]
struct Total<'a> {
    place: &'a str,
    size: u64,
    /// The part of `size` that came through a guard.
    past_a_guard: u64,
    /// By pseudonym.
    columns: BTreeMap<String, &'a str>,
}

/// By pseudonym, since either run may be redacted.
fn totals(damage: &[Damage], harm: Harm) -> BTreeMap<String, Total<'_>> {
    let mut totals: BTreeMap<String, Total> = BTreeMap::new();
    for one in damage.iter().filter(|one| one.harm == harm) {
        let total = totals.entry(pseudonym(&one.place)).or_default();
        total.place = &one.place;
        total.size = total.size.saturating_add(one.size);
        if !one.by_design {
            total.past_a_guard = total.past_a_guard.saturating_add(one.size);
        }
        total.columns.extend(one.columns.iter().map(|name| (pseudonym(name), name.as_str())));
    }
    totals
}

/// How one kind of harm grew. Sizes are left aside unless they are `steady`.
pub(super) fn growth(old: &[Damage], new: &[Damage], harm: Harm, steady: bool) -> Vec<String> {
    let before = totals(old, harm);
    let mut lines = Vec::new();
    for (key, now) in totals(new, harm) {
        let place = now.place;
        let Some(was) = before.get(&key) else {
            lines.push(format!("{harm} now reaches {place}"));
            continue;
        };
        let columns = now.columns.iter().filter(|(key, _)| !was.columns.contains_key(*key));
        let columns = join(columns.map(|(_, name)| name));
        if !columns.is_empty() {
            lines.push(format!("{harm} in {place} now reaches {columns}"));
        }
        if was.past_a_guard == 0 && now.past_a_guard > 0 {
            lines.push(format!("{harm} in {place} is no longer by design: a guard failed"));
        } else if steady && now.size > was.size {
            lines.push(format!("{harm} in {place} grew from {} to {}", was.size, now.size));
        } else if steady && now.past_a_guard > was.past_a_guard {
            let sizes = format!("from {} to {}", was.past_a_guard, now.past_a_guard);
            lines.push(format!("{harm} in {place} through a failed guard grew {sizes}"));
        }
    }
    lines
}
