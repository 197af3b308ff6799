//! Choosing how to scan a table, from the query and the schema alone: even a row count is secret.
//!
//! Constraints are passed on only to save time. The client's connection checks each row again, so
//! a scan may give too many permitted rows, but never too few.

use std::sync::Mutex;

use rusqlite::Result;
use rusqlite::vtab::{IndexConstraintOp as Op, IndexInfo};

use super::lookup::Lookup;
use super::table::{Index, Origin, Role, Table};

/// The size that SQLite assumes for a table with no statistics.
const ROWS: f64 = 1e6;

/// What sorting multiplies the cost of a scan by.
const SORTING: f64 = 4.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Test {
    Equals,
    In,
    Above,
    AtLeast,
    Below,
    AtMost,
    /// These two mean something to a virtual table, and cannot be checked again.
    Match,
    Argument,
}

impl Test {
    pub(super) fn sql(self) -> &'static str {
        match self {
            Self::Equals | Self::Argument => "=",
            Self::In => "IN",
            Self::Above => ">",
            Self::AtLeast => ">=",
            Self::Below => "<",
            Self::AtMost => "<=",
            Self::Match => "MATCH",
        }
    }

    pub(super) fn is_search(self) -> bool {
        matches!(self, Self::Match | Self::Argument)
    }

    fn is_equality(self) -> bool {
        matches!(self, Self::Equals | Self::In)
    }

    fn is_lower_bound(self) -> bool {
        matches!(self, Self::Above | Self::AtLeast)
    }

    pub(super) fn is_upper_bound(self) -> bool {
        matches!(self, Self::Below | Self::AtMost)
    }
}

pub(super) struct Term {
    pub(super) column: usize,
    pub(super) test: Test,
    /// Whether the value is written in the query.
    pub(super) literal: bool,
}

pub(super) struct Plan {
    /// SQLite gives the cursor a value for each.
    pub(super) terms: Vec<Term>,
    /// The columns to fetch, besides the key.
    pub(super) fetched: Vec<usize>,
    /// For each column, its place in the private statement's rows.
    pub(super) slots: Vec<Option<usize>>,
    /// Columns to order by ahead of the table's own order, and whether each descends.
    pub(super) order: Vec<(usize, bool)>,
    /// Whether the table's own order is reversed.
    pub(super) backwards: bool,
    /// Whether it reads the table through, once, and not a few rows or in an index's order.
    pub(super) is_whole: bool,
    /// A term that no index serves, for when the scan turns out to be the inside of a join.
    pub(super) lookup: Option<(usize, Mutex<Lookup>)>,
}

/// One way to reach the rows.
struct Route<'a> {
    index: Option<&'a Index>,
    /// How many of the index's columns are fixed by a term.
    fixed: usize,
    rows: f64,
    cost: f64,
    /// If it gives the order that was asked for, whether it must run backwards to do so.
    backwards: Option<bool>,
}

/// `None` if the table cannot be scanned at this point of a join.
pub(super) fn choose(table: &Table, info: &mut IndexInfo, collates: bool) -> Result<Option<Plan>> {
    let Some(terms) = take_terms(table, info, collates)? else { return Ok(None) };
    let wanted = wanted_order(table, info);
    let scan = Route { index: None, fixed: 0, rows: ROWS, cost: ROWS, backwards: None };
    let routes = table.indexes.iter().map(|index| route(table, index, &terms, &wanted));
    let effort = |route: &Route<'_>| {
        let sorts = info.num_of_order_by() > 0 && route.backwards.is_none();
        route.cost * if sorts { SORTING } else { 1.0 }
    };
    let mut best = routes.fold(scan, |a, b| if effort(&b) < effort(&a) { b } else { a });

    let mut lookup = None;
    if best.rows == ROWS {
        let joins = |term: &Term| term.test == Test::Equals && !term.literal;
        if best.index.is_none() && table.in_rowid_order {
            lookup = terms.iter().position(joins).map(|term| (term, Mutex::default()));
        }
        // Still a full scan, but of fewer rows for the client's connection to check.
        let share = |term: &Term| if term.test.is_equality() { 0.01 } else { 0.5 };
        let share = terms.iter().map(share).product::<f64>().max(0.0001);
        best.rows *= share;
        best.cost *= if table.module.is_some() { share } else { 0.5 + share / 2.0 };
    }
    if terms.iter().any(|term| term.test.is_search()) {
        best.rows = best.rows.min(100.0);
        best.cost = best.cost.min(1000.0);
    }
    info.set_estimated_rows(best.rows as i64);
    info.set_estimated_cost(best.cost);
    info.set_order_by_consumed(best.backwards.is_some());
    if let Some(index) = best.index {
        info.set_idx_str(&index.name)?;
    }

    let mut order = if best.backwards.is_some() { wanted } else { Vec::new() };
    let backwards = best.backwards.unwrap_or(false);
    for &(column, descending) in best.index.map_or(&[][..], |index| &index.columns[best.fixed..]) {
        if table.columns[column].searchable && order.iter().all(|sort| sort.0 != column) {
            order.push((column, descending != backwards));
        }
    }
    let (fetched, slots) = place_columns(table, info.col_used());
    let is_whole = best.index.is_none() && terms.iter().all(|term| term.literal);
    Ok(Some(Plan { terms, fetched, slots, order, backwards, is_whole, lookup }))
}

/// Claims the constraints that the private connection can apply.
fn take_terms(table: &Table, info: &mut IndexInfo, collates: bool) -> Result<Option<Vec<Term>>> {
    let constraints: Vec<_> = info
        .constraints()
        .map(|c| (column_at(table, c.column()), c.operator(), c.is_usable()))
        .collect();
    let has_pattern = |index: usize| {
        let patterns = [Op::SQLITE_INDEX_CONSTRAINT_LIKE, Op::SQLITE_INDEX_CONSTRAINT_GLOB];
        constraints.iter().any(|(column, op, _)| *column == Some(index) && patterns.contains(op))
    };
    let mut terms = Vec::new();
    for (place, (index, op, usable)) in constraints.iter().enumerate() {
        let Some(index) = *index else { continue };
        let column = &table.columns[index];
        // FTS4's `docid` is only another name for the rowid.
        let is_argument =
            matches!(column.role, Role::Argument | Role::Handle) && column.name != "docid";
        let test = match op {
            Op::SQLITE_INDEX_CONSTRAINT_MATCH if table.module.is_some() => Test::Match,
            Op::SQLITE_INDEX_CONSTRAINT_EQ if is_argument => Test::Argument,
            _ if is_argument => continue,
            Op::SQLITE_INDEX_CONSTRAINT_EQ if info.is_in_constraint(place)? => Test::In,
            Op::SQLITE_INDEX_CONSTRAINT_EQ => Test::Equals,
            Op::SQLITE_INDEX_CONSTRAINT_GT => Test::Above,
            Op::SQLITE_INDEX_CONSTRAINT_GE => Test::AtLeast,
            Op::SQLITE_INDEX_CONSTRAINT_LT => Test::Below,
            Op::SQLITE_INDEX_CONSTRAINT_LE => Test::AtMost,
            _ => continue,
        };
        if test.is_search() && !usable {
            return Ok(None);
        }
        let is_rowid = table.rowid == Some(index);
        let exact = *usable
            && column.searchable
            && (is_rowid || info.collation(place)?.eq_ignore_ascii_case(&column.collation))
            // SQLite does not report a collation on the right of `IN`.
            && !(test == Test::In && collates && !is_rowid)
            // The bound that SQLite derives from a pattern leaves out the BLOBs that match it.
            && !(test.is_upper_bound() && has_pattern(index));
        if !test.is_search() && !exact {
            continue;
        }
        if test == Test::In {
            info.set_in_constraint(place, true)?;
        }
        terms.push(Term { column: index, test, literal: info.rhs_value(place)?.is_some() });
        let mut usage = info.constraint_usage(place);
        usage.set_argv_index(terms.len() as _);
        usage.set_omit(test.is_search());
    }
    Ok(Some(terms))
}

/// SQLite numbers the rowid -1.
fn column_at(table: &Table, number: i32) -> Option<usize> {
    usize::try_from(number).ok().or(table.rowid)
}

/// Empty unless the private connection can sort by all of it.
fn wanted_order(table: &Table, info: &IndexInfo) -> Vec<(usize, bool)> {
    let order = info.order_bys().map(|term| {
        let column = column_at(table, term.column()).filter(|at| table.columns[*at].searchable)?;
        Some((column, term.is_order_by_desc()))
    });
    order.collect::<Option<_>>().unwrap_or_default()
}

fn route<'a>(
    table: &Table,
    index: &'a Index,
    terms: &[Term],
    wanted: &[(usize, bool)],
) -> Route<'a> {
    let has = |column: usize, test: fn(Test) -> bool| {
        terms.iter().any(|term| term.column == column && test(term.test))
    };
    let is_fixed = |column: usize| has(column, |test| test == Test::Equals);
    let matched = index.columns.iter().take_while(|part| has(part.0, Test::is_equality)).count();
    let fixed = index.columns.iter().take_while(|part| is_fixed(part.0)).count();

    // SQLite's own guesses for an index with no statistics.
    let mut rows = match matched {
        0 => ROWS,
        _ if index.unique && matched == index.columns.len() => 1.0,
        _ => (11.0 - matched as f64).max(5.0),
    };
    if matched > fixed {
        rows *= 25.0;
    }
    if let Some(&(next, _)) = index.columns.get(matched) {
        rows /= match (has(next, Test::is_lower_bound), has(next, Test::is_upper_bound)) {
            (true, true) => 64.0,
            (false, false) => 1.0,
            _ => 4.0,
        };
    }
    let rows = rows.max(1.0);
    let cost = 20.0 + rows * if index.origin == Origin::Rowid { 1.0 } else { 2.0 };

    let then_rowid = table.rowid.map(|column| (column, false));
    let mut natural = index.columns[fixed..].iter().copied().chain(then_rowid);
    let free: Vec<_> = wanted.iter().filter(|sort| !is_fixed(sort.0)).collect();
    let mut directions = free.iter().map(|(column, descending)| {
        natural.next().filter(|part| part.0 == *column).map(|part| part.1 != *descending)
    });
    let backwards = match directions.next() {
        _ if wanted.is_empty() => None,
        None => Some(false),
        Some(first) => first.filter(|_| directions.all(|other| other == first)),
    };
    Route { index: Some(index), fixed, rows, cost, backwards }
}

fn place_columns(table: &Table, used: u64) -> (Vec<usize>, Vec<Option<usize>>) {
    let mut fetched = Vec::new();
    let place = |(index, column): (usize, &super::table::Column)| {
        if table.rowid == Some(index) {
            return Some(0);
        }
        // The last bit stands for all the columns from there on.
        let is_used = used & (1 << index.min(63)) != 0 && column.role != Role::Handle;
        is_used.then(|| {
            fetched.push(index);
            table.key.len() + fetched.len() - 1
        })
    };
    let slots = table.columns.iter().enumerate().map(place).collect();
    (fetched, slots)
}
