//! One write, in one transaction. Leaving early drops the connection, which rolls it back.

use std::sync::PoisonError;
use std::time::Instant;

use blastradius_server_kit::sqlite::{Access, Cell};
use rusqlite::{Connection, ErrorCode, OptionalExtension, params_from_iter};
use serde_json::json;

use super::pinned::Pinned;
use super::plan::{self, Plan};
use super::schema::Table;
use super::watch::{Key, Seen, Watch};
use super::{Failure, Sqlite, bindable, render};
use crate::backend::{Backend, Replay, WriteError, WriteRules};
use crate::changes::{Change, Changes, Row};
use crate::sql::{self, Statement};

pub(super) fn write(
    backend: &Sqlite,
    statement: &Statement,
    rules: &WriteRules,
    commit: &dyn Fn(&Changes) -> bool,
) -> Result<Changes, WriteError> {
    let deadline = rules.deadline;
    let _turn = backend.writing.lock().unwrap_or_else(PoisonError::into_inner);
    let check_time = || {
        let must_stop = rules.cancel.is_cancelled() || Instant::now() > deadline;
        if must_stop { Err(WriteError::Other(STOPPED.to_owned())) } else { Ok(()) }
    };
    check_time()?;
    let connect = |access| {
        let mut db = backend.connect(access)?;
        let time_left = deadline.saturating_duration_since(Instant::now());
        db.busy_timeout(backend.limits.lock_wait().min(time_left))?;
        let cancel = rules.cancel.clone();
        db.progress_handler(
            1000,
            Some(move || cancel.is_cancelled() || Instant::now() > deadline),
        )?;
        Ok::<_, Failure>(db)
    };

    let mut db = connect(Access::ReadWrite)?;
    let pinned = match &rules.replay {
        Replay::Off => None,
        Replay::Record => Some(Pinned::install(&db, None)?),
        Replay::From(earlier) => Some(Pinned::install(&db, Some(earlier))?),
    };
    // With no page written early, another connection still reads the data as it was.
    db.execute_batch("PRAGMA cache_spill = OFF; BEGIN IMMEDIATE")?;
    let plan = Plan::new(&mut db, &render(statement), backend.policy())?;
    let watch = Watch::install(&db, &plan.tables, rules.max_changed_rows)?;
    let ran = run(&db, &plan.sql, statement);
    let seen = watch.finish();

    let before = connect(Access::ReadOnly)?;
    // First, because any other outcome could depend on what a withheld row holds.
    for (table, key) in &seen.attempted {
        check_permitted(&before, &plan.tables[*table], key)?;
    }
    if seen.written.len() as u64 > rules.max_changed_rows {
        return Err(WriteError::TooManyRows);
    }
    ran?;
    if seen.written.is_empty() {
        return Err(WriteError::NoRow);
    }
    // From here on, the policy's conditions must meet the real tables.
    for view in &plan.covers {
        db.execute_batch(&format!("DROP VIEW temp.{}", sql::quoted(view)))?;
    }
    let mut changes = describe(&seen, &plan.tables, &before, &db)?;
    drop(before);
    changes.replay = pinned.map(|pinned| pinned.recording()).unwrap_or_default();
    check_time()?;
    if commit(&changes) {
        // An interrupt could report a failure of a commit that took place.
        db.progress_handler(0, None::<fn() -> bool>)?;
        db.execute_batch("COMMIT")?;
    }
    Ok(changes)
}

fn run(db: &Connection, sql: &str, statement: &Statement) -> rusqlite::Result<()> {
    let mut prepared = plan::prepare(db, sql)?;
    for (name, value) in &statement.values {
        if let Some(index) = prepared.parameter_index(&format!(":{name}"))? {
            prepared.raw_bind_parameter(index, bindable(value))?;
        }
    }
    // The reply has whole rows, so those of a RETURNING are not needed.
    let mut rows = prepared.raw_query();
    while rows.next()?.is_some() {}
    Ok(())
}

fn describe(
    seen: &Seen,
    tables: &[Table],
    before: &Connection,
    after: &Connection,
) -> Result<Changes, WriteError> {
    let mut changes = Changes {
        count: seen.written.len(),
        tables: Vec::new(),
        shown: Vec::new(),
        replay: String::new(),
    };
    for written in &seen.written {
        let table = &tables[written.table];
        if !changes.tables.contains(&table.name) {
            changes.tables.push(table.name.clone());
        }
        let look = |db, key: &Option<Key>| match key {
            Some(key) => check_permitted(db, table, key).and_then(|()| Ok(row(db, table, key)?)),
            None => Ok(None),
        };
        let change = Change {
            table: table.name.clone(),
            before: look(before, &written.before)?,
            after: look(after, &written.after)?,
        };
        if change.before.is_some() || change.after.is_some() {
            changes.shown.push(change);
        }
    }
    // The order of writing can follow a hidden key or index, so only what is shown decides.
    changes.tables.sort_unstable();
    changes.shown.sort_by_cached_key(|change| {
        let table = tables.iter().position(|table| table.name == change.table);
        let row = change.before.as_ref().or(change.after.as_ref());
        let id = row.and_then(|row| row.values().next()?.as_i64());
        (table, id, json!([change.before, change.after]).to_string())
    });
    Ok(changes)
}

fn check_permitted(db: &Connection, table: &Table, key: &Key) -> Result<(), WriteError> {
    let Some(filter) = &table.filter else { return Ok(()) };
    let sql = select(table, &format!("CASE WHEN {filter} THEN 1 ELSE 0 END"));
    let permitted = db.prepare_cached(&sql)?.query_row(params_from_iter(key), |row| row.get(0));
    if permitted.optional()? == Some(false) { Err(WriteError::NoRow) } else { Ok(()) }
}

fn row(db: &Connection, table: &Table, key: &Key) -> rusqlite::Result<Option<Row>> {
    if table.shown.is_empty() {
        return Ok(None);
    }
    let mut statement = db.prepare_cached(&select(table, &table.shown_list()))?;
    let found = statement.query_row(params_from_iter(key), |row| {
        let cell =
            |(index, name): (usize, &String)| Ok((name.clone(), json!(Cell(row.get_ref(index)?))));
        table.shown.iter().enumerate().map(cell).collect()
    });
    found.optional()
}

fn select(table: &Table, what: &str) -> String {
    let same: Vec<_> = table.key.iter().map(|column| format!("{column} = ?")).collect();
    format!("SELECT {what} FROM {} WHERE {}", table.qualified(), same.join(" AND "))
}

const STOPPED: &str = "The write was cancelled, or stopped at its deadline. Try again.";

impl From<rusqlite::Error> for WriteError {
    fn from(error: rusqlite::Error) -> Self {
        // An error can quote a stored value, of any length.
        let message: String = super::message(&error).chars().take(500).collect();
        Self::Other(match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => STOPPED.to_owned(),
            Some(ErrorCode::DatabaseBusy) => {
                "Another process has locked the database. Try again in a moment.".to_owned()
            }
            Some(ErrorCode::ConstraintViolation) => {
                format!("The database refused it: {message}. Check the arguments.")
            }
            _ => format!("The write failed: {message}. Tell the user."),
        })
    }
}

impl From<Failure> for WriteError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Sqlite(error) => error.into(),
            Failure::Refused(reason) => Self::Other(format!("Tell the user: {reason}.")),
        }
    }
}
