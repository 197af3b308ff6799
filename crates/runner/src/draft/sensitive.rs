//! Guessing which columns hold secrets or personal data: by name, by the shape of their values, and
//! because they repeat such a column. The user decides; nothing here clears a column.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use aho_corasick::{AhoCorasick, MatchKind};
use blastradius_engine::{Column, Connection, Dialect, Table, Value};
use blastradius_policy::names;

use super::signs::{self, Kind};

/// How many values of a column are looked at, and how many bytes of each.
const SAMPLE: usize = 500;
const VALUE_BYTES: usize = 1000;
/// How many values of a sensitive column are looked for in the others, and of all such columns.
const SOUGHT: usize = 20_000;
const SOUGHT_IN_ALL: usize = 200_000;
/// A shorter value could be in another column by chance.
const MIN_SOUGHT_BYTES: usize = 8;
const MAX_SOUGHT_BYTES: usize = 48;
/// With this many different values in common, a column counts as a copy.
const SHARED: usize = 3;

#[derive(Debug)]
pub(super) struct Proposal {
    pub(super) table: String,
    /// `None` for the whole table.
    pub(super) column: Option<String>,
    pub(super) kind: Kind,
    /// For the user to read. It quotes no value.
    pub(super) why: String,
}

impl Proposal {
    pub(super) fn name(&self) -> String {
        match &self.column {
            Some(column) => format!("{}.{column}", self.table),
            None => self.table.clone(),
        }
    }

    /// Whether the draft forbids reading this column.
    pub(super) fn hides(&self, table: &str, column: &str) -> bool {
        self.kind != Kind::Name
            && self.table == table
            && self.column.as_deref().is_none_or(|own| own == column)
    }
}

struct Examined<'a> {
    table: &'a Table,
    column: &'a Column,
    found: Option<(Kind, String)>,
}

/// In the order of the schema.
pub(super) fn propose(
    db: &dyn Connection,
    tables: &[Table],
    dialect: &dyn Dialect,
) -> Vec<Proposal> {
    let values = |examined: &Examined<'_>, limit| sample(db, dialect, examined, limit);
    let mut columns = Vec::new();
    for table in tables {
        for column in &table.columns {
            let mut examined = Examined { table, column, found: None };
            examined.found = judge(table, column, &values(&examined, SAMPLE));
            columns.push(examined);
        }
    }
    mark_copies(&mut columns, values);

    let mut proposals = Vec::new();
    for group in columns.chunk_by(|a, b| a.table.name == b.table.name) {
        let table = group[0].table;
        let is_secret_key = |examined: &Examined<'_>| {
            matches!(examined.found, Some((Kind::Secret, _)))
                && table.key == [examined.column.name.clone()]
        };
        let whole = match names::is_secret_table(&table.name) {
            true => Some("named for secrets"),
            false => group.iter().any(is_secret_key).then_some("its key is a secret"),
        };
        let proposal =
            |column, kind, why| Proposal { table: table.name.clone(), column, kind, why };
        if let Some(why) = whole {
            proposals.push(proposal(None, Kind::Secret, why.to_owned()));
            continue;
        }
        for Examined { column, found, .. } in group {
            let name = Some(column.name.clone());
            proposals.extend(found.clone().map(|(kind, why)| proposal(name, kind, why)));
        }
    }
    proposals
}

fn judge(table: &Table, column: &Column, values: &[String]) -> Option<(Kind, String)> {
    if let Some((kind, what)) = signs::of_values(values) {
        return Some((kind, format!("holds {what}")));
    }
    // `password_set` holds flags, and `address` may only point to the table that has it.
    let is_number = |value: &String| value.parse::<i64>().is_ok();
    let is_flag = |value: &String| matches!(&**value, "0" | "1" | "true" | "false" | "t" | "f");
    let flags = !values.is_empty() && values.iter().all(is_flag);
    if flags || column.references.is_some() && values.iter().all(is_number) {
        return None;
    }
    let (kind, what) = signs::of_name(&table.name, &column.name)?;
    Some((kind, format!("named like {what}")))
}

/// Marks the columns that hold values of a sensitive one, whole or within a longer text.
fn mark_copies(columns: &mut [Examined<'_>], values: impl Fn(&Examined<'_>, usize) -> Vec<String>) {
    let mut sought: Vec<(String, usize)> = Vec::new();
    let mut known = BTreeSet::new();
    for (place, examined) in columns.iter().enumerate() {
        if examined.found.as_ref().is_none_or(|(kind, _)| *kind == Kind::Name) {
            continue;
        }
        for mut value in values(examined, SOUGHT.min(SOUGHT_IN_ALL - sought.len())) {
            value.truncate(value.floor_char_boundary(MAX_SOUGHT_BYTES));
            if value.len() >= MIN_SOUGHT_BYTES
                && !signs::is_common(&value)
                && known.insert(value.clone())
            {
                sought.push((value, place));
            }
        }
    }
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostLongest);
    let Ok(finder) = builder.build(sought.iter().map(|(value, _)| value)) else { return };
    for place in (0..columns.len()).filter(|_| !sought.is_empty()) {
        let own = values(&columns[place], SAMPLE);
        let found = own.iter().flat_map(|value| finder.find_iter(value));
        let found: BTreeSet<usize> = found.map(|found| found.pattern().as_usize()).collect();
        let sources: Vec<usize> = found.iter().map(|value| sought[*value].1).collect();
        let groups = sources.chunk_by(|a, b| a == b).filter(|group| group[0] != place);
        let Some(group) = groups.max_by_key(|group| group.len()) else { continue };
        let source = &columns[group[0]];
        let Some((kind, _)) = source.found else { continue };
        let distinct = own.iter().collect::<BTreeSet<_>>().len();
        if kind == Kind::Secret || group.len() >= SHARED.min(distinct) {
            let why = format!("holds values of {}.{}", source.table.name, source.column.name);
            columns[place].found = Some((kind, why));
        }
    }
}

/// The first values that are not empty. A column that cannot be read here has none.
fn sample(
    db: &dyn Connection,
    dialect: &dyn Dialect,
    examined: &Examined<'_>,
    limit: usize,
) -> Vec<String> {
    let table = dialect.quoted(&examined.table.name);
    let column = dialect.quoted(&examined.column.name);
    let sql = format!("SELECT {column} FROM {table} WHERE {column} IS NOT NULL LIMIT {limit}");
    let mut values = Vec::new();
    let _ = db.for_each_row(&sql, &mut |row| {
        if let Value::Text(text) | Value::Number(text) = &row[0] {
            let start = text[..text.floor_char_boundary(VALUE_BYTES)].trim();
            values.extend((!start.is_empty()).then(|| start.to_owned()));
        }
        ControlFlow::Continue(())
    });
    values
}
