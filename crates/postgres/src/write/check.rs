//! Finding out at start what a statement does, without running it.

use blastradius_policy::MayWrite;
use blastradius_sql::{Dialect, trimmed};
use tokio_util::sync::CancellationToken;

use super::counts::Counts;
use super::plan::{Plan, Redirected};
use super::target::{Target, Verb};
use crate::database::{Checked, Database, START_LIMIT};
use crate::failure::Failure;
use crate::guard::statement;
use crate::select::Query;
use crate::statement::Statement;
use crate::transaction::{Terms, Transaction};

/// What a statement can do.
#[derive(Debug, PartialEq, Eq)]
pub enum Reach {
    Read,
    /// What a trigger or a function changes shows only when it runs.
    Write {
        /// Those that it changes itself, or by deleting in cascade.
        tables: Vec<String>,
        only_adds: bool,
    },
}

/// What is wrong with a statement, worded for its author.
#[derive(Debug, thiserror::Error)]
#[error("{}", worded(.0))]
pub struct CheckError(#[from] Failure);

fn worded(failure: &Failure) -> String {
    match failure {
        Failure::NotARead | Failure::Transaction => {
            "a tool is one SELECT, INSERT, UPDATE or DELETE, or with max_changed_rows one CALL"
                .into()
        }
        Failure::Column(column) => format!("it updates {column}, which [may_write] does not list"),
        Failure::NoSuchTable(name) => format!("it reads {name}, which the policy hides"),
        _ if failure.code() == Some("42P18") => {
            format!("{}: give it one, as in :name::text", failure.cause())
        }
        _ => failure.cause(),
    }
}

impl Database {
    /// Finds out what a statement of `tool` does, and whether the role may do it. With `is_declared`
    /// as a write, it may be the call of a function. While the server is away only its form is read,
    /// and each call finds out the rest.
    pub fn check(
        &self,
        statement: &Statement,
        tool: &str,
        is_declared: bool,
    ) -> Result<Reach, CheckError> {
        let entry = self.entry_of(tool);
        let tokens: Vec<_> = Dialect::Postgres.tokens(&statement.sql).collect();
        let tokens = statement::only(&tokens)?;
        let target = Target::of(tokens);
        let may_write = target.is_some() || is_declared && statement::is_call(tokens);
        let Some(checked) = self.last_checked() else {
            return Ok(match target {
                Some(Target { namespace: Some(schema), name, .. }) if schema != "public" => {
                    Reach::Write { tables: vec![format!("{schema}.{name}")], only_adds: false }
                }
                Some(Target { name, .. }) => Reach::Write { tables: vec![name], only_adds: false },
                None if may_write => whatever_is_allowed(entry),
                None => statement::Read::of(tokens).map(|_| Reach::Read)?,
            });
        };
        if may_write && let Some(reach) = self.check_write(statement, &checked, entry)? {
            return Ok(reach);
        }
        Ok(self.check_read(statement, &checked).map(|()| Reach::Read)?)
    }

    pub(super) fn entry_of(&self, tool: &str) -> Option<&MayWrite> {
        self.policy.as_ref()?.writes_of(tool)
    }

    fn check_read(&self, statement: &Statement, checked: &Checked) -> Result<(), Failure> {
        let (cancel, settings) = (CancellationToken::new(), checked.settings(None)?);
        let terms = Terms { settings: &settings, ..Terms::reading(START_LIMIT, &cancel) };
        let query = Query::new(statement, checked)?;
        let (mut transaction, _) = checked.guard.begin(&self.pool, terms, &query.names)?;
        let sql = trimmed(Dialect::Postgres, &query.sql).trim_start_matches([';', ' ', '\n']);
        explain(&mut transaction, &format!("DECLARE c CURSOR FOR {sql}"), statement)
    }

    /// It is `None` for a query that calls no function which could write.
    fn check_write(
        &self,
        statement: &Statement,
        checked: &Checked,
        entry: Option<&MayWrite>,
    ) -> Result<Option<Reach>, Failure> {
        let (cancel, settings) = (CancellationToken::new(), checked.settings(None)?);
        let terms =
            Terms { writes: true, settings: &settings, ..Terms::reading(START_LIMIT, &cancel) };
        let sent = Redirected::new(&statement.sql, checked.views.as_ref())?;
        let (mut transaction, findings) = checked.guard.begin(&self.pool, terms, &sent.names())?;
        Counts::now(&mut transaction)?;
        let Some(change) = &sent.change else {
            transaction.connection().queue_parse("", &sent.body, &statement.types())?;
            transaction.connection().send()?;
            transaction.connection().rows()?;
            return Ok(findings.calls_own_function.then(|| whatever_is_allowed(entry)));
        };
        let plan = Plan::new(change, entry, &mut transaction)?;
        explain(&mut transaction, &plan.sql(&sent.body), statement)?;
        let tables = match change.target.verb {
            Verb::Delete => &plan.facts.deletes_reach,
            _ => std::slice::from_ref(&plan.facts.name),
        };
        Ok(Some(Reach::Write {
            tables: tables.iter().map(|table| table.spelt_for(entry)).collect(),
            only_adds: change.target.verb == Verb::Insert && !plan.facts.has_triggers,
        }))
    }
}

fn whatever_is_allowed(entry: Option<&MayWrite>) -> Reach {
    let tables = entry.map_or_else(|| vec!["*".to_owned()], |entry| entry.tables.clone());
    Reach::Write { tables, only_adds: false }
}

fn explain(
    transaction: &mut Transaction<'_>,
    sql: &str,
    values: &Statement,
) -> Result<(), Failure> {
    let db = transaction.connection();
    db.queue_parse("", &format!("EXPLAIN {sql}"), &values.types())?;
    // A sample need not be a valid UUID or enum, and NULL is valid for any.
    db.queue_run("", values.values().map(|_| None), 0)?;
    db.send()?;
    Ok(db.rows().map(drop)?)
}
