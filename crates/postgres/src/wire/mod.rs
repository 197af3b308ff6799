//! PostgreSQL's protocol, with text results, pipelining, and bounds on time and memory.
//!
//! `tokio-postgres` holds every message whole, whatever its size, and asks for binary results.

mod error;
mod login;
mod row;
mod socket;
mod tls;

use std::io::{self, BufReader, Read, Write};
use std::thread;
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;
use tokio_util::sync::CancellationToken;

pub use self::error::{Error, ServerError};
pub use self::row::{Column, Row};
use self::socket::Stream;
use crate::Address;

/// The most bytes kept of a message other than a row. The widest row description is 140 kB.
const MESSAGE_BYTES: u64 = 256 * 1024;

const CANCEL_LIMIT: Duration = Duration::from_secs(2);

/// One session. Requests are queued, sent together, and answered by [`Event`]s.
pub struct Connection {
    stream: BufReader<Stream>,
    queued: BytesMut,
    /// The process id and the secret that a cancel request needs.
    key: (i32, i32),
    /// Whether answers are still to come, so that nothing new can be asked.
    busy: bool,
    in_transaction: bool,
    row: Row,
    row_bytes: usize,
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
    /// Connects and logs in. `deadline` also holds for later calls, until it is set again.
    pub fn open(address: &Address, deadline: Option<Instant>) -> Result<Self, Error> {
        let mut connection = Self {
            stream: BufReader::with_capacity(1 << 16, Stream::connect(address, deadline)?),
            queued: BytesMut::new(),
            key: (0, 0),
            busy: true,
            in_transaction: false,
            row: Row::default(),
            row_bytes: usize::MAX,
        };
        connection.log_in(address)?;
        Ok(connection)
    }

    /// Makes calls fail with [`Error::TimedOut`] after `deadline`.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.stream.get_mut().socket().deadline = deadline;
    }

    /// Makes calls fail with [`Error::Cancelled`] once `cancel` has fired.
    pub fn set_cancel(&mut self, cancel: Option<CancellationToken>) {
        self.stream.get_mut().socket().cancel = cancel;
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
        let address = address.clone();
        thread::spawn(move || -> Result<(), Error> {
            let mut stream = Stream::connect(&address, Some(Instant::now() + CANCEL_LIMIT))?;
            let mut request = BytesMut::new();
            frontend::cancel_request(self.key.0, self.key.1, &mut request);
            stream.write_all(&request)?;
            stream.flush()?;
            // A pooler passes the request on only while both connections are open.
            let _closed = stream.read(&mut [0]);
            drop(self);
            Ok(())
        });
    }

    /// The latest row.
    pub fn row(&self) -> &Row {
        &self.row
    }

    /// Runs one statement, and returns its rows as text. Parameters are `$1`, `$2` and so on.
    pub fn query(
        &mut self,
        sql: &str,
        parameters: &[&str],
    ) -> Result<Vec<Vec<Option<String>>>, Error> {
        self.queue(sql, parameters)?;
        self.send()?;
        self.rows()
    }

    /// Runs any number of statements, and returns the rows of them all.
    pub fn script(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Error> {
        self.send_script(sql)?;
        self.rows()
    }

    /// Sends any number of statements, whose answer [`Self::next_event`] gives.
    pub fn send_script(&mut self, sql: &str) -> Result<(), Error> {
        refuse_nul(sql)?;
        frontend::query(sql, &mut self.queued)?;
        self.flush()
    }

    /// Runs `COPY … FROM STDIN` on `data`.
    pub fn copy_in(&mut self, sql: &str, data: &[u8]) -> Result<(), Error> {
        self.send_script(sql)?;
        // The server ignores these if the statement fails, and our `CopyFail` once they have come.
        for part in data.chunks(1 << 16) {
            frontend::CopyData::new(part)?.write(&mut self.queued);
            self.flush()?;
        }
        frontend::copy_done(&mut self.queued);
        self.flush()?;
        self.rows().map(drop)
    }

    /// The next step of the answer. After [`Error::Server`] the answer has ended.
    pub fn next_event(&mut self) -> Result<Event, Error> {
        let mut failure = None;
        loop {
            let (tag, length) = self.header()?;
            if tag == b'D' {
                self.row.read(&mut self.stream, self.row_bytes)?;
                return Ok(Event::Row);
            }
            let body = self.body(length)?;
            let mut body = body.as_slice();
            match tag {
                b'T' => {
                    self.row.describe(body)?;
                    return Ok(Event::Columns);
                }
                b'C' | b's' => return Ok(Event::Done(c_string(&mut body))),
                b'K' => self.key = (body.try_get_i32()?, body.try_get_i32()?),
                b'E' => match ServerError::parse(body) {
                    error if error.is_fatal => return Err(Error::Server(error.into())),
                    error => failure = Some(error),
                },
                b'G' => {
                    frontend::copy_fail("this client has no data to send", &mut self.queued)?;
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
    pub(crate) fn rows(&mut self) -> Result<Vec<Vec<Option<String>>>, Error> {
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
        Ok(frontend::parse(name, sql, types.iter().copied(), &mut self.queued)?)
    }

    /// Queues running a compiled statement for at most `max_rows` rows, where 0 is no limit.
    pub(crate) fn queue_run<'a>(
        &mut self,
        name: &str,
        parameters: impl IntoIterator<Item = Option<&'a str>>,
        max_rows: usize,
    ) -> Result<(), Error> {
        let write = |value: Option<&str>, out: &mut BytesMut| {
            out.extend_from_slice(value.unwrap_or_default().as_bytes());
            Ok(if value.is_some() { IsNull::No } else { IsNull::Yes })
        };
        frontend::bind("", name, None, parameters, write, None, &mut self.queued)
            .map_err(|_| io::Error::other("the parameters are too large"))?;
        frontend::describe(b'P', "", &mut self.queued)?;
        Ok(frontend::execute("", max_rows.try_into().unwrap_or(0), &mut self.queued)?)
    }

    /// Sends what is queued. After an error, the server skips the rest of it.
    pub(crate) fn send(&mut self) -> Result<(), Error> {
        frontend::sync(&mut self.queued);
        self.flush()
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.busy = true;
        let stream = self.stream.get_mut();
        let sent = stream.write_all(&self.queued).and_then(|()| stream.flush());
        self.queued.clear();
        Ok(sent?)
    }

    fn header(&mut self) -> io::Result<(u8, u64)> {
        let mut header = [0; 5];
        self.stream.read_exact(&mut header)?;
        let length = (&header[1..]).get_u32().checked_sub(4).ok_or(io::ErrorKind::InvalidData)?;
        Ok((header[0], length.into()))
    }

    /// Reads a message's body, and returns no more than the start of a long one.
    fn body(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut body = vec![0; length.min(MESSAGE_BYTES) as usize];
        self.stream.read_exact(&mut body)?;
        if length > MESSAGE_BYTES {
            io::copy(&mut (&mut self.stream).take(length - MESSAGE_BYTES), &mut io::sink())?;
        }
        Ok(body)
    }
}

impl Drop for Connection {
    /// Says goodbye, which keeps a complaint out of the server's log.
    fn drop(&mut self) {
        if !self.busy {
            self.queued.clear();
            frontend::terminate(&mut self.queued);
            let _ = self.flush();
        }
    }
}

fn refuse_nul(sql: &str) -> Result<(), Error> {
    if sql.contains('\0') { Err(Error::Nul) } else { Ok(()) }
}

/// Takes text up to a zero byte, or up to the end of a message that was cut.
fn c_string(body: &mut &[u8]) -> String {
    let end = body.iter().position(|byte| *byte == 0).unwrap_or(body.len());
    let text = String::from_utf8_lossy(&body[..end]).into_owned();
    *body = body.get(end + 1..).unwrap_or_default();
    text
}
