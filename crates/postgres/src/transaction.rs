//! One call's transaction, which is rolled back or abandoned however the call ends.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::guard::{Check, Names};
use crate::pool::Turn;
use crate::session::{Access, Session};
use crate::{Connection, Database, Error};

/// How long after the deadline to wait for the server to stop the query itself.
const GRACE: Duration = Duration::from_millis(50);

/// How long to wait for a rollback before closing the connection, which has the same effect.
const ROLLBACK_LIMIT: Duration = Duration::from_millis(250);

pub(crate) struct Transaction<'a> {
    database: &'a Database,
    /// `None` only while it is being dropped.
    session: Option<Session>,
    pub(crate) deadline: Instant,
    /// A write, or a function that nothing has checked, may leave anything behind in its session.
    is_spent: bool,
    turn: Turn<'a>,
}

impl<'a> Transaction<'a> {
    /// Begins, and fails unless all that `names` stand for only reads.
    pub(crate) fn begin(
        database: &'a Database,
        access: Access,
        names: Option<Names>,
        deadline: Instant,
        cancel: &CancellationToken,
    ) -> Result<Self, Failure> {
        let left = || deadline.saturating_duration_since(Instant::now());
        let turn = database.pool.wait_for_turn(left()).ok_or(Failure::Busy)?;
        let (session, found) = loop {
            let idle = turn.take_idle();
            let is_new = idle.is_none();
            let mut session = idle.map_or_else(|| database.connect(deadline), Ok)?;
            session.connection.set_deadline(Some(deadline + GRACE));
            session.connection.set_cancel(Some(cancel.clone()));
            session.connection.set_row_bytes(usize::MAX);
            match session.begin(access, left(), names.as_ref()) {
                Ok(found) => break (session, found),
                // The server may have restarted since. Nothing of the call has run yet.
                Err(error) if !is_new && error.is_lost_connection() => {}
                Err(error) => {
                    session.connection.abandon(&database.address);
                    return Err(error.into());
                }
            }
        };
        let is_spent = access == Access::Write;
        let mut transaction = Self { database, session: Some(session), deadline, is_spent, turn };
        if let Some(names) = names {
            transaction.follow(names, found)?;
        }
        Ok(transaction)
    }

    /// Fails unless all that `names` stand for only reads.
    pub(crate) fn check(&mut self, names: Names) -> Result<(), Failure> {
        let found = self.look_up(&names)?;
        self.follow(names, found)
    }

    fn follow(
        &mut self,
        mut names: Names,
        mut found: Vec<Vec<Option<String>>>,
    ) -> Result<(), Failure> {
        let mut check = Check::new(&self.database.settings.trusted_functions);
        while let Some(next) = check.step(&names, found)? {
            found = self.look_up(&next)?;
            names = next;
        }
        self.is_spent |= check.uses_trusted;
        Ok(())
    }

    fn look_up(&mut self, names: &Names) -> Result<Vec<Vec<Option<String>>>, Error> {
        self.session().queue_lookup(names)?;
        self.connection().send()?;
        self.connection().rows()
    }

    /// Runs one of our own queries, each of whose rows is a JSON value.
    pub(crate) fn json<T: DeserializeOwned>(
        &mut self,
        sql: &str,
        parameters: &[&str],
    ) -> Result<Vec<T>, Failure> {
        let rows = self.connection().query(sql, parameters)?;
        let parsed = rows.iter().flatten().flatten().map(|text| serde_json::from_str(text));
        Ok(parsed.collect::<Result<_, _>>().map_err(|error| Error::Io(error.into()))?)
    }

    /// Runs `work`, and then undoes it, so that its locks go and its failure is not the call's.
    pub(crate) fn apart<T>(
        &mut self,
        time: Duration,
        work: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let time = crate::session::milliseconds(time);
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

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        let Some(mut session) = self.session.take() else { return };
        session.connection.set_cancel(None);
        if session.connection.is_ready() && session.connection.in_transaction() {
            session.connection.set_deadline(Some(Instant::now() + ROLLBACK_LIMIT));
            let sent = session.queue_end("ROLLBACK").and_then(|()| session.connection.send());
            self.is_spent |= sent.and_then(|()| session.connection.rows()).is_err();
        }
        session.connection.set_deadline(None);
        if self.is_spent || !session.connection.is_ready() {
            session.connection.abandon(&self.database.address);
        } else {
            self.turn.put_back(session);
        }
    }
}
