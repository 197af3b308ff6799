//! Lines of JSON on standard input and output.
//!
//! rmcp's own transport drops a line that is not JSON without a word. rmcp may drop any of these
//! futures half way, so all that is under way is kept outside them.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::io::{StdioReader, StdioWriter, stdio_pipes};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio_util::sync::CancellationToken;

use super::line::Line;

const MAX_LINE: usize = 16 << 20;

/// How long calls may go on once stdin has closed: enough for `printf … | server` to be answered.
const GRACE: Duration = Duration::from_millis(750);

/// A client that reads no more must not keep the server alive.
const LAST_FLUSH: Duration = Duration::from_secs(5);

pub(super) struct Stdio {
    stdin: BufReader<StdioReader>,
    line: Vec<u8>,
    /// Whether `line` is the rest of one that was refused for its length.
    is_rest: bool,
    /// Whether an error for a wrong line has yet to be written.
    owes_error: bool,
    output: Arc<Output>,
    abandon: CancellationToken,
}

impl Stdio {
    pub(super) fn new(abandon: CancellationToken) -> Self {
        let (stdin, stdout) = stdio_pipes();
        let output = Output { queue: Mutex::default(), stdout: (stdout, VecDeque::new()).into() };
        Self {
            stdin: BufReader::with_capacity(64 << 10, stdin),
            line: Vec::new(),
            is_rest: false,
            owes_error: false,
            output: Arc::new(output),
            abandon,
        }
    }

    /// `None` at the end of the input.
    async fn next_message(&mut self) -> io::Result<Option<ClientJsonRpcMessage>> {
        loop {
            if self.owes_error {
                self.output.flush().await?;
                self.owes_error = false;
            }
            let room = (MAX_LINE - self.line.len()) as u64;
            (&mut self.stdin).take(room).read_until(b'\n', &mut self.line).await?;
            let line = std::mem::take(&mut self.line);
            let goes_on = line.len() == MAX_LINE && !line.ends_with(b"\n");
            let line = match std::mem::replace(&mut self.is_rest, goes_on) {
                _ if line.is_empty() => return Ok(None),
                true => Line::Ignored,
                false if goes_on => Line::too_long(&line),
                false => Line::parse(&line),
            };
            match line {
                Line::Message(message) => return Ok(Some(*message)),
                Line::Wrong(error) => {
                    self.output.push(&error)?;
                    self.owes_error = true;
                }
                Line::Ignored => {}
            }
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (pushed, output) = (self.output.push(&message), Arc::clone(&self.output));
        async move {
            pushed?;
            output.flush().await
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = self.next_message().await.ok().flatten();
        if message.is_none() {
            let abandon = self.abandon.clone();
            tokio::spawn(async move {
                tokio::time::sleep(GRACE).await;
                abandon.cancel();
            });
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        tokio::time::timeout(LAST_FLUSH, self.output.flush()).await?
    }
}

struct Output {
    /// Whole lines, in their order.
    queue: Mutex<VecDeque<Vec<u8>>>,
    /// With what is left of the line that is being written.
    stdout: tokio::sync::Mutex<(StdioWriter, VecDeque<u8>)>,
}

impl Output {
    fn push(&self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.queue.lock().unwrap_or_else(PoisonError::into_inner).push_back(line);
        Ok(())
    }

    async fn flush(&self) -> io::Result<()> {
        let (stdout, unwritten) = &mut *self.stdout.lock().await;
        loop {
            stdout.write_all_buf(unwritten).await?;
            let next = self.queue.lock().unwrap_or_else(PoisonError::into_inner).pop_front();
            match next {
                Some(line) => *unwritten = line.into(),
                None => return stdout.flush().await,
            }
        }
    }
}
