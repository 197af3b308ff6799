//! The rows that a write changed: whether the policy permits them, and what is shown of them.

use std::collections::HashSet;

use blastradius_policy::Link;
use blastradius_server_kit::sqlite::Cell;
use blastradius_sql::quote;
use rusqlite::{Connection, OptionalExtension, params_from_iter};
use serde_json::json;

use super::bind::with_caller;
use super::cell::Stored;
use super::table::Table;
use super::watch::{Key, Seen, Written};
use crate::backend::WriteError;
use crate::changes::{Change, Changes, Row};

/// The database on both sides of a write that is not yet committed.
pub(super) struct Sides<'a> {
    pub(super) before: &'a Connection,
    pub(super) after: &'a Connection,
    pub(super) tables: &'a [Table],
}

impl Sides<'_> {
    /// Fails if the write was about to change a withheld row, whatever came of it.
    pub(super) fn check_attempts(&self, seen: &Seen) -> Result<(), WriteError> {
        let check = |(table, key): &(usize, Key)| permit(self.before, &self.tables[*table], key);
        seen.attempted.iter().try_for_each(check)
    }

    /// After a constraint has failed: fails if a row was about to refer to a withheld row or to
    /// none. Which constraint it was would tell the two apart, or tell of that row's children.
    pub(super) fn check_proposals(&self, seen: &Seen) -> Result<(), WriteError> {
        for (table, link, values) in &seen.proposed {
            if !allows(self.before, &self.tables[*table].references[*link], values)? {
                return Err(WriteError::NoRow);
            }
        }
        Ok(())
    }

    /// Fails unless every row is permitted, before and after.
    pub(super) fn describe(&self, seen: &Seen) -> Result<Changes, WriteError> {
        let (mut tables, mut shown) = (HashSet::new(), Vec::new());
        for written in &seen.written {
            let table = &self.tables[written.table];
            tables.insert(table.name.clone());
            if let Some(key) = &written.before
                && !seen.attempted.contains(&(written.table, key.clone()))
            {
                permit(self.before, table, key)?;
            }
            if let Some(key) = &written.after {
                permit(self.after, table, key)?;
            }
            self.check_references(table, written)?;
            let before = row(self.before, table, written.before.as_ref())?;
            let after = row(self.after, table, written.after.as_ref())?;
            if before.is_some() || after.is_some() {
                shown.push(Change { table: table.name.clone(), before, after });
            }
        }
        // The order of writing can follow a hidden key or index, so only what is shown decides.
        let mut tables: Vec<_> = tables.into_iter().collect();
        tables.sort_unstable();
        shown.sort_by_cached_key(|change| {
            let table = self.tables.iter().position(|table| table.name == change.table);
            let row = change.before.as_ref().or(change.after.as_ref());
            let id = row.and_then(|row| row.values().next()?.as_i64());
            (table, id, json!([change.before, change.after]).to_string())
        });
        Ok(Changes { count: seen.written.len(), tables, shown, replay: String::new() })
    }

    /// A foreign key that is set must refer to a permitted row. Unless that row is new, it must
    /// have been permitted before, too: a row of members could otherwise let itself into any team.
    fn check_references(&self, table: &Table, written: &Written) -> Result<(), WriteError> {
        for link in &table.references {
            let Some(new) = values(self.after, table, link, written.after.as_ref())? else { break };
            if values(self.before, table, link, written.before.as_ref())?.as_ref() == Some(&new) {
                continue;
            }
            let was_withheld =
                exists(self.before, link, &new)? && !allows(self.before, link, &new)?;
            if was_withheld || !allows(self.after, link, &new)? {
                return Err(WriteError::NoRow);
            }
        }
        Ok(())
    }
}

fn permit(db: &Connection, table: &Table, key: &Key) -> Result<(), WriteError> {
    let Some(filter) = &table.filter else { return Ok(()) };
    let test = format!("CASE WHEN {filter} THEN 1 ELSE 0 END");
    let permitted = select(db, table, Some(key), &test, |row| row.get(0))?;
    if permitted == Some(false) { Err(WriteError::NoRow) } else { Ok(()) }
}

fn row(db: &Connection, table: &Table, key: Option<&Key>) -> rusqlite::Result<Option<Row>> {
    select(db, table, key.filter(|_| !table.shown.is_empty()), &table.shown_list(), |row| {
        let cell =
            |(index, name): (usize, &String)| Ok((name.clone(), json!(Cell(row.get_ref(index)?))));
        table.shown.iter().enumerate().map(cell).collect()
    })
}

/// A row's values for one of its foreign keys.
fn values(
    db: &Connection,
    table: &Table,
    link: &Link,
    key: Option<&Key>,
) -> rusqlite::Result<Option<Key>> {
    select(db, table, key, &list(&link.columns, "", ", "), |row| {
        (0..link.columns.len()).map(|index| row.get_ref(index).map(Stored::from)).collect()
    })
}

/// Whether a foreign key with these values has a NULL, or refers to a permitted row.
fn allows(db: &Connection, link: &Link, values: &Key) -> rusqlite::Result<bool> {
    let columns: Vec<_> = link.columns.iter().map(|name| format!("? AS {}", quote(name))).collect();
    let test = with_caller(&link.allows_sql("blastradius_key"));
    let sql = format!("SELECT {test} FROM (SELECT {}) AS blastradius_key", columns.join(", "));
    db.prepare_cached(&sql)?.query_row(params_from_iter(values), |row| row.get(0))
}

fn exists(db: &Connection, link: &Link, values: &Key) -> rusqlite::Result<bool> {
    let same = list(&link.parent_columns, " = ?", " AND ");
    let sql = format!("SELECT 1 FROM {} WHERE {same}", link.parent.sql());
    db.prepare_cached(&sql)?.exists(params_from_iter(values))
}

fn select<T>(
    db: &Connection,
    table: &Table,
    key: Option<&Key>,
    what: &str,
    read: impl FnOnce(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Option<T>> {
    let Some(key) = key else { return Ok(None) };
    let same: Vec<_> = table.key.iter().map(|column| format!("{column} = ?")).collect();
    let sql = format!("SELECT {what} FROM {} WHERE {}", table.qualified(), same.join(" AND "));
    db.prepare_cached(&sql)?.query_row(params_from_iter(key), read).optional()
}

fn list(columns: &[String], after_each: &str, between: &str) -> String {
    columns.iter().map(|name| quote(name) + after_each).collect::<Vec<_>>().join(between)
}
