//! `highlight()`, `snippet()` and `bm25()`, which need the full-text table's own cursor.
//!
//! The column that they take as their first argument holds a handle: the search, and the row. The
//! function runs that search again on the private connection, keeping pace with the client's.
//! A client can forge a handle, but only for a table that it can search anyway.

use std::sync::Arc;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::vtab::Filters;
use rusqlite::{Connection, Error, Result};
use serde::{Deserialize, Serialize};

use super::plan::{Plan, Test};
use super::private::{Prepared, lock};
use super::shared::Shared;
use super::table::Role;
use crate::wire::json;

/// FTS4 declares some with a fixed number of arguments, and SQLite prefers such a declaration.
const FUNCTIONS: [(&str, i32); 6] = [
    ("bm25", -1),
    ("highlight", -1),
    ("matchinfo", 1),
    ("matchinfo", 2),
    ("offsets", 1),
    ("snippet", -1),
];

/// How many searches stay open for the next row.
const MAX_COMPANIONS: usize = 16;

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Search {
    table: usize,
    /// A column, whether the test is `MATCH` rather than `=`, and the text.
    terms: Vec<(usize, bool, String)>,
}

impl Search {
    pub(super) fn of(table: usize, plan: &Plan, arguments: &Filters<'_>) -> Self {
        let terms = plan.terms.iter().enumerate().filter(|(_, term)| term.test.is_search());
        let terms = terms.map(|(place, term)| {
            let text = match arguments[place].get_raw() {
                ValueRef::Integer(integer) => integer.to_string(),
                other => String::from_utf8_lossy(other.as_bytes().unwrap_or_default()).into_owned(),
            };
            (term.column, term.test == Test::Match, text)
        });
        Self { table, terms: terms.collect() }
    }

    pub(super) fn handle(&self, rowid: i64) -> String {
        json(&(self, rowid))
    }

    /// Starts the search at `rowid`, with the function's value as its second column.
    fn open(
        &self,
        shared: &Shared,
        name: &str,
        call: &Context<'_>,
        rowid: i64,
    ) -> Result<Prepared> {
        let table = shared.tables.get(self.table).ok_or_else(|| misuse(name))?;
        let handle = table.columns.iter().find(|column| column.role == Role::Handle);
        let handle = &handle.ok_or_else(|| misuse(name))?.sql;
        let arguments = ", ?".repeat(call.len() - 1);
        let key = &table.key[0];
        let mut sql = format!(
            "SELECT {key}, {name}({handle}{arguments}) FROM {} WHERE {key} >= ?",
            table.from
        );
        for (column, is_match, _) in &self.terms {
            let column = table.columns.get(*column).ok_or_else(|| misuse(name))?;
            sql += &format!(" AND {} {} ?", column.sql, if *is_match { "MATCH" } else { "=" });
        }
        let mut statement = shared.private.prepare(&format!("{sql} ORDER BY {key}"))?;
        let given = (1..call.len()).map(|index| call.get_raw(index));
        let texts = self.terms.iter().map(|term| ValueRef::from(term.2.as_str()));
        for (place, value) in given.chain([ValueRef::Integer(rowid)]).chain(texts).enumerate() {
            statement.bind(place + 1, value)?;
        }
        if statement.step()? { Ok(statement) } else { Err(misuse(name)) }
    }
}

pub(super) fn register(db: &Connection, shared: &Arc<Shared>) -> Result<()> {
    for (name, arguments) in FUNCTIONS {
        let shared = Arc::clone(shared);
        db.create_scalar_function(name, arguments, FunctionFlags::SQLITE_UTF8, move |call| {
            evaluate(&shared, name, call)
        })?;
    }
    Ok(())
}

fn evaluate(shared: &Shared, name: &str, call: &Context<'_>) -> Result<Value> {
    let handle = (!call.is_empty()).then(|| call.get_raw(0).as_bytes().ok()).flatten();
    let parsed = handle.and_then(|handle| serde_json::from_slice::<(Search, i64)>(handle).ok());
    let (search, rowid) = parsed.ok_or_else(|| misuse(name))?;
    let arguments: Vec<_> = (1..call.len()).map(|index| call.get_raw(index)).collect();
    let key = format!("{name} {search:?} {arguments:?}");

    let open = lock(&shared.statement).companions.remove(&key);
    let mut statement = match open.filter(|statement| statement.integer(0) <= rowid) {
        Some(statement) => statement,
        None => search.open(shared, name, call, rowid)?,
    };
    while statement.integer(0) != rowid {
        if statement.integer(0) > rowid || !statement.step()? {
            return Err(misuse(name));
        }
    }
    let value = match statement.value(1)? {
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec()),
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Null => Value::Null,
    };
    let companions = &mut lock(&shared.statement).companions;
    if companions.len() == MAX_COMPANIONS {
        companions.clear();
    }
    companions.insert(key, statement);
    Ok(value)
}

fn misuse(name: &str) -> Error {
    Error::ModuleError(format!("unable to use function {name} in the requested context"))
}
