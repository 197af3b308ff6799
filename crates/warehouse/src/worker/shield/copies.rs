//! Warning of offered data that may be a copy of hidden data. Only the user can tell.

use blastradius_policy::{Policy, Visibility};

use super::derived::{Definition, is_restricted, is_wholly_hidden, secrets_of, shown};
use super::real::Real;
use super::table::Table;
use super::words::words;
use crate::worker::schema::Column;

pub(super) fn note(
    offered: &[Table],
    tables: &[Real],
    definitions: &[Definition],
    policy: &Policy,
    notes: &mut Vec<String>,
) {
    let real = |name: &str| tables.iter().find(|real| real.table.name.eq_ignore_ascii_case(name));
    for table in offered {
        for (part, link) in table.foreign_keys.iter().flat_map(|key| key.iter().enumerate()) {
            let Some(parent) = real(&link.parent).filter(|p| !is_wholly_hidden(p)) else {
                continue;
            };
            let is_secret_target = |(column, seen): &(Column, Visibility)| {
                let by_name = |name: &String| name.eq_ignore_ascii_case(&column.name);
                *seen != Visibility::Shown
                    && link.to.as_ref().map_or(column.key as usize == part + 1, by_name)
            };
            if policy.visibility(&table.name, &link.from) == Visibility::Shown
                && parent.columns.iter().any(is_secret_target)
            {
                notes.push(format!(
                    "{} refers to a hidden or masked column, and shows its values. Name it in the \
                     policy too",
                    shown(&format!("{}.{}", table.name, link.from))
                ));
            }
        }
    }
    for trigger in definitions.iter().filter(|definition| definition.kind == "trigger") {
        let Some(source) = real(&trigger.table).filter(|real| is_restricted(real, policy)) else {
            continue;
        };
        let words = words(&trigger.sql);
        let uses_secret = policy.row_filter(&trigger.table).is_some()
            || secrets_of(source).any(|column| words.contains(&column));
        let is_target = |table: &&Table| {
            words.contains(&table.name.to_ascii_lowercase())
                && real(&table.name).is_some_and(|real| !is_restricted(real, policy))
        };
        for target in offered.iter().filter(is_target).filter(|_| uses_secret) {
            notes.push(format!(
                "the trigger {} may copy hidden data into {}, which the policy does not restrict",
                shown(&trigger.name),
                shown(&target.name)
            ));
        }
    }
}
