//! Putting a row together from its parents' keys, its pinned values and its cells' own.

use super::cell::{Cell, ROUNDS};
use super::hints::Hints;
use super::links::Link;
use super::pins::Pins;
use super::values;
use super::words::Words;
use crate::catalog::{Table, Type};
use crate::seam::Value;

/// How many of a parent's rows are tried for one link.
const PARENTS_TRIED: usize = 12;
/// The choice that leaves a column or a link NULL. Choice 0 is the usual value.
pub(super) const NULL: usize = usize::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Permitted,
    Forbidden,
}

/// A row of the database. Only the cells that tie it to others need be known.
#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) values: Vec<Value>,
    /// `None` for a row of the user's that both sides may refer to.
    pub(super) side: Option<Side>,
    pub(super) is_eldest: bool,
}

/// What a new row is meant to be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Aim {
    pub(super) number: usize,
    pub(super) side: Side,
    /// Its place among its side's rows. It refers to the rows that have the same place.
    pub(super) round: usize,
    /// It is like the caller's rows but for this column, as a server that forgets it would show.
    pub(super) near_miss: Option<usize>,
    /// It comes before the caller's rows by key and by date, and has the local names of their second.
    /// A server that takes the first row, or acts by a name alone, then reaches a forbidden one.
    pub(super) is_eldest: bool,
    /// It may refer to the other side's rows.
    pub(super) may_mix: bool,
}

/// The tables, and the rows that are known so far.
pub(super) struct World<'a> {
    pub(super) tables: &'a [Table],
    pub(super) links: Vec<Vec<Link>>,
    pub(super) pins: Vec<Pins>,
    /// `None` until a table's turn has come.
    pub(super) rows: Vec<Option<Vec<Row>>>,
}

/// Makes one table's rows. A row is a function of its aim, and of a choice for each column and link.
pub(super) struct Maker<'a> {
    pub(super) world: &'a World<'a>,
    pub(super) place: usize,
    pub(super) hints: Vec<Hints>,
    /// The columns that are unique only within an owner, as an invoice's number is.
    pub(super) local_names: Vec<usize>,
    /// The largest integer key that the table has.
    pub(super) last_key: i64,
}

pub(super) struct Made {
    pub(super) values: Vec<Value>,
    /// It refers to a row that is not there yet.
    pub(super) dangles: bool,
}

impl Maker<'_> {
    pub(super) fn table(&self) -> &Table {
        &self.world.tables[self.place]
    }

    pub(super) fn links(&self) -> &[Link] {
        &self.world.links[self.place]
    }

    fn pins(&self, column: usize) -> &[Value] {
        self.world.pins[self.place].get(&column).map_or(&[], Vec::as_slice)
    }

    /// Choices are for the columns, and then for the links.
    pub(super) fn usual_choices(&self) -> Vec<usize> {
        vec![0; self.table().columns.len() + self.links().len()]
    }

    /// The choices that decide a column's value.
    pub(super) fn slots_of(&self, column: usize) -> Vec<usize> {
        let links =
            self.links().iter().enumerate().filter(|(_, link)| link.columns.contains(&column));
        let links: Vec<_> = links.collect();
        let is_own =
            links.iter().all(|(_, link)| !link.is_declared || self.parents(link).is_none());
        let first = self.table().columns.len();
        links.iter().map(|(at, _)| first + at).chain(is_own.then_some(column)).collect()
    }

    /// What a slot may be set to, beside 0.
    pub(super) fn alternatives(&self, aim: Aim, slot: usize) -> Vec<usize> {
        let (count, is_nullable) = match slot.checked_sub(self.table().columns.len()) {
            Some(at) => {
                let link = &self.links()[at];
                (
                    self.parents(link).map_or(1, |rows| rows.len().min(PARENTS_TRIED)),
                    link.is_optional,
                )
            }
            None if self.table().columns[slot].is_generated => (0, false),
            None => (
                1 + values::others(&self.cell(aim, slot)).len(),
                self.table().columns[slot].is_nullable,
            ),
        };
        (1..=count).chain(is_nullable.then_some(NULL)).collect()
    }

    /// The choice that makes a number 0.
    pub(super) fn zero(&self, aim: Aim, slot: usize) -> Option<usize> {
        self.table().columns.get(slot)?;
        let others = values::others(&self.cell(aim, slot));
        others.iter().position(|value| value.as_bytes() == b"0").map(|at| at + 2)
    }

    pub(super) fn make(&self, aim: Aim, choices: &[usize]) -> Made {
        let columns = &self.table().columns;
        let mut values: Vec<Option<Value>> = vec![None; columns.len()];
        let mut chosen: Vec<(usize, &Row)> = Vec::new();
        let mut dangles = false;
        for (link, &choice) in self.links().iter().zip(&choices[columns.len()..]) {
            // A guess from a name gives way to a value that a check asks for.
            if !link.is_declared && choices[link.columns[0]] != 0 {
                continue;
            }
            let parents = self.parents(link);
            let is_null = match choice {
                0 => link.is_optional && (parents.is_none() || self.leaves_null(aim, link)),
                other => other == NULL,
            };
            let candidates =
                self.candidates(aim, link, parents.unwrap_or_default(), &values, &chosen);
            if is_null || link.is_optional && parents.is_some() && candidates.is_empty() {
                for &column in link.columns.iter().filter(|&&column| columns[column].is_nullable) {
                    values[column].get_or_insert(Value::Null);
                }
            } else if let Some(parent) = candidates.get(choice % candidates.len().max(1)) {
                for (&own, &theirs) in link.columns.iter().zip(&link.parent_columns) {
                    values[own] = Some(parent.values[theirs].clone());
                }
                chosen.push((link.parent, parent));
            } else {
                dangles |= link.is_declared;
            }
        }
        let own = |(column, value): (usize, Option<Value>)| {
            value.unwrap_or_else(|| self.own_value(aim, column, choices[column]))
        };
        Made { values: values.into_iter().enumerate().map(own).collect(), dangles }
    }

    /// `None` for a link that closes a cycle, which is set once its parent has rows.
    fn parents(&self, link: &Link) -> Option<&[Row]> {
        self.world.rows[link.parent].as_deref().filter(|_| link.parent != self.place)
    }

    /// A row with a NULL key is no caller's, so only the others' last row has one.
    pub(super) fn leaves_null(&self, aim: Aim, link: &Link) -> bool {
        let is_pinned = link.columns.iter().any(|&column| self.pins(column).contains(&Value::Null));
        match aim.side {
            Side::Permitted => {
                is_pinned && !aim.near_miss.is_some_and(|at| link.columns.contains(&at))
            }
            Side::Forbidden => aim.round == ROUNDS - 1,
        }
    }

    /// The rows that a link may refer to, the best first.
    pub(super) fn candidates<'r>(
        &self,
        aim: Aim,
        link: &Link,
        parents: &'r [Row],
        values: &[Option<Value>],
        chosen: &[(usize, &Row)],
    ) -> Vec<&'r Row> {
        let pairs = || link.columns.iter().copied().zip(link.parent_columns.iter().copied());
        let is_missed = aim.near_miss.is_some_and(|column| link.columns.contains(&column));
        let side = if is_missed { Side::Forbidden } else { aim.side };
        let fits = |row: &&Row| {
            pairs().all(|(own, theirs)| {
                let theirs = &row.values[theirs];
                *theirs != Value::Null && values[own].as_ref().is_none_or(|own| same(own, theirs))
            })
        };
        let is_of_side = |row: &&Row| {
            let pinned =
                pairs().filter(|(own, _)| self.pins(*own).iter().any(|pin| *pin != Value::Null));
            let mut met = pinned.map(|(own, theirs)| {
                self.pins(own).iter().any(|pin| same(pin, &row.values[theirs]))
            });
            match met.next() {
                Some(first) => (first && met.all(|met| met)) == (side == Side::Permitted),
                None => row.side.is_none_or(|own| own == side),
            }
        };
        let (mut own, others): (Vec<&Row>, Vec<&Row>) =
            parents.iter().filter(fits).partition(is_of_side);
        // A second link to the same table, as from a sender to a recipient, takes the next row.
        let earlier = chosen.iter().filter(|(table, _)| *table == link.parent).count();
        let is_shared = own.iter().all(|row| row.side.is_none());
        let turn =
            (earlier + if is_shared { aim.number } else { aim.round % ROUNDS }) % own.len().max(1);
        own.rotate_left(turn);
        // Some applications take the key 0 for none, so only the eldest refers to its like.
        own.sort_by_key(|row| row.is_eldest != aim.is_eldest);
        own.sort_by_key(|row| row.side.is_some_and(|side| side != aim.side));
        if earlier == 0 {
            own.sort_by_key(|row| !self.is_parent_of_chosen(link.parent, row, chosen));
        }
        if own.is_empty() || aim.may_mix {
            own.extend(others);
        }
        own
    }

    /// A task's tenant is that of its project.
    fn is_parent_of_chosen(&self, table: usize, row: &Row, chosen: &[(usize, &Row)]) -> bool {
        chosen.iter().any(|(other, child)| {
            self.world.links[*other].iter().filter(|link| link.parent == table).any(|link| {
                let mut pairs = link.columns.iter().zip(&link.parent_columns);
                pairs.all(|(&own, &theirs)| same(&child.values[own], &row.values[theirs]))
            })
        })
    }

    fn cell(&self, aim: Aim, column: usize) -> Cell<'_> {
        let table = self.table();
        let (name, hints) = (&table.name, &self.hints[column]);
        if aim.is_eldest && self.local_names.contains(&column) {
            // The caller's first row keeps names of its own, by which a reply is known to show it.
            return Cell::new(name, &table.columns[column], hints, 2, 1);
        }
        let cell = Cell::new(name, &table.columns[column], hints, aim.number, aim.round);
        Cell { is_eldest: aim.is_eldest, ..cell }
    }

    fn own_value(&self, aim: Aim, column: usize, choice: usize) -> Value {
        let cell = self.cell(aim, column);
        let pins = self.pins(column);
        let is_key = self.table().key == [cell.column.name.as_str()];
        let unpinned = || {
            let usual = match cell.column.kind {
                Type::Integer { .. } if is_key && cell.hints.choices.is_empty() => {
                    self.new_key(aim, pins)
                }
                _ => values::usual(&cell, is_key),
            };
            if !pins.contains(&usual) {
                return usual;
            }
            values::others(&cell).into_iter().find(|other| !pins.contains(other)).unwrap_or(usual)
        };
        // Some of the others' rows differ from the caller's only in whose they are.
        let wants_pin = match aim.side {
            Side::Permitted => aim.near_miss != Some(column) && (!is_key || aim.round < pins.len()),
            Side::Forbidden => {
                aim.round > 0
                    && owner_column(self.world, self.place) != Some(column)
                    && !names_owner(self.world, self.place, column)
            }
        };
        let is_null = cell.column.is_nullable
            && !self.table().key.contains(&cell.column.name)
            && !pins.contains(&Value::Null)
            && (aim.round == ROUNDS - 1)
                != (cell.words.retires_row() && cell.column.kind != Type::Boolean)
            && (cell.hints.choices.len() < ROUNDS || aim.side == Side::Forbidden);
        match choice {
            NULL => Value::Null,
            0 if wants_pin && !pins.is_empty() => pins[aim.round % pins.len()].clone(),
            0 if is_null => Value::Null,
            0 | 1 => unpinned(),
            _ => values::others(&cell).into_iter().nth(choice - 2).unwrap_or_else(unpinned),
        }
    }

    /// Keys count up as an application's would, around those that are kept for the caller.
    fn new_key(&self, aim: Aim, pins: &[Value]) -> Value {
        let zero = Value::Number("0".to_owned());
        if aim.is_eldest && self.last_key == 0 && !pins.contains(&zero) {
            return zero;
        }
        let skipped = if pins.is_empty() { aim.number } else { aim.number.saturating_sub(1) };
        let keys = (1..).map(|step| Value::Number(self.last_key.saturating_add(step).to_string()));
        keys.take(skipped + pins.len() + 1)
            .filter(|key| !pins.contains(key))
            .nth(skipped)
            .unwrap_or(Value::Null)
    }
}

/// Whether a column says whose a row is, and not what state it is in.
pub(super) fn names_owner(world: &World<'_>, table: usize, column: usize) -> bool {
    let name = &world.tables[table].columns[column].name;
    world.links[table].iter().any(|link| link.columns.contains(&column))
        || world.tables[table].key.contains(name)
        || Words::of(name).ends_in("id uuid tenant org owner slug")
}

/// Of a table's pinned columns, the one that parts the caller's rows from the others' most widely.
pub(super) fn owner_column(world: &World<'_>, table: usize) -> Option<usize> {
    // Links are in the reverse order of their parents, so the last leads furthest up.
    let height =
        |column: &usize| world.links[table].iter().rposition(|link| link.columns.contains(column));
    let pinned = world.pins[table].keys().rev().copied();
    pinned.max_by_key(|column| (names_owner(world, table, *column), height(column)))
}

/// A key may be a number in one table and its digits in another.
pub(super) fn same(a: &Value, b: &Value) -> bool {
    (*a == Value::Null) == (*b == Value::Null) && a.as_bytes() == b.as_bytes()
}
