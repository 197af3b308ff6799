//! A thread that ends the worker when a job must not go on. The main thread may be deep inside
//! SQLite, so this one answers in its place and exits.

use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{io, process};

use super::os;
use crate::Limits;
use crate::Rows;
use crate::limits::MIB;
use crate::wire::{self, Answer, Next};

const TICK: Duration = Duration::from_millis(10);

/// How long a listing or a description may go on once it has something to show.
const PATIENCE: Duration = Duration::from_secs(1);

/// The server kills a worker at the deadline. This much later, the server must be stuck or gone.
const OVERTIME: Duration = Duration::from_millis(250);

struct Job {
    started: Instant,
    deadline: Instant,
    file: Arc<File>,
    writer_waiting_since: Option<Instant>,
    partial: Option<Partial>,
}

struct Partial {
    due: Instant,
    text: Box<dyn Fn() -> Rows + Send>,
}

/// The watchdog holds this lock while it answers, so that a job never gets two answers.
type Current = Arc<Mutex<Option<Job>>>;

pub(super) struct Watchdog {
    current: Current,
    thread: Thread,
}

/// A job is watched until this is dropped.
pub(super) struct Watched<'a>(&'a Watchdog);

impl Watchdog {
    pub(super) fn start(limits: Limits, server: u32) -> io::Result<Self> {
        let current = Current::default();
        let shared = Arc::clone(&current);
        let inherited = os::temp_bytes();
        let thread = thread::Builder::new().spawn(move || {
            loop {
                thread::park();
                loop {
                    thread::sleep(TICK);
                    let mut current = lock(&shared);
                    let Some(job) = current.as_mut() else { break };
                    if os::is_orphan(server) {
                        process::exit(1);
                    }
                    if let Some(result) = job.verdict(&limits, inherited) {
                        let sent = wire::send(&Answer::new(result, Next::WorkerExits).into_line());
                        process::exit(i32::from(sent.is_err()));
                    }
                }
            }
        })?;
        Ok(Self { current, thread: thread.thread().clone() })
    }

    pub(super) fn watch(&self, time: Duration, file: Arc<File>) -> Watched<'_> {
        let started = Instant::now();
        let deadline = started + time;
        *lock(&self.current) =
            Some(Job { started, deadline, file, writer_waiting_since: None, partial: None });
        self.thread.unpark();
        Watched(self)
    }

    /// If the job takes much longer, it is stopped and `text` gives its answer.
    pub(super) fn settle_for(&self, text: impl Fn() -> Rows + Send + 'static) {
        if let Some(job) = lock(&self.current).as_mut() {
            let now = Instant::now();
            let due = now + PATIENCE.min(job.deadline.saturating_duration_since(now) * 3 / 4);
            job.partial = Some(Partial { due, text: Box::new(text) });
        }
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        *lock(&self.0.current) = None;
    }
}

impl Job {
    /// The answer to give now, if the job must stop.
    fn verdict(&mut self, limits: &Limits, inherited: u64) -> Option<Result<Rows, String>> {
        let now = Instant::now();
        if now - self.started < TICK {
            return None;
        }
        self.writer_waiting_since =
            os::writer_is_waiting(&self.file).then(|| self.writer_waiting_since.unwrap_or(now));
        let error = if self.writer_waiting_since.is_some_and(|at| now - at >= limits.writer_wait) {
            "The query was stopped to let another process write to the database. Try again, or \
             make it quicker."
                .to_owned()
        } else if os::temp_bytes().saturating_sub(inherited) > limits.max_temp * MIB {
            format!(
                "The query was stopped because it needed over {} MiB of temporary disk. Sort or \
                 group fewer rows, or narrower ones.",
                limits.max_temp
            )
        } else if now >= self.partial.as_ref().map_or(self.deadline + OVERTIME, |p| p.due) {
            limits.too_slow()
        } else {
            return None;
        };
        Some(self.partial.as_ref().map(|partial| (partial.text)()).ok_or(error))
    }
}

fn lock(current: &Current) -> MutexGuard<'_, Option<Job>> {
    current.lock().unwrap_or_else(PoisonError::into_inner)
}
