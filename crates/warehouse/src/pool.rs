//! The server's side of its worker processes: starting, reusing and killing them.

use std::collections::HashSet;
use std::io::Write;
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use blastradius_policy::{Caller, unreviewed_notice};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::spawn::{self, Process, Started};
use crate::wire::{self, Answer, Briefing, Filters, Job, Next, Request};
use crate::{Limits, Rows};

/// Starting takes milliseconds, but an overloaded machine is no reason to fail a query.
const START_LIMIT: Duration = Duration::from_secs(10);

/// How long a worker may go unused before a later call lets it go.
const SPARE_LIFE: Duration = Duration::from_secs(30);

/// How long a server that must stop stays up, to log and send the reply that says so.
const LAST_REPLY: Duration = Duration::from_millis(250);

/// A lookup by key is over in this time, of which waking a sleeping processor would take a good part.
const QUICK_QUERY: Duration = Duration::from_micros(200);

const CRASHED: &str = "The process that ran the query ended unexpectedly; the database is \
    untouched. Try again, with a simpler query if this repeats.";

pub(crate) struct Pool {
    limits: Limits,
    /// What each worker is sent first.
    briefing: String,
    turns: Semaphore,
    /// The most recently used comes last: its cache is warm, and the others can expire.
    idle: Mutex<Vec<Worker>>,
    /// The unreviewed names that the user has been told of.
    reported: Mutex<HashSet<String>>,
}

impl Pool {
    /// The first worker is started at once, so that it gets ready while the client shakes hands.
    pub(crate) fn new(limits: Limits, briefing: &Briefing, first: Started) -> Self {
        let briefing = wire::json(briefing) + "\n";
        let idle = Mutex::new(vec![Worker::new(first, &briefing)]);
        let turns = Semaphore::new(limits.workers);
        Self { limits, briefing, turns, idle, reported: Mutex::default() }
    }

    /// Under a policy, call this once before any job. The server stops if a table loses one of these.
    pub(crate) fn hold_to(&mut self, filters: &Filters) {
        let line = wire::json(filters) + "\n";
        for (input, _) in self.idle().iter_mut().filter_map(|worker| worker.unused.as_mut()) {
            // If the worker has already gone, its first job finds that out.
            let _ = input.write_all(line.as_bytes());
        }
        self.briefing += &line;
    }

    /// Tells the user, once for each name, what is hidden because the policy does not name it.
    pub(crate) fn report(&self, mut unreviewed: Vec<String>) {
        let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
        unreviewed.retain(|name| reported.insert(name.clone()));
        if let Some(notice) = unreviewed_notice(&unreviewed) {
            let _ = writeln!(io::stderr(), "note: {notice}");
        }
    }

    /// Has a worker answer `request`. Dropping the future kills that worker.
    pub(crate) async fn call(&self, request: Request, caller: Caller) -> Result<Rows, String> {
        let (arrived, deadline) = (Instant::now(), self.limits.deadline);
        let _turn = timeout(deadline, self.turns.acquire()).await.map_err(|_| self.too_busy())?;
        // Waiting for a turn counts towards the deadline. Starting a worker does not.
        let time = deadline.saturating_sub(arrived.elapsed());
        let job = wire::json(&Job { request, caller, time }) + "\n";
        let mut worker = timeout(START_LIMIT, self.hand_over(&job))
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .map_err(|error| format!("Cannot start a worker process: {error}. Try again."))?;
        let is_alone = self.turns.available_permits() + 1 == self.limits.workers;
        let answer =
            keeping_awake(if is_alone { QUICK_QUERY } else { Duration::ZERO }, worker.answer());
        let Ok(answer) = timeout(time, answer).await else {
            return Err(if time < deadline / 2 { self.too_busy() } else { self.limits.too_slow() });
        };
        let answer = answer.ok_or(CRASHED)?;
        self.report(answer.unreviewed);
        match answer.next {
            Next::WorkerWaits => self.put_back(worker),
            Next::WorkerExits => {}
            Next::ServerStops(reason) => stop_server(reason),
        }
        answer.result
    }

    async fn hand_over(&self, job: &str) -> io::Result<Worker> {
        loop {
            let Some(mut worker) = self.idle().pop() else { break };
            // Something else may have killed it while it was idle.
            if worker.send(job).await.is_ok() {
                return Ok(worker);
            }
        }
        let mut worker = Worker::new(spawn::again()?, &self.briefing);
        worker.send(job).await?;
        Ok(worker)
    }

    fn put_back(&self, mut worker: Worker) {
        let now = Instant::now();
        worker.used = now;
        let mut idle = self.idle();
        idle.retain(|spare| now.duration_since(spare.used) < SPARE_LIFE);
        idle.push(worker);
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Worker>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn too_busy(&self) -> String {
        format!(
            "The call spent its time waiting behind other queries: {} can run at once. Try again \
             when they have ended.",
            self.limits.workers
        )
    }
}

/// Waits for `work`, and for the first `time` does so without letting the thread sleep.
async fn keeping_awake<T>(time: Duration, work: impl Future<Output = T>) -> T {
    let (started, mut work) = (Instant::now(), pin!(work));
    while started.elapsed() < time {
        tokio::select! {
            biased;
            done = &mut work => return done,
            () = tokio::task::yield_now() => {}
        }
    }
    work.await
}

fn stop_server(reason: String) {
    static STOPPING: Once = Once::new();
    STOPPING.call_once(|| {
        // There is nowhere left to report a broken stderr.
        let _ = writeln!(io::stderr(), "error: {reason}");
        thread::spawn(|| {
            thread::sleep(LAST_REPLY);
            process::exit(2)
        });
    });
}

struct Worker {
    _process: Process,
    /// The pipes until they are first used, because the first worker is older than the runtime.
    unused: Option<(process::ChildStdin, process::ChildStdout)>,
    pipes: Option<(ChildStdin, BufReader<ChildStdout>)>,
    used: Instant,
}

impl Worker {
    fn new(mut started: Started, briefing: &str) -> Self {
        // If the worker has already gone, its first job finds that out.
        let _ = started.input.write_all(briefing.as_bytes());
        let Started { process, input, output } = started;
        Self { _process: process, unused: Some((input, output)), pipes: None, used: Instant::now() }
    }

    async fn send(&mut self, job: &str) -> io::Result<()> {
        let (input, _) = match &mut self.pipes {
            Some(pipes) => pipes,
            None => {
                let (input, output) = self.unused.take().ok_or(io::ErrorKind::BrokenPipe)?;
                let mut output = BufReader::with_capacity(1 << 16, ChildStdout::from_std(output)?);
                if output.read_line(&mut String::new()).await? == 0 {
                    return Err(io::Error::other("it exited at once"));
                }
                self.pipes.insert((ChildStdin::from_std(input)?, output))
            }
        };
        input.write_all(job.as_bytes()).await?;
        input.flush().await
    }

    async fn answer(&mut self) -> Option<Answer> {
        let (_, output) = self.pipes.as_mut()?;
        let mut line = String::new();
        output.read_line(&mut line).await.ok()?;
        Answer::from_line(line)
    }
}
