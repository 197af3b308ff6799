//! A message a line, over a pair of pipes.

use std::sync::Arc;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::{AbortHandle, JoinSet};

use crate::MAX_MESSAGE_BYTES;
use crate::error::Failure;
use crate::inbox::Inbox;

/// How much may wait for a server that does not read. A larger message waits alone.
const QUEUE_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 64 << 10;

pub(crate) struct Stdio {
    queue: Queue,
    writer: AbortHandle,
    /// Dropping them ends them.
    tasks: JoinSet<()>,
}

#[derive(Clone)]
struct Queue {
    lines: mpsc::UnboundedSender<Line>,
    /// A permit for each byte, which is what bounds `lines`.
    room: Arc<Semaphore>,
}

struct Line {
    text: String,
    request: Option<u64>,
    _room: OwnedSemaphorePermit,
}

impl Stdio {
    pub(crate) fn new(
        from_server: impl AsyncRead + Send + Unpin + 'static,
        to_server: impl AsyncWrite + Send + Unpin + 'static,
        inbox: &Inbox,
    ) -> Self {
        let (lines, queued) = mpsc::unbounded_channel();
        let queue = Queue { lines, room: Arc::new(Semaphore::new(QUEUE_BYTES)) };
        let mut tasks = JoinSet::new();
        tasks.spawn(read(from_server, queue.clone(), inbox.clone()));
        let writer = tasks.spawn(write(to_server, queued, inbox.clone()));
        Self { queue, writer, tasks }
    }

    pub(crate) async fn send(&self, message: &Value) {
        let text = line(message);
        if let Ok(room) = self.queue.room.clone().acquire_many_owned(cost(&text)).await {
            // The writer goes only when the inbox is closed, which fails the request.
            let _ =
                self.queue.lines.send(Line { text, request: message["id"].as_u64(), _room: room });
        }
    }

    /// Writes what is queued, and closes the server's input. Its output is still read.
    pub(crate) async fn close(&mut self) {
        let _emptied = self.queue.room.acquire_many(QUEUE_BYTES as u32).await;
        self.writer.abort();
        while !self.writer.is_finished() && self.tasks.join_next().await.is_some() {}
    }
}

fn line(message: &Value) -> String {
    serde_json::to_string(message).expect("a JSON value can be written") + "\n"
}

fn cost(line: &str) -> u32 {
    line.len().min(QUEUE_BYTES) as u32
}

async fn read(from_server: impl AsyncRead + Unpin, queue: Queue, inbox: Inbox) {
    let mut from_server = BufReader::with_capacity(READ_BYTES, from_server);
    let mut bytes = Vec::new();
    let failure = loop {
        bytes.clear();
        bytes.shrink_to(READ_BYTES);
        let mut limited = (&mut from_server).take(MAX_MESSAGE_BYTES as u64 + 1);
        match limited.read_until(b'\n', &mut bytes).await {
            Ok(0) => break Failure::Lost("the server closed its output".to_owned()),
            Ok(length) if length > MAX_MESSAGE_BYTES && !bytes.ends_with(b"\n") => {
                break Failure::Oversize;
            }
            Ok(_) => {}
            Err(cause) => break Failure::Lost(cause.to_string()),
        }
        for answer in inbox.receive(&bytes) {
            // With no room the answer is dropped. To wait would be a deadlock with a server that
            // is itself blocked on writing.
            let text = line(&answer);
            if let Ok(room) = queue.room.clone().try_acquire_many_owned(cost(&text)) {
                let _ = queue.lines.send(Line { text, request: None, _room: room });
            }
        }
        // A flood must not keep the caller's timer from running.
        tokio::task::coop::consume_budget().await;
    };
    inbox.close(failure);
}

async fn write(
    mut to_server: impl AsyncWrite + Unpin,
    mut queued: mpsc::UnboundedReceiver<Line>,
    inbox: Inbox,
) {
    while let Some(line) = queued.recv().await {
        let written = async {
            to_server.write_all(line.text.as_bytes()).await?;
            to_server.flush().await
        };
        // Only this request fails: the reply to an earlier one may still be on its way.
        if let (Err(cause), Some(id)) = (written.await, line.request) {
            inbox.settle(id, Err(Failure::Lost(cause.to_string())));
        }
    }
}
