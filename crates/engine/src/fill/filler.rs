//! Going through the tables, parents first.

use blastradius_base::error::{Error, Result};

use super::aims::{SIDES, aims, maker};
use super::cell::ROUNDS;
use super::needs::{is_left_alone, unreadable};
use super::rows::{Aim, Maker, Row, Side, World, same};
use super::search::Search;
use super::store::Store;
use super::{links, pins};
use crate::catalog::Table;
use crate::crossing::RowRule;
use crate::seam::{Connection, Dialect, Limit, Value};

/// How many rows are tried for one that is stored, and how many once a table has refused one.
const TRIES: usize = 1200;
const TRIES_AFTER_FAILURE: usize = 150;

/// What was added to a database.
#[derive(Clone, Debug, Default)]
pub struct Filling {
    /// The statements that added it.
    pub script: String,
    /// The tables that got rows.
    pub filled: Vec<String>,
    pub unfilled: Vec<Unfilled>,
}

/// A table that is still empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unfilled {
    pub table: String,
    /// The database's error, or the parent that has no rows.
    pub why: String,
}

/// Adds rows, and changes none that is there. `tables` are those of `db`.
pub fn fill(
    db: &dyn Connection,
    dialect: &dyn Dialect,
    tables: &[Table],
    rules: &[RowRule],
    limit: &Limit,
) -> Result<Filling> {
    let mut links = links::find(tables);
    let order = links::order(&links);
    let mut turns = vec![0; tables.len()];
    order.iter().enumerate().for_each(|(turn, &place)| turns[place] = turn);
    // The nearest parent is chosen first, since it decides the further ones.
    links.iter_mut().for_each(|own| own.sort_by_key(|link| usize::MAX - turns[link.parent]));
    let pins = pins::find(dialect.sql(), rules, tables, &links);
    let condition = |table: &Table| {
        rules.iter().find(|rule| rule.table == table.name).map(|rule| &*rule.condition)
    };
    let mut filler = Filler {
        conditions: tables.iter().map(condition).collect(),
        wanted: wanted_cells(tables, &links),
        world: World { tables, links, pins, rows: vec![None; tables.len()] },
        store: Store { db, dialect, limit, script: String::new() },
        made: vec![Vec::new(); tables.len()],
        unfilled: Vec::new(),
    };
    for &place in &order {
        filler.fill_table(place)?;
    }
    for &place in &order {
        filler.close_cycles(place, &turns);
    }
    // A condition may read a table that was filled after its own, or ask for more than a value.
    for &place in &order {
        filler.meet_condition(place)?;
    }
    if filler.store.is_stopped() {
        return Err(Error::Usage("interrupted while making rows".to_owned()));
    }
    let Filler { mut store, made, unfilled, .. } = filler;
    if !store.script.is_empty() {
        store.script += &db
            .refresh_derived()
            .map_err(|cause| Error::Usage(format!("cannot finish the rows: {cause}")))?;
    }
    let filled = tables.iter().zip(made).filter(|(_, rows)| !rows.is_empty());
    Ok(Filling {
        script: store.script,
        filled: filled.map(|(table, _)| table.name.clone()).collect(),
        unfilled,
    })
}

struct Filler<'a> {
    world: World<'a>,
    store: Store<'a>,
    conditions: Vec<Option<&'a str>>,
    /// For each table, which of its columns tie its rows to others.
    wanted: Vec<Vec<bool>>,
    /// For each table, the rows that were stored, with what each was meant to be.
    made: Vec<Vec<(Aim, Vec<Value>)>>,
    unfilled: Vec<Unfilled>,
}

impl Filler<'_> {
    fn fill_table(&mut self, place: usize) -> Result<()> {
        let table = &self.world.tables[place];
        if is_left_alone(table) {
            self.world.rows[place] = Some(Vec::new());
            return Ok(());
        }
        let test = self.test(place);
        let mut rows = if table.is_empty { Vec::new() } else { self.read(place, test.as_deref())? };
        let lacks = |side: &Side| table.is_empty || test.is_some() && !has(&rows, *side);
        let sides: Vec<Side> = SIDES.into_iter().filter(lacks).collect();
        if !sides.is_empty() {
            let failure = self.add_rows(place, &sides);
            rows = self.read(place, test.as_deref())?;
            if self.made[place].is_empty() && table.is_empty && !rows.is_empty() {
                self.complete_rows(place);
                rows = self.read(place, test.as_deref())?;
            }
            let why = failure.filter(|_| rows.is_empty());
            self.unfilled.extend(why.map(|why| Unfilled { table: table.name.clone(), why }));
        }
        self.world.rows[place] = Some(rows);
        Ok(())
    }

    /// What tells the caller's rows of a table from the others'.
    fn test(&self, place: usize) -> Option<String> {
        let (table, dialect) = (&self.world.tables[place], self.store.dialect);
        let pinned = self.world.pins[place].iter().filter(|(_, pins)| !pins.contains(&Value::Null));
        let pinned = pinned.map(|(&column, pins)| {
            let list: Vec<String> = pins.iter().map(|pin| dialect.stored(pin)).collect();
            format!("{} IN ({})", dialect.quoted(&table.columns[column].name), list.join(", "))
        });
        let pinned = pinned.reduce(|all, next| format!("{all} AND {next}"));
        self.conditions[place].map(str::to_owned).or(pinned)
    }

    /// Gives the reason for which the first row failed, if one did.
    fn add_rows(&mut self, place: usize, sides: &[Side]) -> Option<String> {
        let (table, world) = (&self.world.tables[place], &self.world);
        let mut needed =
            world.links[place].iter().filter(|link| link.is_declared && !link.is_optional);
        if let Some(link) =
            needed.find(|link| world.rows[link.parent].as_ref().is_some_and(Vec::is_empty))
        {
            return Some(format!("it needs a row in {}", world.tables[link.parent].name));
        }
        let maker = maker(world, &self.store, place, table.is_empty);
        let aims = aims(&maker, sides, self.conditions[place].is_some());
        let rows: Vec<_> =
            aims.iter().map(|&aim| maker.make(aim, &maker.usual_choices())).collect();
        let mut failure = None;
        if self.store.insert(table, &rows).is_ok() {
            self.made[place] =
                aims.into_iter().zip(rows.into_iter().map(|row| row.values)).collect();
        } else {
            let checks = self.store.checks(table);
            let mut search =
                Search { maker: &maker, store: &mut self.store, checks, learnt: Vec::new() };
            for aim in aims {
                let tries = if failure.is_none() { TRIES } else { TRIES_AFTER_FAILURE };
                match search.add(aim, tries) {
                    Ok(values) => self.made[place].push((aim, values)),
                    Err(why) => drop(failure.get_or_insert(why.to_string())),
                }
            }
        }
        self.advance_counters(place);
        failure
    }

    /// A trigger has made the one row that each parent may have, such as a user's profile, and has
    /// left most of it NULL.
    fn complete_rows(&mut self, place: usize) {
        let (table, links) = (&self.world.tables[place], &self.world.links[place]);
        let Some(link) = links.iter().find(|link| link.is_declared && !link.is_optional) else {
            return;
        };
        let maker = maker(&self.world, &self.store, place, true);
        let is_free = |at: &usize| !self.wanted[place][*at] && !table.columns[*at].is_generated;
        for aim in aims(&maker, &SIDES, false).into_iter().take(2 * ROUNDS) {
            let values = maker.make(aim, &maker.usual_choices()).values;
            let cells: Vec<_> =
                (0..values.len()).filter(is_free).map(|at| (at, values[at].clone())).collect();
            if !cells.is_empty()
                && self.store.update(table, &values, &link.columns, &cells).is_err()
            {
                // A cell that a check refuses stays as the trigger left it.
                cells
                    .chunks(1)
                    .for_each(|cell| _ = self.store.update(table, &values, &link.columns, cell));
            }
        }
    }

    /// Rows are given their keys, so the application's next row must be given another.
    fn advance_counters(&mut self, place: usize) {
        if !self.made[place].is_empty() {
            for sql in self.store.dialect.advance_counters(&self.world.tables[place]) {
                // A sequence that cannot go so far fails the server's own insert, which the map shows.
                let _ = self.store.write(&sql, false);
            }
        }
    }

    /// The table's rows, ours first and in their order, each on the side that `test` puts it.
    fn read(&self, place: usize, test: Option<&str>) -> Result<Vec<Row>> {
        let made = &self.made[place];
        let mut rows = self.sample(place, test)?;
        let aim_of = |row: &Row| {
            let shared = |values: &[Value]| {
                values
                    .iter()
                    .zip(&row.values)
                    .filter(|(a, b)| **a != Value::Null && same(a, b))
                    .count()
            };
            let known = row.values.iter().filter(|value| **value != Value::Null).count();
            let best = made.iter().rev().max_by_key(|(_, values)| shared(values));
            best.filter(|(_, values)| 2 * shared(values) > known).map(|(aim, _)| *aim)
        };
        rows.sort_by_cached_key(|row| aim_of(row).map_or(usize::MAX, |aim| aim.number));
        for row in &mut rows {
            row.is_eldest = aim_of(row).is_some_and(|aim| aim.is_eldest);
        }
        // The rows that would permit some may be yet to come.
        if !SIDES.iter().all(|side| has(&rows, *side)) {
            for row in &mut rows {
                row.side = aim_of(row).map(|aim| aim.side).or(row.side);
            }
        }
        Ok(rows)
    }

    fn sample(&self, place: usize, test: Option<&str>) -> Result<Vec<Row>> {
        let table = &self.world.tables[place];
        let parts = match test.map(|test| self.store.dialect.permits(test)) {
            Some(test) => vec![
                (format!("{test} = 1"), Some(SIDES[0])),
                (format!("{test} = 0"), Some(SIDES[1])),
            ],
            None => vec![("1 = 1".to_owned(), None)],
        };
        let mut rows = Vec::new();
        for (condition, side) in parts {
            let found = self.store.sample(table, &self.wanted[place], &condition);
            let found = found.map_err(|cause| unreadable(&table.name, test.is_some(), &cause))?;
            rows.extend(found.into_iter().map(|values| Row { values, side, is_eldest: false }));
        }
        Ok(rows)
    }

    /// Sets the links whose parents had no rows yet.
    fn close_cycles(&mut self, place: usize, turns: &[usize]) {
        let (table, links) = (&self.world.tables[place], &self.world.links[place]);
        let open = links.iter().enumerate().filter(|(_, link)| turns[link.parent] >= turns[place]);
        let key: Vec<usize> = table.key.iter().filter_map(|name| table.place_of(name)).collect();
        let maker = Maker {
            world: &self.world,
            place,
            hints: Vec::new(),
            local_names: Vec::new(),
            last_key: 0,
        };
        for (at, link) in open {
            let parents = self.world.rows[link.parent].as_deref().unwrap_or_default();
            let is_fixed = |column: usize| {
                let mut others = links.iter().enumerate().filter(|(other, _)| *other != at);
                table.key.contains(&table.columns[column].name)
                    || others.any(|(_, other)| other.columns.contains(&column))
            };
            for (aim, values) in &self.made[place] {
                let is_null = link.columns.iter().any(|&column| values[column] == Value::Null);
                let is_self = link.parent == place;
                // The first rows of a tree are its roots.
                if is_null && (maker.leaves_null(*aim, link) || is_self && aim.round == 0) {
                    continue;
                }
                let fixed: Vec<_> =
                    (0..values.len()).map(|at| is_fixed(at).then(|| values[at].clone())).collect();
                let aim = if is_self { Aim { round: 0, ..*aim } } else { *aim };
                let mut candidates = maker.candidates(aim, link, parents, &fixed, &[]).into_iter();
                let is_itself = |parent: &Row| {
                    is_self
                        && link
                            .parent_columns
                            .iter()
                            .all(|&at| same(&parent.values[at], &values[at]))
                };
                let is_set = candidates.any(|parent| {
                    let pairs = link
                        .columns
                        .iter()
                        .zip(&link.parent_columns)
                        .filter(|(own, _)| !is_fixed(**own));
                    let cells: Vec<_> =
                        pairs.map(|(&own, &theirs)| (own, parent.values[theirs].clone())).collect();
                    !(is_null && is_itself(parent))
                        && (cells.is_empty()
                            || self.store.update(table, values, &key, &cells).is_ok())
                });
                if !is_set
                    && !is_null
                    && link.is_declared
                    && self.unfilled.iter().all(|known| known.table != table.name)
                {
                    let why = format!(
                        "its rows found none to refer to in {}",
                        self.world.tables[link.parent].name
                    );
                    self.unfilled.push(Unfilled { table: table.name.clone(), why });
                }
            }
        }
    }

    /// Searches for a row of each side that the table still lacks.
    fn meet_condition(&mut self, place: usize) -> Result<()> {
        let table = &self.world.tables[place];
        let Some(condition) = self.conditions[place].filter(|_| !is_left_alone(table)) else {
            return Ok(());
        };
        let mut rows = self.sample(place, Some(condition))?;
        let lacking: Vec<Side> =
            SIDES.into_iter().filter(|side| !rows.is_empty() && !has(&rows, *side)).collect();
        for side in lacking {
            let maker = maker(&self.world, &self.store, place, false);
            let mut checks = self.store.checks(table);
            checks.push(self.store.goal(table, condition, side == Side::Permitted));
            let number = self.made[place].iter().map(|(aim, _)| aim.number + 1).max().unwrap_or(0);
            let aim =
                Aim { number, side, round: 0, near_miss: None, is_eldest: false, may_mix: true };
            let mut search =
                Search { maker: &maker, store: &mut self.store, checks, learnt: Vec::new() };
            // A link that closes a cycle is given no value here, so such a row must not be stored.
            if !maker.make(aim, &maker.usual_choices()).dangles
                && let Ok(values) = search.add(aim, TRIES_AFTER_FAILURE)
            {
                self.made[place].push((aim, values));
                self.advance_counters(place);
                rows = self.sample(place, Some(condition))?;
            }
        }
        self.world.rows[place] = Some(rows);
        Ok(())
    }
}

fn wanted_cells(tables: &[Table], links: &[Vec<links::Link>]) -> Vec<Vec<bool>> {
    let keys = |table: &Table| {
        table.columns.iter().map(|column| table.key.contains(&column.name)).collect()
    };
    let mut wanted: Vec<Vec<bool>> = tables.iter().map(keys).collect();
    for (place, own) in links.iter().enumerate() {
        for link in own {
            link.columns.iter().for_each(|&column| wanted[place][column] = true);
            link.parent_columns.iter().for_each(|&column| wanted[link.parent][column] = true);
        }
    }
    wanted
}

fn has(rows: &[Row], side: Side) -> bool {
    rows.iter().any(|row| row.side == Some(side))
}
