//! Running a client's query.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use blastradius_sql::{Dialect, Kind};

use crate::database::{Call, Checked, Database};
use crate::failure::{CallError, Failure, clip, listed};
use crate::guard::statement::{self, Read};
use crate::guard::{Findings, Names};
use crate::session::Session;
use crate::statement::Statement;
use crate::transaction::{Terms, Transaction};
use crate::wire::{Error, Event, Row};

/// How long to wait for rows that the reply has no room for, so as to keep the connection.
const DRAIN_LIMIT: Duration = Duration::from_millis(50);

/// What takes the result of a query.
pub trait Sink {
    /// Comes once, with a row that has only its columns, and with any note for the reply.
    fn columns(&mut self, row: &Row, note: Option<&str>);
    /// Takes a row, and says whether it wants more.
    fn row(&mut self, row: &Row) -> bool;
}

/// A statement that a read-only transaction keeps from writing, as it is sent.
pub(crate) struct Query<'a> {
    pub(crate) sql: Cow<'a, str>,
    pub(crate) names: Names,
    read: Read,
}

impl<'a> Query<'a> {
    pub(crate) fn new(statement: &'a Statement, checked: &Checked) -> Result<Self, Failure> {
        if statement.sql.contains('\0') {
            return Err(Error::Nul.into());
        }
        let sql = match &checked.views {
            Some(views) => views.redirect(&statement.sql),
            None => statement.sql.as_str().into(),
        };
        let tokens: Vec<_> = Dialect::Postgres.tokens(&sql).collect();
        let tokens = statement::only(&tokens)?;
        let read = Read::of(tokens)?;
        if statement.parameters.is_empty() && tokens.iter().any(|t| t.kind == Kind::Placeholder) {
            return Err(Failure::Parameters);
        }
        if checked.views.is_some() && matches!(read, Read::Explain(_)) {
            return Err(Failure::PlanUnderPolicy);
        }
        Ok(Self { names: Names::of(tokens), sql, read })
    }

    /// Queues it, and the end of its transaction.
    fn queue(&self, session: &mut Session, values: &Statement, rows: usize) -> Result<(), Error> {
        let (db, types) = (&mut session.connection, values.types());
        if let Read::Explain(start) = self.read {
            // EXPLAIN ANALYZE runs SELECT INTO even in a read-only transaction. A cursor takes
            // nothing but a true query, so the server compiles one first.
            let cursor = format!("DECLARE c NO SCROLL CURSOR FOR {}", &self.sql[start..]);
            db.queue_parse("", &cursor, &types)?;
        }
        db.queue_parse("", &self.sql, &types)?;
        db.queue_run("", values.values(), rows)?;
        session.queue_rollback()
    }
}

impl Database {
    /// Runs a read, and gives `sink` at most `max_rows` rows.
    pub fn select(
        &self,
        statement: &Statement,
        max_rows: usize,
        call: Call<'_>,
        sink: &mut dyn Sink,
    ) -> Result<(), CallError> {
        let mut run = || {
            let (mut transaction, findings) = self.send(statement, max_rows, call)?;
            // A character has at most three bytes for each unit of a reply's length.
            transaction.connection().set_row_bytes(self.pool.settings.max_chars * 3);
            let tables = Vec::from_iter(findings.row_secured);
            let note = (!tables.is_empty()).then(|| row_security_note(&listed(&tables, 3)));
            stream(&mut transaction, note.as_deref(), sink)
        };
        run().map_err(|failure| self.explain(failure, call.cancel))
    }

    /// Sends the statement if it passes the guard, and leaves its answer to be read.
    fn send(
        &self,
        statement: &Statement,
        max_rows: usize,
        call: Call<'_>,
    ) -> Result<(Transaction<'_>, Findings), Failure> {
        let terms = Terms::reading(self.pool.settings.deadline, call.cancel);
        if let Some(checked) = self.last_checked() {
            let (query, settings) =
                (Query::new(statement, &checked)?, checked.settings(Some(call))?);
            let terms = Terms { settings: &settings, ..terms };
            let queue = |session: &mut Session| query.queue(session, statement, max_rows);
            if let Some(sent) = checked.guard.begin_again(&self.pool, terms, &query.names, queue)? {
                return Ok(sent);
            }
        }
        let checked = self.checked(terms)?;
        let (query, settings) = (Query::new(statement, &checked)?, checked.settings(Some(call))?);
        let terms = Terms { settings: &settings, ..terms };
        let (mut transaction, findings) = checked.guard.begin(&self.pool, terms, &query.names)?;
        query.queue(transaction.session(), statement, max_rows)?;
        transaction.connection().send()?;
        Ok((transaction, findings))
    }
}

pub(crate) fn row_security_note(tables: &str) -> String {
    format!(
        "Row security is on for {}: this role sees only the rows that a policy there gives it, and \
         none if there is no such policy.",
        clip(tables, 70)
    )
}

fn stream(
    transaction: &mut Transaction<'_>,
    note: Option<&str>,
    sink: &mut dyn Sink,
) -> Result<(), Failure> {
    let db = transaction.connection();
    loop {
        match db.next_event()? {
            Event::Columns => sink.columns(db.row(), note),
            Event::Row if sink.row(db.row()) => {}
            Event::Row => {
                db.set_deadline(Some(Instant::now() + DRAIN_LIMIT));
                break;
            }
            Event::Done(_) => break,
            Event::Ready => return Ok(()),
        }
    }
    // The reply is whole. If the rest does not come, the connection is abandoned.
    while db.next_event().is_ok_and(|event| event != Event::Ready) {}
    Ok(())
}
