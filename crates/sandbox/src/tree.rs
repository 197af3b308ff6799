//! A program and all that it starts.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;

use crate::confine::Prepared;
use crate::observe::Observer;
use crate::{Activity, Confinement, Meter, can_observe, keeper};

const KEPT_STDERR_BYTES: usize = 4000;
/// Stderr ends with the tree, unless a process that could not be ended holds it.
const LAST_STDERR: Duration = Duration::from_secs(2);

/// Whom a tree runs as, with no further groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

impl User {
    pub const NOBODY: Self = Self { uid: 65534, gid: 65534 };
}

/// How a tree is started. By default it is unconfined, runs as we do, and is ended by SIGKILL.
#[derive(Clone, Debug, Default)]
pub struct Options {
    confinement: Option<Confinement>,
    observe: bool,
    user: Option<User>,
    ending: Option<Signal>,
}

impl Options {
    pub fn new() -> Self {
        Self::default()
    }

    /// Starting fails where [`Confinement::available`] does.
    pub fn confine(mut self, confinement: impl Into<Option<Confinement>>) -> Self {
        self.confinement = confinement.into();
        self
    }

    /// Keeps its [`ProcessTree::activity`], if it is confined and this system [`can_observe`].
    pub fn observe(mut self) -> Self {
        self.observe = true;
        self
    }

    /// Only root may name another user.
    pub fn user(mut self, user: impl Into<Option<User>>) -> Self {
        self.user = user.into();
        self
    }

    /// Whenever the tree is to be killed, the program first gets this signal and five seconds.
    pub fn end_with(mut self, signal: Signal) -> Self {
        self.ending = Some(signal);
        self
    }
}

/// What it took to end every process of a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    ByItself,
    Terminated,
    /// Whatever it was still to save is lost.
    Killed,
}

/// A program and all that it starts. They end when this is dropped, or this process dies.
///
/// Dropping blocks the thread until they are gone. [`Self::stop`] and [`Self::kill`] do not.
#[derive(Debug)]
pub struct ProcessTree {
    /// There if the command's was piped.
    pub stdin: Option<ChildStdin>,
    /// There if the command's was piped.
    pub stdout: Option<ChildStdout>,
    id: u32,
    /// These two channels close when the tree is gone.
    status: watch::Receiver<Option<ExitStatus>>,
    stderr: watch::Receiver<Vec<u8>>,
    /// Meters hold it weakly, to know when the keeper's id is no longer ours.
    keeper_id: Arc<u32>,
    keeper: Keeper,
    observer: Option<Observer>,
}

#[derive(Debug)]
struct Keeper {
    process: Child,
    line: UnixStream,
}

impl ProcessTree {
    /// [`Self::spawn`] on another thread. Starting waits for two new processes to get a CPU, and on
    /// a busy machine that would hold up every other task.
    pub async fn start(command: Command, options: Options) -> io::Result<Self> {
        tokio::task::spawn_blocking(move || Self::spawn(command, options)).await?
    }

    /// Starts `command`, within a tokio runtime. Its stderr is taken for [`Self::stderr`]. It gets
    /// a session of its own, so the command must not set a process group.
    pub fn spawn(mut command: Command, options: Options) -> io::Result<Self> {
        let mut confinement = options.confinement.as_ref().map(Prepared::new).transpose()?;
        let observed = confinement.as_mut().filter(|_| options.observe && can_observe().is_ok());
        let observer = observed.map(Observer::attach).transpose()?;
        let (line, far_end) = UnixStream::pair()?;
        let ending = options.ending.unwrap_or(Signal::SIGKILL);
        keeper::interpose(&mut command, far_end.as_raw_fd(), options.user, ending, confinement);
        let process = command.stderr(Stdio::piped()).spawn()?;
        drop(far_end);
        let mut keeper = Keeper { process, line };

        // The keeper sent this before it let `spawn` return.
        let mut id = [0; 4];
        (&keeper.line).read_exact(&mut id)?;
        keeper.line.set_nonblocking(true)?;
        let (status_sender, status) = watch::channel(None);
        let line = tokio::net::UnixStream::from_std(keeper.line.try_clone()?)?;
        tokio::spawn(follow(line, status_sender));
        let (stderr_sender, stderr) = watch::channel(Vec::new());
        let pipe = keeper.process.stderr.take().expect("it was piped");
        tokio::spawn(keep_tail(ChildStderr::from_std(pipe)?, stderr_sender));
        Ok(Self {
            stdin: keeper.process.stdin.take().map(ChildStdin::from_std).transpose()?,
            stdout: keeper.process.stdout.take().map(ChildStdout::from_std).transpose()?,
            id: u32::from_ne_bytes(id),
            status,
            stderr,
            keeper_id: Arc::new(keeper.process.id()),
            keeper,
            observer,
        })
    }

    /// The program's process id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// What it has done since this was last asked.
    pub fn activity(&self) -> Activity {
        self.observer.as_ref().map(Observer::take).unwrap_or_default()
    }

    /// Ends its start-up, and gives what it did in that. From now on a connection, a name lookup
    /// or a write that would be refused is taken by a stand-in, which hears what is sent.
    pub fn started(&self) -> Activity {
        self.observer.iter().for_each(Observer::end_start_up);
        self.activity()
    }

    pub fn meter(&self) -> Meter {
        Meter::new(Arc::downgrade(&self.keeper_id))
    }

    /// How the program ended, if it has. What it started may still run.
    pub fn status(&self) -> Option<ExitStatus> {
        *self.status.borrow()
    }

    /// Waits for the program to end. What it started may still run.
    pub async fn wait(&self) -> io::Result<ExitStatus> {
        let _ = self.status.clone().wait_for(Option::is_some).await;
        self.status().ok_or_else(|| io::Error::other("the process that kept the tree was killed"))
    }

    /// The end of what the tree has written to stderr. It is complete once the tree was stopped.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.stderr.borrow()).trim().to_owned()
    }

    /// Gives the tree `patience` to end by itself, then `grace` after SIGTERM, and then kills it.
    /// Both are counted as by [`Meter::timeout`]. Whoever took `stdin` closes it first.
    ///
    /// The tree is gone afterwards, even if measuring failed.
    pub async fn stop(&mut self, patience: Duration, grace: Duration) -> io::Result<Ending> {
        self.stdin = None;
        let ending = self.ask_to_end(patience, grace).await;
        self.kill().await;
        ending
    }

    async fn ask_to_end(&self, patience: Duration, grace: Duration) -> io::Result<Ending> {
        let meter = self.meter();
        if meter.timeout(patience, closed(&self.status)).await?.is_some() {
            return Ok(Ending::ByItself);
        }
        // Failing means that the tree has just gone.
        let _ = (&self.keeper.line).write(&[0]);
        let gone = meter.timeout(grace, closed(&self.status)).await?;
        Ok(if gone.is_some() { Ending::Terminated } else { Ending::Killed })
    }

    /// Ends every process, and waits until they are gone.
    pub async fn kill(&self) {
        let _ = self.keeper.line.shutdown(Shutdown::Write);
        closed(&self.status).await;
        let _ = tokio::time::timeout(LAST_STDERR, closed(&self.stderr)).await;
    }
}

impl Drop for Keeper {
    /// Blocks until the tree is gone, so that its folder can be removed next.
    fn drop(&mut self) {
        let is_exiting = matches!(self.line.read(&mut [0]), Ok(0));
        if !is_exiting {
            let _ = self.line.shutdown(Shutdown::Write);
            let _ = self.process.wait();
            return;
        }
        // On a busy machine its last step can take long, and would hold up every other task.
        static EXITING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
        let mut exiting = EXITING.lock().expect("no holder panics");
        exiting.push(Pid::from_raw(self.process.id().cast_signed()));
        exiting
            .retain(|pid| waitpid(*pid, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive));
    }
}

async fn closed<T>(channel: &watch::Receiver<T>) {
    let _ = channel.clone().wait_for(|_| false).await;
}

/// Passes on the program's status, and ends when the keeper does.
async fn follow(mut line: tokio::net::UnixStream, status: watch::Sender<Option<ExitStatus>>) {
    let mut bytes = [0; 4];
    while line.read_exact(&mut bytes).await.is_ok() {
        status.send_replace(Some(ExitStatus::from_raw(i32::from_ne_bytes(bytes))));
    }
}

async fn keep_tail(mut pipe: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut buffer = vec![0; 8192];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        tail.send_modify(|kept| {
            kept.extend_from_slice(&buffer[..count]);
            kept.drain(..kept.len().saturating_sub(KEPT_STDERR_BYTES));
        });
    }
}
