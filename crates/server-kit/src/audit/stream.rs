//! A log whose reader may stop reading. A thread of its own does the waiting.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(2);
const MAX_QUEUED: usize = 256;

type Job = (Vec<u8>, oneshot::Sender<io::Result<()>>);

pub(super) struct LogStream {
    queue: mpsc::SyncSender<Job>,
    /// How many writes have ended, and how many had when one was last given up on.
    ended: Arc<AtomicU64>,
    stuck_at: AtomicU64,
}

impl LogStream {
    pub(super) fn new(mut file: File) -> io::Result<Self> {
        let (queue, jobs) = mpsc::sync_channel::<Job>(MAX_QUEUED);
        let ended = Arc::<AtomicU64>::default();
        let counter = Arc::clone(&ended);
        thread::Builder::new().spawn(move || {
            for (line, done) in jobs {
                let written = file.write_all(&line);
                counter.fetch_add(1, Ordering::SeqCst);
                // The call may have stopped waiting.
                let _ = done.send(written);
            }
        })?;
        Ok(Self { queue, ended, stuck_at: AtomicU64::new(u64::MAX) })
    }

    /// Fails at once while the log is known to be blocked.
    pub(super) fn check(&self) -> io::Result<()> {
        let stuck = self.stuck_at.load(Ordering::SeqCst) == self.ended.load(Ordering::SeqCst);
        if stuck { Err(blocked()) } else { Ok(()) }
    }

    /// A line that is given up on stays queued, and is written if the reader comes back.
    pub(super) async fn append(&self, mut line: Vec<u8>) -> io::Result<()> {
        line.push(b'\n');
        let (done, written) = oneshot::channel();
        let ended_before = self.ended.load(Ordering::SeqCst);
        self.queue.try_send((line, done)).map_err(|_| blocked())?;
        match timeout(PATIENCE, written).await {
            Ok(Ok(written)) => written,
            _ => {
                self.stuck_at.store(ended_before, Ordering::SeqCst);
                Err(blocked())
            }
        }
    }
}

fn blocked() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "nothing is reading it")
}
