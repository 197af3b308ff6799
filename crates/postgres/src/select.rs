//! Running a client's query.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::guard::Names;
use crate::guard::lexer::{self, Kind};
use crate::guard::statement::{self, Read};
use crate::transaction::Transaction;
use crate::{Database, Event, Row, Statement};

/// How long to wait for rows that the reply has no room for, so as to keep the connection.
const DRAIN_LIMIT: Duration = Duration::from_millis(50);

/// What takes the result of a query.
pub trait Sink {
    /// Comes once, with a row that has only its columns.
    fn columns(&mut self, row: &Row);
    /// Takes a row, and says whether it wants more.
    fn row(&mut self, row: &Row) -> bool;
}

impl Database {
    /// Runs a read, and gives `sink` at most `max_rows` rows. An error says what to do next.
    pub fn select(
        &self,
        statement: &Statement,
        max_rows: usize,
        cancel: &CancellationToken,
        sink: &mut dyn Sink,
    ) -> Result<(), String> {
        let mut run = || {
            let mut transaction = self.begin_read(statement, cancel)?;
            let db = transaction.connection();
            // A character has at most three bytes for each unit of a reply's length.
            db.set_row_bytes(self.settings.max_chars * 3);
            statement.queue_parse(db)?;
            db.queue_run("", statement.values(), max_rows)?;
            transaction.session().queue_end("ROLLBACK")?;
            transaction.connection().send()?;
            stream(&mut transaction, sink)
        };
        run().map_err(|failure| self.explain(&failure, cancel))
    }

    /// Begins a transaction for `statement`, if that is one read which can do nothing else.
    pub(crate) fn begin_read(
        &self,
        statement: &Statement,
        cancel: &CancellationToken,
    ) -> Result<Transaction<'_>, Failure> {
        let sql = &statement.sql;
        if sql.contains('\0') {
            return Err(crate::Error::Nul.into());
        }
        let tokens = lexer::tokens(sql);
        let tokens = statement::only(&tokens)?;
        let read = Read::of(tokens)?;
        if statement.parameters.is_empty() && tokens.iter().any(|t| t.kind == Kind::Parameter) {
            return Err(Failure::Parameters);
        }
        if self.hides_rows && matches!(read, Read::Explain(_)) {
            return Err(Failure::PlanOfHiddenRows);
        }
        let mut transaction = self.begin(Some(Names::of(tokens)), cancel)?;
        if let Read::Explain(start) = read {
            // EXPLAIN ANALYZE runs SELECT INTO even in a read-only transaction. A cursor takes
            // nothing but a true query, so the server compiles one first.
            let cursor = format!("DECLARE c NO SCROLL CURSOR FOR {}", &sql[start..]);
            transaction.connection().queue_parse("", &cursor, &statement.types())?;
        }
        Ok(transaction)
    }
}

fn stream(transaction: &mut Transaction<'_>, sink: &mut dyn Sink) -> Result<(), Failure> {
    let db = transaction.connection();
    loop {
        match db.next_event()? {
            Event::Columns => sink.columns(db.row()),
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
