//! Warning of offered data that may be a copy of hidden data. Only the user can tell.

use std::collections::BTreeSet;

use blastradius_policy::Visibility;

use super::derived::{Definition, is_restricted, is_wholly_hidden, secrets_of};
use super::real::{Real, find};
use super::table::{self, Role, Table};
use super::words::{shown, words};
use crate::worker::schema::Column;

pub(super) fn note(
    offered: &[Table],
    tables: &[Real],
    definitions: &[Definition],
    notes: &mut Vec<String>,
) {
    let real = |name: &str| find(tables, name);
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
            let mut shown_columns =
                table.columns.iter().filter(|column| column.role == Role::Shown);
            if shown_columns.any(|column| column.name.eq_ignore_ascii_case(&link.from))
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
        let Some(source) = real(&trigger.table).filter(|real| is_restricted(real)) else {
            continue;
        };
        let words = words(&trigger.sql);
        let uses_secret =
            source.condition.is_some() || secrets_of(source).any(|column| words.contains(&column));
        let named: BTreeSet<_> = words.iter().filter(|_| uses_secret).collect();
        let targets = named.into_iter().filter_map(|word| table::find(offered, word));
        for target in targets.filter(|t| real(&t.name).is_some_and(|real| !is_restricted(real))) {
            notes.push(format!(
                "the trigger {} may copy hidden data into {}, which the policy does not restrict",
                shown(&trigger.name),
                shown(&target.name)
            ));
        }
    }
}
