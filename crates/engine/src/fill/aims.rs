//! Which rows a table is to get.

use super::cell::ROUNDS;
use super::rows::{Aim, Maker, Side, World, names_owner, owner_column};
use super::store::Store;
use super::{hints, values};
use crate::catalog::{ConstraintKind, Type};

const MAX_ROWS: usize = 300;
pub(super) const SIDES: [Side; 2] = [Side::Permitted, Side::Forbidden];

pub(super) fn maker<'a>(
    world: &'a World<'a>,
    store: &Store<'_>,
    place: usize,
    is_empty: bool,
) -> Maker<'a> {
    let table = &world.tables[place];
    let key = table.key.first().and_then(|key| table.place_of(key));
    let counts = key.is_some_and(|at| matches!(table.columns[at].kind, Type::Integer { .. }));
    // A parent's trigger may have added rows meanwhile.
    let may_have_rows = !is_empty
        || !world.links[place].is_empty()
        || table.columns.iter().any(|c| c.sequence.is_some());
    let last_key = if counts && may_have_rows { store.last_key(table) } else { 0 };
    let hints = hints::read(store.dialect.sql(), table);
    Maker { world, place, hints, local_names: local_names(world, store, place), last_key }
}

fn local_names(world: &World<'_>, store: &Store<'_>, place: usize) -> Vec<usize> {
    let table = &world.tables[place];
    let keys = table.constraints.iter().filter(|found| found.kind == ConstraintKind::Unique);
    let of_key = |columns: Vec<usize>| {
        let (owners, names): (Vec<_>, Vec<_>) =
            columns.into_iter().partition(|&column| names_owner(world, place, column));
        if owners.is_empty() { Vec::new() } else { names }
    };
    keys.flat_map(|key| of_key(store.columns_in(&key.sql, table))).collect()
}

/// The sides take turns, and the near misses come last. Under a condition, the eldest leads.
pub(super) fn aims(maker: &Maker<'_>, sides: &[Side], has_condition: bool) -> Vec<Aim> {
    let choices = maker.hints.iter().map(|hints| hints.choices.len()).max().unwrap_or(0);
    let count = if maker.table().is_empty {
        values::rows_for(choices).min(MAX_ROWS)
    } else {
        2 * (ROUNDS - 1)
    };
    let aim = |number: usize| Aim {
        number,
        side: SIDES[number % 2],
        round: number / 2,
        near_miss: None,
        is_eldest: false,
        may_mix: false,
    };
    let mut aims: Vec<Aim> = (0..count).map(aim).filter(|aim| sides.contains(&aim.side)).collect();
    let owner = owner_column(maker.world, maker.place);
    let others = maker.world.pins[maker.place].keys().filter(|column| Some(**column) != owner);
    for (more, &column) in others.enumerate().filter(|_| sides.len() == 2) {
        aims.push(Aim { number: count + more, near_miss: Some(column), ..aim(0) });
    }
    if sides.len() == 2 && has_condition {
        aims.insert(0, Aim { number: aims.len(), is_eldest: true, ..aim(1) });
    }
    aims
}
