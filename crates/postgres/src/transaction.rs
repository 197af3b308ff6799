//! One call's transaction, which is rolled back or abandoned however the call ends.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::pool::{Pool, Turn};
use crate::session::{Routine, Session, milliseconds};
use crate::wire::{Connection, Error, Event, from_json};

/// How long after the deadline to wait for the server to stop the query itself.
const GRACE: Duration = Duration::from_millis(50);

/// How long to wait for a rollback before closing the connection, which has the same effect.
const ROLLBACK_LIMIT: Duration = Duration::from_millis(250);

/// What a transaction runs under.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub(crate) writes: bool,
    /// Each name and value holds until the transaction ends.
    pub(crate) settings: &'a [(String, String)],
    pub(crate) deadline: Instant,
    pub(crate) cancel: &'a CancellationToken,
}

impl<'a> Terms<'a> {
    pub(crate) fn reading(time: Duration, cancel: &'a CancellationToken) -> Self {
        Self { writes: false, settings: &[], deadline: Instant::now() + time, cancel }
    }
}

pub(crate) struct Transaction<'a> {
    pool: &'a Pool,
    /// `None` only while it is being dropped.
    session: Option<Session>,
    deadline: Instant,
    writes: bool,
    /// A function that nothing has checked may leave anything behind in its session.
    pub(crate) is_spent: bool,
    turn: Turn<'a>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn begin(pool: &'a Pool, terms: Terms<'_>) -> Result<Self, Failure> {
        let mut transaction = Self::begin_with(pool, terms, |_| Ok(()))?;
        transaction.connection().rows()?;
        Ok(transaction)
    }

    /// Sends the reads that `more` queues in the same round trip. Their answer is left to be read.
    pub(crate) fn begin_with(
        pool: &'a Pool,
        terms: Terms<'_>,
        more: impl Fn(&mut Session) -> Result<(), Error>,
    ) -> Result<Self, Failure> {
        let Terms { writes, deadline, cancel, .. } = terms;
        let left = deadline.saturating_duration_since(Instant::now());
        let turn = pool.wait_for_turn(left).ok_or(Failure::Busy)?;
        loop {
            let idle = turn.take_idle();
            let is_new = idle.is_none();
            let mut session = idle.map_or_else(|| pool.connect(deadline), Ok)?;
            session.connection.set_deadline(Some(deadline + GRACE));
            session.connection.set_cancel(Some(cancel.clone()));
            session.connection.set_row_bytes(usize::MAX);
            match start(&mut session, terms, &more) {
                Ok(()) => {
                    let session = Some(session);
                    return Ok(Self { pool, session, deadline, writes, is_spent: false, turn });
                }
                // The server may have restarted since.
                Err(error) if !is_new && error.is_lost_connection() => {}
                Err(error) => {
                    session.connection.abandon(&pool.address);
                    return Err(error.into());
                }
            }
        }
    }

    /// Runs one of our own queries, each of whose rows is a JSON value.
    pub(crate) fn json<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        parameters: &[&str],
    ) -> Result<Vec<T>, Failure> {
        Ok(from_json(&self.connection().query(sql, parameters)?)?)
    }

    /// Runs `work`, and then undoes it, so that its locks go and its failure is not the call's.
    pub(crate) fn apart<T>(
        &mut self,
        time: Duration,
        work: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let time = milliseconds(time);
        self.connection().script(&format!("SAVEPOINT s; SET LOCAL statement_timeout = {time}"))?;
        let result = work(self);
        if self.connection().is_ready() {
            self.connection().script("ROLLBACK TO s; RELEASE s")?;
        }
        result
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub(crate) fn session(&mut self) -> &mut Session {
        self.session.as_mut().expect("it is there until the drop")
    }

    pub(crate) fn connection(&mut self) -> &mut Connection {
        &mut self.session().connection
    }
}

fn start(
    session: &mut Session,
    terms: Terms<'_>,
    more: &impl Fn(&mut Session) -> Result<(), Error>,
) -> Result<(), Error> {
    match terms.writes {
        // The rows that a write reports as its before are then the ones that it changed.
        true => session.connection.queue("BEGIN ISOLATION LEVEL REPEATABLE READ", &[])?,
        false => session.queue(Routine::BeginRead, [])?,
    }
    let time = milliseconds(terms.deadline.saturating_duration_since(Instant::now()));
    session.queue(Routine::Enter, [Some(time.as_str())])?;
    for (name, value) in terms.settings {
        session.queue(Routine::Set, [Some(name.as_str()), Some(value)])?;
    }
    more(session)?;
    session.connection.send()?;
    (0..2 + terms.settings.len()).try_for_each(|_| skip_statement(&mut session.connection))
}

/// Reads the answer to the next statement.
pub(crate) fn skip_statement(connection: &mut Connection) -> Result<(), Error> {
    loop {
        match connection.next_event()? {
            Event::Done(_) => return Ok(()),
            Event::Ready => return Err(Error::Setup("the server skipped a statement".into())),
            Event::Columns | Event::Row => {}
        }
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        let Some(mut session) = self.session.take() else { return };
        session.connection.set_cancel(None);
        session.connection.set_deadline(Some(Instant::now() + ROLLBACK_LIMIT));
        if session.connection.is_ready() && session.connection.in_transaction() {
            let sent = session.queue_rollback().and_then(|()| session.connection.send());
            self.is_spent |= sent.and_then(|()| session.connection.rows()).is_err();
        }
        if session.connection.is_ready() && self.writes {
            self.is_spent |= session.reset().is_err();
        }
        session.connection.set_deadline(None);
        if self.is_spent || !session.connection.is_ready() {
            session.connection.abandon(&self.pool.address);
        } else {
            self.turn.put_back(session);
        }
    }
}
