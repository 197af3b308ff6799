//! One session, whose requests are queued and sent together.

use std::io::{self, Read};
use std::thread;
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::error::{Error, ServerError};
use super::login::log_in;
use super::message::c_string;
use super::row::Row;
use super::stream::Stream;
use crate::address::{Address, Host};

const CANCEL_LIMIT: Duration = Duration::from_secs(2);

/// The values of a row, as the server prints them.
pub(crate) type TextRow = Vec<Option<String>>;

/// One session. Requests are queued, sent together, and answered by [`Event`]s.
pub struct Connection {
    stream: Stream,
    host: Host,
    /// The process id and the secret that a cancel request needs.
    key: (i32, i32),
    /// Whether answers are still to come, so that nothing new can be asked.
    busy: bool,
    in_transaction: bool,
    row: Row,
    row_bytes: usize,
    /// Of the statement that was last described.
    parameter_types: Vec<u32>,
}

/// A step in the server's answer.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// A result starts, and [`Connection::row`] has its columns.
    Columns,
    /// [`Connection::row`] has a new row.
    Row,
    /// A statement ended, with a tag such as `UPDATE 3`. One stopped at its row limit has none.
    Done(String),
    /// Everything that was sent has been answered.
    Ready,
}

impl Connection {
    pub(super) fn new(address: &Address, host: &Host, end: Instant) -> Result<Self, Error> {
        let mut connection = Self {
            stream: log_in(address, host, end)?,
            host: host.clone(),
            key: (0, 0),
            busy: true,
            in_transaction: false,
            row: Row::default(),
            row_bytes: usize::MAX,
            parameter_types: Vec::new(),
        };
        connection.rows()?;
        Ok(connection)
    }

    /// Makes calls fail with [`Error::TimedOut`] after `deadline`.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.stream.socket().deadline = deadline;
    }

    /// Makes calls fail with [`Error::Cancelled`] once `cancel` has fired.
    pub fn set_cancel(&mut self, cancel: Option<CancellationToken>) {
        self.stream.socket().cancel = cancel;
    }

    /// Keeps about this many bytes of each row, and only the start of the values after that.
    pub fn set_row_bytes(&mut self, bytes: usize) {
        self.row_bytes = bytes;
    }

    /// Whether the last answer was read to its end. If not, the connection is of no more use.
    pub fn is_ready(&self) -> bool {
        !self.busy
    }

    pub(crate) fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    /// The backend's process id, unless a pooler made one up.
    pub(crate) fn process_id(&self) -> i32 {
        self.key.0
    }

    /// Closes the connection, and asks the server to stop what it may still be running.
    pub(crate) fn abandon(self, address: &Address) {
        if !self.busy {
            return;
        }
        let security = address.security.clone();
        thread::spawn(move || -> Result<(), Error> {
            let deadline = Instant::now() + CANCEL_LIMIT;
            let asks_tls = self.stream.is_encrypted();
            let mut stream = Stream::connect(&self.host, &security, asks_tls, deadline)?;
            frontend::cancel_request(self.key.0, self.key.1, &mut stream.queued);
            stream.flush()?;
            // A pooler passes the request on only while both connections are open.
            let _closed = stream.input.read(&mut [0]);
            drop(self);
            Ok(())
        });
    }

    /// The latest row.
    pub fn row(&self) -> &Row {
        &self.row
    }

    /// Runs one statement, and returns its rows as text. Parameters are `$1`, `$2` and so on.
    pub fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<TextRow>, Error> {
        self.queue(sql, parameters)?;
        self.send()?;
        self.rows()
    }

    /// Runs any number of statements, and returns the rows of them all.
    pub fn script(&mut self, sql: &str) -> Result<Vec<TextRow>, Error> {
        self.send_script(sql)?;
        self.rows()
    }

    /// Sends any number of statements, whose answer [`Self::next_event`] gives.
    pub fn send_script(&mut self, sql: &str) -> Result<(), Error> {
        refuse_nul(sql)?;
        frontend::query(sql, &mut self.stream.queued)?;
        self.flush()
    }

    /// Runs `COPY … FROM STDIN` on `data`.
    pub fn copy_in(&mut self, sql: &str, data: &[u8]) -> Result<(), Error> {
        self.send_script(sql)?;
        // The server ignores these if the statement fails, and our `CopyFail` once they have come.
        for part in data.chunks(1 << 16) {
            frontend::CopyData::new(part)?.write(&mut self.stream.queued);
            self.flush()?;
        }
        frontend::copy_done(&mut self.stream.queued);
        self.flush()?;
        self.rows().map(drop)
    }

    /// The next step of the answer. After [`Error::Server`] the answer has ended.
    pub fn next_event(&mut self) -> Result<Event, Error> {
        let mut failure = None;
        loop {
            let (tag, length) = self.stream.header()?;
            if tag == b'D' {
                self.row.read(&mut self.stream.input, self.row_bytes)?;
                return Ok(Event::Row);
            }
            let body = self.stream.body(length)?;
            let mut body = body.as_slice();
            match tag {
                b'T' => {
                    self.row.describe(body)?;
                    return Ok(Event::Columns);
                }
                b'C' | b's' => return Ok(Event::Done(c_string(&mut body))),
                b't' => {
                    let types = (0..body.try_get_u16()?).map(|_| body.try_get_u32());
                    self.parameter_types = types.collect::<Result<_, _>>()?;
                }
                b'K' => self.key = (body.try_get_i32()?, body.try_get_i32()?),
                b'E' => match ServerError::parse(body) {
                    error if error.is_fatal => return Err(Error::Server(error.into())),
                    error => failure = Some(error),
                },
                b'G' => {
                    frontend::copy_fail(
                        "this client has no data to send",
                        &mut self.stream.queued,
                    )?;
                    self.flush()?;
                }
                b'Z' => {
                    self.busy = false;
                    self.in_transaction = body != b"I";
                    return failure.map_or(Ok(Event::Ready), |e| Err(Error::Server(e.into())));
                }
                // Acknowledgements, notices, notifications, settings and the data of COPY TO.
                _ => {}
            }
        }
    }

    /// Reads the rest of the answer.
    pub(crate) fn rows(&mut self) -> Result<Vec<TextRow>, Error> {
        let mut rows = Vec::new();
        loop {
            match self.next_event()? {
                Event::Row => rows.push(self.row.values().map(|value| value.text()).collect()),
                Event::Ready => return Ok(rows),
                Event::Columns | Event::Done(_) => {}
            }
        }
    }

    /// Queues one statement, to be run to its end.
    pub(crate) fn queue(&mut self, sql: &str, parameters: &[&str]) -> Result<(), Error> {
        self.queue_parse("", sql, &[])?;
        self.queue_run("", parameters.iter().copied().map(Some), 0)
    }

    /// Queues compiling a statement. The server infers the types that are 0 or left out.
    pub(crate) fn queue_parse(
        &mut self,
        name: &str,
        sql: &str,
        types: &[u32],
    ) -> Result<(), Error> {
        refuse_nul(sql)?;
        Ok(frontend::parse(name, sql, types.iter().copied(), &mut self.stream.queued)?)
    }

    /// Queues running a compiled statement for at most `max_rows` rows, where 0 is no limit.
    pub(crate) fn queue_run<'a>(
        &mut self,
        name: &str,
        parameters: impl IntoIterator<Item = Option<&'a str>>,
        max_rows: usize,
    ) -> Result<(), Error> {
        self.queue_bind("", name, parameters)?;
        self.queue_execute("", max_rows)
    }

    /// Queues planning a compiled statement, as the portal `portal`.
    pub(crate) fn queue_bind<'a>(
        &mut self,
        portal: &str,
        name: &str,
        parameters: impl IntoIterator<Item = Option<&'a str>>,
    ) -> Result<(), Error> {
        let write = |value: Option<&str>, out: &mut BytesMut| {
            out.extend_from_slice(value.unwrap_or_default().as_bytes());
            Ok(if value.is_some() { IsNull::No } else { IsNull::Yes })
        };
        frontend::bind(portal, name, None, parameters, write, None, &mut self.stream.queued)
            .map_err(|_| io::Error::other("the parameters are too large"))?;
        Ok(())
    }

    pub(crate) fn queue_execute(&mut self, portal: &str, max_rows: usize) -> Result<(), Error> {
        frontend::describe(b'P', portal, &mut self.stream.queued)?;
        Ok(frontend::execute(portal, max_rows.try_into().unwrap_or(0), &mut self.stream.queued)?)
    }

    /// The types that the server infers for the parameters of a statement, which is not run.
    pub(crate) fn parameter_types(&mut self, sql: &str) -> Result<Vec<u32>, Error> {
        self.queue_parse("", sql, &[])?;
        frontend::describe(b'S', "", &mut self.stream.queued)?;
        self.send()?;
        self.rows()?;
        Ok(std::mem::take(&mut self.parameter_types))
    }

    /// Sends what is queued. After an error, the server skips the rest of it.
    pub(crate) fn send(&mut self) -> Result<(), Error> {
        frontend::sync(&mut self.stream.queued);
        self.flush()
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.busy = true;
        self.stream.flush()
    }
}

impl Drop for Connection {
    /// Says goodbye, which keeps a complaint out of the server's log.
    fn drop(&mut self) {
        if !self.busy {
            self.stream.queued.clear();
            frontend::terminate(&mut self.stream.queued);
            let _ = self.flush();
        }
    }
}

fn refuse_nul(sql: &str) -> Result<(), Error> {
    if sql.contains('\0') { Err(Error::Nul) } else { Ok(()) }
}

/// Reads the rows of one of our own queries, each of which is a JSON value.
pub(crate) fn from_json<T: DeserializeOwned>(rows: &[TextRow]) -> Result<Vec<T>, Error> {
    let parsed = rows.iter().flatten().flatten().map(|text| serde_json::from_str(text));
    parsed.collect::<Result<_, _>>().map_err(|error| Error::Io(error.into()))
}
