//! Running a write, and holding what it did against its limits.

use std::time::Instant;

use blastradius_policy::MayWrite;

use super::counts::{Counts, TableName, Tally};
use super::indirect::Before;
use super::outcome::{ChangedRow, Stop, WriteError, Written};
use super::plan::{Plan, ROW_BYTES, Redirected, UNCHECKED_COLUMNS};
use super::target::Verb;
use crate::database::{Call, Database};
use crate::failure::Failure;
use crate::session::Routine;
use crate::statement::Statement;
use crate::transaction::{Terms, Transaction, skip_statement};
use crate::views::Views;
use crate::wire::{Error, Event};

const PORTAL: &str = "blastradius_write";

const UNCHECKED_ROWS: Failure = Failure::Unfit(
    "a cascade or a trigger would write rows that cannot be shown to keep to the policy",
);

/// One call of a tool that writes.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    pub statement: &'a Statement,
    /// Its name in `[may_write]`, whose `tables` are the caller's to enforce.
    pub tool: &'a str,
    /// Counting cascades and triggers.
    pub max_changed_rows: u64,
    pub deadline: Instant,
    pub call: Call<'a>,
}

/// A write that is rolled back when dropped.
pub struct Uncommitted<'a> {
    database: &'a Database,
    transaction: Transaction<'a>,
}

impl Database {
    /// Runs a write that changes at least one row, and no more than its limit.
    pub fn write(&self, write: Write<'_>) -> Result<(Written, Uncommitted<'_>), WriteError> {
        match self.try_write(write) {
            Ok((written, transaction)) => {
                Ok((written, Uncommitted { database: self, transaction }))
            }
            Err(Stop::NoRow) => Err(WriteError::NoRow),
            Err(Stop::TooManyRows) => Err(WriteError::TooManyRows),
            Err(Stop::Failed(f)) => Err(WriteError::Failed(self.explain(f, write.call.cancel))),
        }
    }

    fn try_write(&self, write: Write<'_>) -> Result<(Written, Transaction<'_>), Stop> {
        let Write { statement, tool, max_changed_rows, deadline, call } = write;
        let terms = Terms { writes: true, settings: &[], deadline, cancel: call.cancel };
        let checked = self.checked(terms)?;
        let (views, entry) = (checked.views.as_ref(), self.entry_of(tool));
        let sent = Redirected::new(&statement.sql, views)?;
        let terms = Terms { settings: &checked.settings(Some(call))?, ..terms };
        let (mut transaction, findings) = checked.guard.begin(&self.pool, terms, &sent.names())?;
        let plan = sent.change.as_ref().map(|change| Plan::new(change, entry, &mut transaction));
        let plan = plan.transpose()?;
        let mut run = Run { transaction, views, entry, plan: plan.as_ref(), befores: Vec::new() };

        let earlier = Counts::now(&mut run.transaction)?;
        run.watch(findings.calls_own_function)?;
        let limit = max_changed_rows.saturating_add(1).min(i64::MAX as u64);
        let sql = plan.as_ref().map(|plan| format!("{} LIMIT {limit}", plan.sql(&sent.body)));
        let rows = run.execute(sql.as_ref().unwrap_or(&sent.body), statement)?;
        if rows.len() as u64 > max_changed_rows {
            return Err(Stop::TooManyRows);
        }
        let mut written = Written::default();
        for (table, tally) in Counts::now(&mut run.transaction)?.since(earlier)? {
            run.allow(&table, tally, &rows)?;
            *written.counts.entry(table.spelt_for(entry)).or_default() += tally.total();
        }
        if let Some(Plan { facts, .. }) = &plan {
            (written.table, written.has_coarse_clock) =
                (facts.name.spelt_for(entry), facts.has_coarse_clock);
        }
        match written.counts.values().sum::<u64>() {
            0 => Err(Stop::NoRow),
            total if total > max_changed_rows => Err(Stop::TooManyRows),
            _ => Ok((Written { rows, ..written }, run.transaction)),
        }
    }
}

struct Run<'t, 'a> {
    transaction: Transaction<'t>,
    views: Option<&'a Views>,
    entry: Option<&'a MayWrite>,
    /// `None` for the call of a function.
    plan: Option<&'a Plan<'a>>,
    befores: Vec<Before<'a>>,
}

impl Run<'_, '_> {
    /// Keeps sight of each limited table that the tool may change other than through its view.
    fn watch(&mut self, calls_functions: bool) -> Result<(), Failure> {
        let Some((views, entry)) = self.views.zip(self.entry) else { return Ok(()) };
        let is_alone = |plan: &&Plan<'_>| {
            let spreads = plan.facts.has_triggers || plan.facts.has_children || calls_functions;
            !spreads && plan.change.target.verb != Verb::Delete
        };
        let direct = self.plan.filter(is_alone).and_then(|plan| Some(plan.change.view?.source));
        for ((namespace, name), view) in views.all_for_writing() {
            let is_listed = entry.allows(name) || entry.allows(&format!("{namespace}.{name}"));
            if is_listed && view.limits_rows() && direct != Some(view.source) {
                self.befores.push(Before::queue(&mut self.transaction, view)?);
            }
        }
        Ok(())
    }

    fn execute(&mut self, sql: &str, values: &Statement) -> Result<Vec<ChangedRow>, Stop> {
        let session = self.transaction.session();
        session.connection.queue_parse("", sql, &values.types())?;
        session.connection.queue_bind(PORTAL, "", values.values())?;
        // The statement is planned on the views. Triggers and functions must find the tables.
        if let Some(views) = self.views {
            session.queue(Routine::Set, [Some("search_path"), Some(&views.own_path())])?;
        }
        let db = &mut session.connection;
        db.queue_execute(PORTAL, 0)?;
        // Deferred triggers would otherwise run after the count.
        db.queue("SET CONSTRAINTS ALL IMMEDIATE", &[])?;
        db.send()?;
        db.set_row_bytes(ROW_BYTES);
        let mut rows = Vec::new();
        let mut read = || {
            let earlier = self.befores.len() + usize::from(self.views.is_some());
            (0..earlier).try_for_each(|_| skip_statement(db))?;
            loop {
                match (db.next_event()?, self.plan) {
                    (Event::Row, Some(plan)) => rows.push(plan.changed_row(db.row())),
                    (Event::Ready, _) => return Ok(()),
                    _ => {}
                }
            }
        };
        let outcome = read();
        db.set_row_bytes(usize::MAX);
        match outcome {
            Err(Error::Server(error)) if self.could_tell_of_others(&error.code) => Err(Stop::NoRow),
            Err(error) => Err(error.into()),
            Ok(()) => rows.into_iter().collect::<Option<_>>().ok_or(Stop::NoRow),
        }
    }

    /// Whether an error would show that a forbidden row does, or does not, exist.
    fn could_tell_of_others(&self, code: &str) -> bool {
        let is_limited = match self.plan.map(|plan| plan.change) {
            Some(change) if change.target.verb == Verb::Delete => false,
            Some(change) => change.view.is_some_and(|view| view.limits_rows()),
            None => !self.befores.is_empty(),
        };
        // A view's check, a foreign key, a unique index, and an exclusion.
        is_limited && ["44000", "23503", "23505", "23P01"].contains(&code)
    }

    /// Holds all that was written in one table against the policy.
    fn allow(&mut self, table: &TableName, tally: Tally, rows: &[ChangedRow]) -> Result<(), Stop> {
        let is_it =
            |own: &TableName| (&own.namespace, &own.name) == (&table.namespace, &table.name);
        let plan = self.plan.filter(|plan| is_it(&plan.facts.name));
        let direct = if plan.is_some() { rows } else { &[] };
        if let Some(plan) = plan {
            plan.allow_changes(direct, tally.updated, self.entry)?;
        }
        if tally.total() == direct.len() as u64 {
            return Ok(());
        }
        let updates = direct.iter().filter(|row| row.before.is_some() && row.after.is_some());
        if tally.updated > updates.count() as u64 && !table.may_update(None, self.entry) {
            return Err(UNCHECKED_COLUMNS.into());
        }
        let TableName { namespace, name, .. } = table;
        let Some(views) = self.views.filter(|views| views.limits_rows(namespace, name)) else {
            return Ok(());
        };
        let source = views.for_writing(Some(namespace), name).map(|(_, view)| view.source);
        match self.befores.iter().find(|before| Some(before.view.source) == source) {
            Some(before) if before.accounts_for(&mut self.transaction, tally)? => Ok(()),
            // Which rows a function touches is up to its arguments.
            Some(_) if self.plan.is_none() => Err(Stop::NoRow),
            _ => Err(UNCHECKED_ROWS.into()),
        }
    }
}

impl Uncommitted<'_> {
    pub fn commit(mut self) -> Result<(), WriteError> {
        // Once it is sent there is no taking it back, so its answer is worth waiting for.
        let db = self.transaction.connection();
        db.set_cancel(None);
        db.set_deadline(Some(Instant::now() + self.database.pool.settings.deadline));
        match db.script("COMMIT") {
            Ok(_) => Ok(()),
            Err(error @ Error::Server(_)) if db.is_ready() => {
                Err(WriteError::Failed(Failure::from(error).into()))
            }
            Err(_) => Err(WriteError::InDoubt),
        }
    }
}
