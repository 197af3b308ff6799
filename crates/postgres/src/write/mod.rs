//! A server's own statements: checking them at start, and running one that writes.
//!
//! Their SQL is the operator's and not a client's, so a write may call any function.

mod plan;
mod target;

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::{Map, Value as Json, json};
use tokio_util::sync::CancellationToken;

use self::plan::Plan;
use self::target::{Target, Verb};
use crate::failure::Failure;
use crate::guard::{lexer, statement};
use crate::session::Access;
use crate::transaction::Transaction;
use crate::{Database, Error, Event, Row, Statement};

/// The most bytes kept of a changed row.
const ROW_BYTES: usize = 1 << 20;

/// What a statement can do.
#[derive(Debug, PartialEq, Eq)]
pub struct Reach {
    /// The tables that it changes, itself or by deleting in cascade: none for a read. What a
    /// trigger changes shows only when it runs.
    pub tables: Vec<String>,
    pub only_adds: bool,
}

/// What a write has done, in a transaction that is still open.
#[derive(Debug)]
pub struct Written {
    /// The table that the statement names.
    pub table: String,
    /// Its rows, in the columns that the role can read. They are all of it unless a trigger or a
    /// cascade wrote more.
    pub rows: Vec<ChangedRow>,
    /// How many rows were written in each table, by any path.
    pub counts: BTreeMap<String, u64>,
    /// Whether the table has a time column so coarse that two quick runs would agree on it.
    pub has_coarse_clock: bool,
}

#[derive(Debug, PartialEq)]
pub struct ChangedRow {
    /// `None` for a row that was added. Its values are `{"unknown":true}` if no primary key leads
    /// back to it.
    pub before: Option<Map<String, Json>>,
    /// `None` for a row that was deleted.
    pub after: Option<Map<String, Json>>,
}

/// Why a write has no result.
#[derive(Debug)]
pub enum WriteError {
    NoRow,
    TooManyRows,
    /// Nothing was changed, for this reason.
    Failed(String),
    /// The answer to `COMMIT` never came, so the change may or may not have been made.
    InDoubt,
}

/// A write that is rolled back when dropped.
pub struct Uncommitted<'a> {
    database: &'a Database,
    transaction: Transaction<'a>,
}

impl Database {
    /// Finds out what a statement does and whether the role may do it, without running it.
    pub fn check(&self, statement: &Statement) -> Result<Reach, String> {
        self.try_check(statement).map_err(|failure| match &failure {
            Failure::NotARead | Failure::Transaction => {
                "a tool is one SELECT, INSERT, UPDATE or DELETE".to_owned()
            }
            _ if failure.code() == Some("42P18") => {
                format!("{}: give it one, as in :name::text", failure.cause())
            }
            _ => failure.cause(),
        })
    }

    fn try_check(&self, statement: &Statement) -> Result<Reach, Failure> {
        let cancel = CancellationToken::new();
        let tokens = lexer::tokens(&statement.sql);
        let tokens = statement::only(&tokens)?;
        let explain = |transaction: &mut Transaction<'_>, sql: &str| {
            let db = transaction.connection();
            db.queue_parse("", &format!("EXPLAIN {sql}"), &statement.types())?;
            // A sample need not be a valid UUID or enum, and NULL is valid for any.
            db.queue_run("", statement.values().map(|_| None), 0)?;
            db.send()?;
            db.rows()
        };
        let Some(target) = Target::of(&statement.sql, tokens) else {
            let mut transaction = self.begin_read(statement, &cancel)?;
            let sql = &statement.sql[tokens[0].span.start..];
            explain(&mut transaction, &format!("DECLARE c CURSOR FOR {sql}"))?;
            return Ok(Reach { tables: Vec::new(), only_adds: false });
        };
        let mut transaction = self.begin(None, &cancel)?;
        let plan = Plan::of(&target, &mut transaction)?;
        explain(&mut transaction, &plan.sql(&target))?;
        Ok(Reach {
            only_adds: target.verb == Verb::Insert && !plan.has_triggers,
            tables: if target.verb == Verb::Delete { plan.deletes_reach } else { vec![plan.name] },
        })
    }

    /// Runs a write that changes from 1 to `max_changed_rows` rows, counting cascades and triggers.
    pub fn write(
        &self,
        statement: &Statement,
        max_changed_rows: u64,
        deadline: Instant,
        cancel: &CancellationToken,
    ) -> Result<(Written, Uncommitted<'_>), WriteError> {
        let run = self.run_write(statement, max_changed_rows, deadline, cancel);
        let (written, transaction) =
            run.map_err(|f| WriteError::Failed(self.explain(&f, cancel)))?;
        match written.counts.values().sum::<u64>() {
            0 => Err(WriteError::NoRow),
            total if total > max_changed_rows => Err(WriteError::TooManyRows),
            _ => Ok((written, Uncommitted { database: self, transaction })),
        }
    }

    fn run_write(
        &self,
        statement: &Statement,
        max_changed_rows: u64,
        deadline: Instant,
        cancel: &CancellationToken,
    ) -> Result<(Written, Transaction<'_>), Failure> {
        let tokens = lexer::tokens(&statement.sql);
        let target = Target::of(&statement.sql, statement::only(&tokens)?)
            .ok_or(Failure::Unfit("the statement is not an INSERT, UPDATE or DELETE"))?;
        let mut transaction = Transaction::begin(self, Access::Write, None, deadline, cancel)?;
        let plan = Plan::of(&target, &mut transaction)?;
        let earlier = counts(&mut transaction)?;

        let db = transaction.connection();
        db.set_row_bytes(ROW_BYTES);
        let limit = max_changed_rows.saturating_add(1).min(i64::MAX as u64);
        db.queue_parse("", &format!("{} LIMIT {limit}", plan.sql(&target)), &statement.types())?;
        db.queue_run("", statement.values(), 0)?;
        // Deferred triggers would otherwise run after the count.
        db.queue("SET CONSTRAINTS ALL IMMEDIATE", &[])?;
        db.send()?;
        let mut rows = Vec::new();
        loop {
            match db.next_event()? {
                Event::Row => rows.push(changed_row(db.row(), &plan.columns, target.verb)),
                Event::Ready => break,
                _ => {}
            }
        }

        let mut written = BTreeMap::new();
        for (table, (total, is_filtered)) in counts(&mut transaction)? {
            let count = total.saturating_sub(earlier.get(&table).map_or(0, |(rows, _)| *rows));
            let indirect =
                count.saturating_sub(if table == plan.name { rows.len() as u64 } else { 0 });
            // TRUNCATE counts no rows, but it rewrites the table's entry.
            if count > 0 && table == "pg_catalog.pg_class" {
                return Err(Failure::Unfit("it would empty a table, or change the schema"));
            }
            // A cascade ignores row security.
            if indirect > 0 && is_filtered && self.hides_rows && count <= max_changed_rows {
                return Err(Failure::Unfit(
                    "a cascade or a trigger would change a table whose rows the policy limits",
                ));
            }
            if count > 0 {
                written.insert(table, count);
            }
        }
        let Plan { name, has_coarse_clock, .. } = plan;
        Ok((Written { table: name, rows, counts: written, has_coarse_clock }, transaction))
    }
}

impl Uncommitted<'_> {
    pub fn commit(mut self) -> Result<(), WriteError> {
        // Once it is sent there is no taking it back, so its answer is worth waiting for.
        let db = self.transaction.connection();
        db.set_cancel(None);
        db.set_deadline(Some(Instant::now() + self.database.settings.deadline));
        match db.script("COMMIT") {
            Ok(_) => Ok(()),
            Err(error @ Error::Server(_)) if db.is_ready() => {
                Err(WriteError::Failed(Failure::from(error).to_string()))
            }
            Err(_) => Err(WriteError::InDoubt),
        }
    }
}

/// For each table, the backend's running count, and whether row security applies.
fn counts(transaction: &mut Transaction<'_>) -> Result<BTreeMap<String, (u64, bool)>, Failure> {
    let rows: Vec<(String, u64, bool)> =
        transaction.json(include_str!("../sql/written.sql"), &[])?;
    let mut counts = BTreeMap::new();
    for (table, rows, is_filtered) in rows {
        let count: &mut (u64, bool) = counts.entry(table).or_default();
        *count = (count.0 + rows, count.1 || is_filtered);
    }
    Ok(counts)
}

/// Reads a row of [`Plan::sql`].
fn changed_row(row: &Row, columns: &[String], verb: Verb) -> ChangedRow {
    let values: Vec<Json> = serde_json::from_str(&row.json(ROW_BYTES)).unwrap_or_default();
    let mut values = values.into_iter();
    let had_row = values.next() == Some(Json::Bool(true));
    let mut take = || columns.iter().cloned().zip(&mut values).collect::<Map<_, _>>();
    let returned = Some(take());
    match verb {
        Verb::Delete => ChangedRow { before: returned, after: None },
        _ if had_row => ChangedRow { before: Some(take()), after: returned },
        Verb::Update => {
            let unknown = columns.iter().map(|name| (name.clone(), json!({ "unknown": true })));
            ChangedRow { before: Some(unknown.collect()), after: returned }
        }
        Verb::Insert | Verb::Upsert => ChangedRow { before: None, after: returned },
    }
}
