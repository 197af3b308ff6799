//! Which rows a write changes, as temporary triggers report them.
//!
//! SQLite's own count leaves out what REPLACE deletes, and its update hook misses tables without a
//! rowid. A trigger sees them all.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use blastradius_sql::quote;
use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};

use super::cell::Stored;
use super::table::Table;

pub(super) type Key = Vec<Stored>;

/// A row, however often it was written: its key at the start, and at the end.
pub(super) struct Written {
    /// Its place among the plan's tables.
    pub(super) table: usize,
    pub(super) before: Option<Key>,
    pub(super) after: Option<Key>,
}

#[derive(Default)]
pub(super) struct Seen {
    pub(super) written: Vec<Written>,
    /// Rows of tables with a filter that were about to be written, whatever came of it.
    pub(super) attempted: HashSet<(usize, Key)>,
    /// The table, the place among its references and the values of each foreign key that was about
    /// to be written, whatever came of it.
    pub(super) proposed: HashSet<(usize, usize, Key)>,
    /// The place in `written` of the row that last had each key.
    places: HashMap<(usize, Key), usize>,
}

impl Seen {
    fn record(&mut self, table: usize, old: Option<Key>, new: Option<Key>) {
        let place_of = |key: &Key| self.places.get(&(table, key.clone())).copied();
        let known = match (&old, &new) {
            (Some(old), _) => {
                place_of(old).filter(|&at| self.written[at].after.as_ref() == Some(old))
            }
            // A row that takes the key of one just deleted replaces it.
            (None, Some(new)) => place_of(new).filter(|&at| self.written[at].after.is_none()),
            (None, None) => None,
        };
        let place = known.unwrap_or_else(|| {
            self.written.push(Written { table, before: old.clone(), after: None });
            self.written.len() - 1
        });
        if let Some(old) = old {
            self.places.remove(&(table, old.clone()));
            if new.is_none() {
                self.places.insert((table, old), place);
            }
        }
        if let Some(new) = &new {
            self.places.insert((table, new.clone()), place);
        }
        self.written[place].after = new;
    }
}

#[derive(Clone, Default)]
pub(super) struct Watch(Arc<Mutex<Seen>>);

impl Watch {
    /// The write fails as soon as it has changed more than `limit` rows.
    pub(super) fn install(db: &Connection, tables: &[Table], limit: u64) -> rusqlite::Result<Self> {
        let watch = Self::default();
        let shared = watch.clone();
        // It is given the event, the table's place, and the old key, the new one or both; or else the
        // place of a reference and its values.
        db.create_scalar_function(
            "blastradius_saw",
            -1,
            FunctionFlags::SQLITE_UTF8,
            move |call| {
                let mut seen = shared.lock();
                let table = call.get::<u32>(1)? as usize;
                let mut key = keys(call);
                match call.get_raw(0).as_str()? {
                    "attempt" => _ = seen.attempted.insert((table, key)),
                    "propose" => {
                        let link = call.get::<u32>(2)? as usize;
                        seen.proposed.insert((table, link, key.split_off(1)));
                    }
                    "insert" => seen.record(table, None, Some(key)),
                    "delete" => seen.record(table, Some(key), None),
                    _ => {
                        let new = key.split_off(key.len() / 2);
                        seen.record(table, Some(key), Some(new));
                    }
                }
                if seen.written.len() as u64 > limit {
                    return Err(rusqlite::Error::UserFunctionError("too many rows".into()));
                }
                Ok(0)
            },
        )?;

        for (place, table) in tables.iter().enumerate() {
            let key_of = |row| table.key.iter().map(|column| format!(", {row}.{column}")).collect();
            let old: String = key_of("OLD");
            let new: String = key_of("NEW");
            let mut triggers = vec![
                ("AFTER INSERT", "insert", new.clone()),
                ("AFTER UPDATE", "update", format!("{old}{new}")),
                ("AFTER DELETE", "delete", old.clone()),
            ];
            if table.filter.is_some() {
                triggers.push(("BEFORE UPDATE", "attempt", old.clone()));
                triggers.push(("BEFORE DELETE", "attempt", old));
            }
            let mut triggers: Vec<_> = triggers
                .into_iter()
                .map(|(when, event, keys)| (when.into(), event, keys))
                .collect();
            for (link, reference) in table.references.iter().enumerate() {
                let columns: Vec<_> = reference.columns.iter().map(|name| quote(name)).collect();
                let values = format!(", {link}, NEW.{}", columns.join(", NEW."));
                let update = format!("BEFORE UPDATE OF {}", columns.join(", "));
                triggers.push(("BEFORE INSERT".to_owned(), "propose", values.clone()));
                triggers.push((update, "propose", values));
            }
            for (number, (when, event, keys)) in triggers.into_iter().enumerate() {
                db.execute_batch(&format!(
                    "CREATE TEMP TRIGGER \"blastradius {place} {number}\" {when} ON {} \
                     BEGIN SELECT blastradius_saw('{event}', {place}{keys}); END",
                    table.qualified()
                ))?;
            }
        }
        Ok(watch)
    }

    pub(super) fn finish(self) -> Seen {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn keys(call: &Context<'_>) -> Key {
    (2..call.len()).map(|index| call.get_raw(index).into()).collect()
}
