//! One write, in one transaction. Leaving early drops the connection, which rolls it back.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use blastradius_find_contact::add_match_rank;
use blastradius_policy::Policy;
use blastradius_server_kit::sqlite::{self, Access};
use blastradius_sql::quote;
use blastradius_warehouse::Limits;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};

use super::bind::{bindable, render, set_caller};
use super::failure::{Failure, STOPPED};
use super::pinned::Pinned;
use super::plan::Plan;
use super::rows::Sides;
use super::schema::Schema;
use super::touch::prepare;
use super::watch::Watch;
use crate::backend::{Action, Caller, Replay, WriteError, WriteRules};
use crate::changes::Changes;
use crate::statement::Statement;

pub(super) struct Writer {
    path: PathBuf,
    limits: Limits,
    policy: Option<Policy>,
    /// As the last write found it. Each write holds this lock throughout: SQLite's own wait for
    /// its lock polls, and would starve some of many writers.
    schema: Mutex<Arc<Schema>>,
}

impl Writer {
    pub(super) fn new(path: PathBuf, limits: Limits, policy: Option<Policy>) -> Self {
        Self { path, limits, policy, schema: Mutex::default() }
    }

    pub(super) fn check(&self, statement: &Statement, tool: &str) -> Result<Action, Failure> {
        let mut db = self.connect(Access::ReadWrite, &Caller::new())?;
        let plan = self.plan(&mut db, &mut self.turn(), statement, tool)?;
        let tables = plan.tables.into_iter().map(|table| table.name).collect();
        Ok(Action::Write { tables, only_adds: plan.only_adds })
    }

    pub(super) fn write(
        &self,
        statement: &Statement,
        rules: &WriteRules<'_>,
        commit: &dyn Fn(&Changes) -> bool,
    ) -> Result<Changes, WriteError> {
        let mut schema = self.turn();
        check_time(rules)?;
        let mut db = self.connect_for(Access::ReadWrite, rules)?;
        let pinned = match &rules.replay {
            Replay::Off => None,
            Replay::Record => Some(Pinned::install(&db, None)?),
            Replay::From(earlier) => Some(Pinned::install(&db, Some(earlier))?),
        };
        // With no page written early, another connection still reads the data as it was.
        db.execute_batch("PRAGMA cache_spill = OFF; BEGIN IMMEDIATE")?;
        let plan = self.plan(&mut db, &mut schema, statement, rules.tool)?;
        if let Some(resolved) = &schema.resolved {
            resolved.bind(rules.caller).map_err(Failure::from)?;
        }
        let watch = Watch::install(&db, &plan.tables, rules.max_changed_rows)?;
        let ran = run(&db, &plan.sql, statement);
        let seen = watch.finish();

        let before = self.connect_for(Access::ReadOnly, rules)?;
        let sides = Sides { before: &before, after: &db, tables: &plan.tables };
        // First, because any other outcome could depend on what a withheld row holds.
        sides.check_attempts(&seen)?;
        let is_too_many = seen.written.len() as u64 > rules.max_changed_rows;
        let code = ran.as_ref().err().and_then(rusqlite::Error::sqlite_error_code);
        if is_too_many || code == Some(ErrorCode::ConstraintViolation) {
            sides.check_proposals(&seen)?;
        }
        if is_too_many {
            return Err(WriteError::TooManyRows);
        }
        ran?;
        if seen.written.is_empty() {
            return Err(WriteError::NoRow);
        }
        // From here on, the policy's conditions must meet the real tables.
        for view in &plan.covers {
            db.execute_batch(&format!("DROP VIEW temp.{}", quote(view)))?;
        }
        let mut changes = sides.describe(&seen)?;
        drop(before);
        changes.replay = pinned.map(|pinned| pinned.recording()).unwrap_or_default();
        check_time(rules)?;
        if commit(&changes) {
            // An interrupt could report a failure of a commit that took place.
            db.progress_handler(0, None::<fn() -> bool>)?;
            db.execute_batch("COMMIT")?;
        }
        Ok(changes)
    }

    fn turn(&self) -> MutexGuard<'_, Arc<Schema>> {
        self.schema.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn plan(
        &self,
        db: &mut Connection,
        schema: &mut Arc<Schema>,
        statement: &Statement,
        tool: &str,
    ) -> Result<Plan, Failure> {
        let policy = self.policy.as_ref();
        *schema = Schema::read(db, policy, schema)?;
        Plan::new(db, &render(statement), schema, policy.and_then(|policy| policy.writes_of(tool)))
    }

    /// Each write has its own connections, so nothing of one caller is left for the next, and an
    /// idle server holds nothing.
    fn connect(&self, access: Access, caller: &Caller) -> Result<Connection, Failure> {
        let db = sqlite::open(&self.path, access)?;
        add_match_rank(&db)?;
        set_caller(&db, caller.clone())?;
        db.busy_timeout(self.limits.lock_wait())?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        db.pragma_update(None, "temp_store", "MEMORY")?;
        Ok(db)
    }

    fn connect_for(&self, access: Access, rules: &WriteRules<'_>) -> Result<Connection, Failure> {
        let mut db = self.connect(access, rules.caller)?;
        let (cancel, deadline) = (rules.cancel.clone(), rules.deadline);
        let time_left = deadline.saturating_duration_since(Instant::now());
        db.busy_timeout(self.limits.lock_wait().min(time_left))?;
        db.progress_handler(
            1000,
            Some(move || cancel.is_cancelled() || Instant::now() > deadline),
        )?;
        Ok(db)
    }
}

fn check_time(rules: &WriteRules<'_>) -> Result<(), WriteError> {
    let must_stop = rules.cancel.is_cancelled() || Instant::now() > rules.deadline;
    if must_stop { Err(WriteError::Other(STOPPED.to_owned())) } else { Ok(()) }
}

fn run(db: &Connection, sql: &str, statement: &Statement) -> rusqlite::Result<()> {
    let mut prepared = prepare(db, sql)?;
    for binding in &statement.values {
        if let Some(index) = prepared.parameter_index(&format!(":{}", binding.name))? {
            prepared.raw_bind_parameter(index, bindable(&binding.value))?;
        }
    }
    // The reply has whole rows, so those of a RETURNING are not needed.
    let mut rows = prepared.raw_query();
    while rows.next()?.is_some() {}
    Ok(())
}
