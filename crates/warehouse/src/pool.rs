//! The server's side of its worker processes: starting, reusing and killing them.

use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, io};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::Limits;
use crate::wire::{self, Answer, Job, Request, Text};

/// Starting takes milliseconds, but an overloaded machine is no reason to fail a query.
const START_LIMIT: Duration = Duration::from_secs(10);

/// How long a worker may go unused before a later call lets it go.
const SPARE_LIFE: Duration = Duration::from_secs(30);

const CRASHED: &str = "The process that ran the query ended unexpectedly; the database is \
    untouched. Try again, with a simpler query if this repeats.";

pub(crate) struct Pool {
    limits: Limits,
    turns: Semaphore,
    /// The most recently used comes last: its cache is warm, and the others can expire.
    idle: Mutex<Vec<Worker>>,
}

impl Pool {
    /// Starts the first worker at once, so that it gets ready while the client shakes hands.
    pub(crate) fn start(limits: Limits) -> io::Result<Self> {
        let idle = Mutex::new(vec![Worker::spawn()?]);
        Ok(Self { limits, turns: Semaphore::new(limits.workers), idle })
    }

    /// Has a worker answer `request`. Dropping the future kills that worker.
    pub(crate) async fn call(&self, request: Request) -> Result<Text, String> {
        let (arrived, deadline) = (Instant::now(), self.limits.deadline);
        let _turn = timeout(deadline, self.turns.acquire()).await.map_err(|_| self.too_busy())?;
        // Waiting for a turn counts towards the deadline. Starting a worker does not.
        let time = deadline.saturating_sub(arrived.elapsed());
        let job = wire::json(&Job { request, time }) + "\n";
        let mut worker = timeout(START_LIMIT, self.hand_over(&job))
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .map_err(|error| format!("Cannot start a worker process: {error}. Try again."))?;
        let Ok(answer) = timeout(time, worker.answer()).await else {
            return Err(if time < deadline / 2 { self.too_busy() } else { self.limits.too_slow() });
        };
        let answer = answer.ok_or(CRASHED)?;
        if !answer.last {
            self.put_back(worker);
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
        let mut worker = Worker::spawn()?;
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

struct Worker {
    /// `None` only while it is being dropped.
    process: Option<Child>,
    /// `None` until first used, because the first worker is older than the runtime.
    pipes: Option<(ChildStdin, BufReader<ChildStdout>)>,
    used: Instant,
}

impl Worker {
    fn spawn() -> io::Result<Self> {
        let process = this_program()?
            .args(env::args_os().skip(1))
            .env(wire::WORKER_OF, std::process::id().to_string())
            .env_remove("BLASTRADIUS_TOKEN")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        Ok(Self { process: Some(process), pipes: None, used: Instant::now() })
    }

    async fn send(&mut self, job: &str) -> io::Result<()> {
        let (input, _) = match &mut self.pipes {
            Some(pipes) => pipes,
            None => {
                let pipes = self.process.as_mut().and_then(|p| p.stdin.take().zip(p.stdout.take()));
                let (input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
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

impl Drop for Worker {
    fn drop(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        // Both fail only if the process has already gone.
        let _ = process.kill();
        let mut reap = move || drop(process.wait());
        // Releasing a large query's memory and files takes a while, and other calls must go on.
        match Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(reap)),
            Err(_) => reap(),
        }
    }
}

/// On Linux this stays the running program even after an upgrade has replaced its file.
#[cfg(target_os = "linux")]
fn this_program() -> io::Result<Command> {
    use std::os::unix::process::CommandExt;

    let mut command = Command::new("/proc/self/exe");
    command.arg0(env::args_os().next().unwrap_or_default());
    Ok(command)
}

#[cfg(not(target_os = "linux"))]
fn this_program() -> io::Result<Command> {
    env::current_exe().map(Command::new)
}
