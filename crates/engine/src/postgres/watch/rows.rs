//! A table's rows, and the exact difference between two readings of them.

use std::cmp::Ordering;

use blastradius_base::names;
use blastradius_postgres::{self as wire, Connection, Event};
use blastradius_record::{Cell, CellKind, RowChange, TableDiff};

use crate::catalog::pair_columns;
use crate::seam::LISTED_ROWS;

/// How much of a long value is kept, in bytes.
const KEPT_TEXT: usize = 1000;
/// The most memory that one reading of a table may take.
const MAX_MIB: usize = 1024;
/// `int8`, `int2`, `int4` and `oid`.
const INTEGERS: [u32; 4] = [20, 21, 23, 26];

/// A value as PostgreSQL prints it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Datum {
    Null,
    Integer(i64),
    Text(Box<str>),
    /// Its start, its size and its hash.
    Long(Box<(String, u64, String)>),
}

#[derive(Default)]
pub(super) struct Rows {
    columns: Vec<String>,
    key: Vec<String>,
    rows: Vec<Box<[Datum]>>,
}

impl Rows {
    pub(super) fn read(
        db: &mut Connection,
        sql: &str,
        columns: Vec<String>,
        key: Vec<String>,
    ) -> Result<Self, wire::Error> {
        let mut rows = Vec::new();
        let mut bytes = 0;
        db.send_script(sql)?;
        loop {
            match db.next_event()? {
                Event::Row => {
                    let cells = db.row().values().zip(db.row().columns());
                    let row: Box<[Datum]> = cells
                        .map(|(cell, column)| Datum::new(cell.text(), column.type_oid))
                        .collect();
                    bytes += row.iter().map(Datum::size).sum::<usize>() + size_of::<Datum>();
                    rows.push(row);
                }
                Event::Ready => return Ok(Self { columns, key, rows }),
                _ => {}
            }
            if bytes > MAX_MIB << 20 {
                let why = format!("a table takes over {MAX_MIB} MiB to compare. Use a smaller one");
                return Err(wire::Error::Setup(why));
            }
        }
    }

    /// Leaves out the rows whose key `other` lacks.
    pub(super) fn shared_with(&self, other: &Self) -> Self {
        let places: Vec<usize> = self.key.iter().filter_map(|name| self.place(name)).collect();
        let is_shared = |row: &&[Datum]| {
            other.rows.iter().any(|twin| places.iter().all(|&place| twin[place] == row[place]))
        };
        let rows = self.rows.iter().map(|row| &**row).filter(is_shared).map(Box::from).collect();
        Self { columns: self.columns.clone(), key: self.key.clone(), rows }
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.rows == other.rows
    }

    fn place(&self, column: &String) -> Option<usize> {
        self.columns.iter().position(|other| other == column)
    }
}

impl Datum {
    fn new(text: Option<String>, type_oid: u32) -> Self {
        let Some(text) = text else { return Self::Null };
        match INTEGERS.contains(&type_oid).then(|| text.parse().ok()).flatten() {
            Some(number) => Self::Integer(number),
            None if text.len() <= KEPT_TEXT => Self::Text(text.into()),
            None => {
                let start = text[..text.floor_char_boundary(KEPT_TEXT)].to_owned();
                Self::Long(Box::new((start, text.len() as u64, names::hash(text.as_bytes()))))
            }
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Null | Self::Integer(_) => 0,
                Self::Text(text) => text.len(),
                Self::Long(_) => KEPT_TEXT,
            }
    }

    fn cell(&self) -> Cell {
        match self {
            Self::Null => Cell::Null,
            Self::Integer(number) => Cell::Integer(*number),
            Self::Text(text) => Cell::Text(text.to_string()),
            Self::Long(long) => {
                let (shown, bytes, hash) = (**long).clone();
                Cell::Other { kind: CellKind::Text, shown, bytes, hash: Some(hash) }
            }
        }
    }
}

/// One reading, seen through the columns of both.
struct Side<'a> {
    /// Where each of those columns is in this reading.
    places: Vec<Option<usize>>,
    table: &'a Rows,
}

impl<'a> Side<'a> {
    fn get(&self, row: &'a [Datum], column: usize) -> &'a Datum {
        self.places[column].map_or(&Datum::Null, |place| &row[place])
    }

    fn pick(&self, row: &'a [Datum], columns: &[usize]) -> impl Iterator<Item = &'a Datum> {
        columns.iter().map(move |&column| self.get(row, column))
    }

    fn key(&self) -> Vec<usize> {
        let column = |name| self.places.iter().position(|at| *at == self.table.place(name));
        self.table.key.iter().filter_map(column).collect()
    }

    fn sorted_by(&self, columns: &[usize]) -> Vec<&'a [Datum]> {
        let mut rows: Vec<&[Datum]> = self.table.rows.iter().map(|row| &**row).collect();
        rows.sort_by(|a, b| self.pick(a, columns).cmp(self.pick(b, columns)));
        rows
    }
}

/// A table that one side lacks has no rows there.
pub(super) fn compare(name: &str, old: Option<&Rows>, new: Option<&Rows>) -> Option<TableDiff> {
    let none = Rows::default();
    let (columns, before, after) = align(old.unwrap_or(&none), new.unwrap_or(&none));
    let key = match (old, new) {
        (None, _) => after.key(),
        (_, Some(_)) if before.key() != after.key() => Vec::new(),
        _ => before.key(),
    };
    let all: Vec<usize> = (0..columns.len()).collect();
    let order = if key.is_empty() { all.clone() } else { key.clone() };
    let mut diff = TableDiff { name: name.to_owned(), columns, key, ..TableDiff::default() };
    let mut old_rows = before.sorted_by(&order).into_iter().peekable();
    let mut new_rows = after.sorted_by(&order).into_iter().peekable();
    loop {
        let first = match (old_rows.peek(), new_rows.peek()) {
            (None, None) => return (!diff.rows.is_empty()).then_some(diff),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (Some(old), Some(new)) => before.pick(old, &order).cmp(after.pick(new, &order)),
        };
        let old = old_rows.next_if(|_| first.is_le());
        let new = new_rows.next_if(|_| first.is_ge());
        match (old, new) {
            (Some(old), Some(new)) if before.pick(old, &all).eq(after.pick(new, &all)) => continue,
            (Some(_), Some(_)) => diff.changed += 1,
            (Some(_), None) => diff.removed += 1,
            (None, _) => diff.added += 1,
        }
        if diff.rows.len() < LISTED_ROWS {
            diff.rows.push(RowChange {
                before: old.map(|row| before.pick(row, &all).map(Datum::cell).collect()),
                after: new.map(|row| after.pick(row, &all).map(Datum::cell).collect()),
            });
        }
    }
}

fn align<'a>(old: &'a Rows, new: &'a Rows) -> (Vec<String>, Side<'a>, Side<'a>) {
    let pairs = pair_columns(&old.columns, &new.columns);
    let name = |&(was, is): &(Option<usize>, Option<usize>)| {
        is.map(|place| &new.columns[place]).or(was.map(|place| &old.columns[place])).cloned()
    };
    let columns = pairs.iter().filter_map(name).collect();
    let (was, is) = pairs.into_iter().unzip();
    (columns, Side { places: was, table: old }, Side { places: is, table: new })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows are parted by spaces, and each cell is one character.
    fn table(columns: &str, key: &str, rows: &str) -> Rows {
        let names = |text: &str| text.chars().map(String::from).collect();
        let row = |row: &str| row.chars().map(|c| Datum::new(Some(c.into()), 25)).collect();
        Rows { columns: names(columns), key: names(key), rows: rows.split(' ').map(row).collect() }
    }

    #[track_caller]
    fn check(old: &Rows, new: &Rows, added_changed_removed: [u64; 3]) {
        let diff = compare("t", Some(old), Some(new)).unwrap_or_default();
        assert_eq!([diff.added, diff.changed, diff.removed], added_changed_removed);
    }

    #[test]
    fn rows_are_matched_by_their_key_in_any_order() {
        let old = table("ab", "a", "1x 2y 3z");
        check(&old, &table("ab", "a", "3z 1x 2y"), [0, 0, 0]);
        check(&old, &table("ab", "a", "4x 3z 2x"), [1, 1, 1]);
    }

    #[test]
    fn with_no_key_copies_are_counted() {
        check(&table("a", "", "x x y"), &table("a", "", "y x y y"), [2, 0, 1]);
    }

    #[test]
    fn a_renamed_column_loses_nothing_and_a_dropped_one_does() {
        let old = table("abc", "a", "1xp 2yq");
        check(&old, &table("dbc", "d", "1xp 2yq"), [0, 0, 0]);
        check(&old, &table("ac", "a", "1p 2q"), [0, 2, 0]);
    }

    #[test]
    fn long_values_differ_by_their_last_character() {
        let long = |end| Datum::new(Some("é".repeat(KEPT_TEXT) + end), 25);
        assert!(long("a") != long("b") && long("a") == long("a"));
    }
}
