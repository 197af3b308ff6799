//! A server's processes: started in a group of their own, measured, and always killed.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::launch::Launch;
use crate::stage::Folder;

const KEPT_STDERR_BYTES: usize = 4000;
/// How long a server is given to end by itself.
const GRACE: Duration = Duration::from_millis(500);
const CPU_WINDOW: Duration = Duration::from_millis(500);
/// More than the one clock tick that an idle runtime's timers can be charged.
const CPU_RISE_MS: u64 = 20;

pub(crate) struct Process {
    pub(super) child: Child,
    group: Pid,
    members: Vec<sysinfo::Pid>,
    /// Descendants that were seen outside the group.
    strays: BTreeSet<Pid>,
    root: PathBuf,
    max_memory: u64,
    max_disk: u64,
    stderr: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

/// How a server's processes stand. Finding out is slow, so trials do it only where it matters.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Family {
    Alone,
    Together,
    /// Some have left the process group.
    #[default]
    Scattered,
}

#[derive(Default)]
struct Usage {
    cpu_ms: u64,
    memory: u64,
    written: u64,
    runnable: bool,
}

impl Process {
    pub(super) fn spawn(launch: &Launch, folder: &Folder, max_memory_mib: u64) -> io::Result<Self> {
        let mut child = Command::new(&launch.program)
            .args(&launch.args)
            .env_clear()
            .env("TMPDIR", &folder.tmp)
            .envs(&launch.env)
            .current_dir(&folder.dir)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(if launch.http.is_some() { Stdio::null() } else { Stdio::piped() })
            .stderr(Stdio::piped())
            .spawn()?;
        let stderr = Arc::default();
        let reader = child.stderr.take().map(|pipe| tokio::spawn(tail(pipe, Arc::clone(&stderr))));
        let id = child.id().expect("it has not been waited for");
        Ok(Self {
            child,
            group: Pid::from_raw(id.cast_signed()),
            members: vec![sysinfo::Pid::from_u32(id)],
            strays: BTreeSet::new(),
            root: folder.root.path().to_owned(),
            max_memory: max_memory_mib << 20,
            // Room for copies of the database: a journal, a VACUUM, our own snapshots.
            max_disk: (512 << 20) + 8 * folder.database.metadata().map_or(0, |file| file.len()),
            stderr,
            reader,
        })
    }

    /// Ends only if the server uses too much memory or disk, and says which.
    pub(crate) async fn overrun(&mut self) -> String {
        loop {
            sleep(Duration::from_millis(100)).await;
            self.find_family();
            let usage = self.measure();
            if usage.memory > self.max_memory {
                return format!("the server used over {} MiB of memory", self.max_memory >> 20);
            }
            // SQLite unlinks its temporary files at once, so they show only as bytes written.
            let files = walkdir::WalkDir::new(&self.root).into_iter().flatten().take(10_000);
            let stored: u64 = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
            if usage.written.max(stored) > self.max_disk {
                return format!("the server wrote over {} MiB to disk", self.max_disk >> 20);
            }
        }
    }

    /// Whether CPU time is still rising over two windows. Unless `suspect`, a moment at which no
    /// thread wants to run settles it sooner. Neither depends on the machine's load.
    pub(crate) async fn burns_cpu(&mut self, suspect: bool) -> bool {
        let mut start = self.measure();
        for _ in 0..2 {
            let window = tokio::time::Instant::now() + CPU_WINDOW;
            let mut now = Usage { ..start };
            while tokio::time::Instant::now() < window {
                if !suspect && !now.runnable {
                    return false;
                }
                sleep(Duration::from_millis(if suspect { 100 } else { 2 })).await;
                now = self.measure();
                if now.memory > self.max_memory {
                    return true;
                }
            }
            if now.cpu_ms < start.cpu_ms + CPU_RISE_MS {
                return false;
            }
            start = now;
        }
        true
    }

    /// Looks through all the machine's processes for the server's. Those that have left its group
    /// are killed with the rest.
    pub(crate) fn find_family(&mut self) -> Family {
        let id = |pid: &sysinfo::Pid| Pid::from_raw(pid.as_u32().cast_signed());
        let in_group = |pid: &sysinfo::Pid| getpgid(Some(id(pid))) == Ok(self.group);
        let all = processes(ProcessesToUpdate::All, ProcessRefreshKind::nothing().without_tasks());
        let ours = |pid: &sysinfo::Pid| {
            let parent = |pid: &sysinfo::Pid| all.as_ref()?.process(*pid)?.parent();
            let mut line = std::iter::successors(Some(*pid), parent).take(64);
            line.any(|pid| in_group(&pid) || self.strays.contains(&id(&pid)))
        };
        let pids = all.iter().flat_map(|all| all.processes().keys().copied());
        self.members = pids.filter(ours).collect();
        self.strays = self.members.iter().filter(|pid| !in_group(pid)).map(id).collect();
        match (self.strays.len(), self.members.len()) {
            (0, ..=1) => Family::Alone,
            (0, _) => Family::Together,
            _ => Family::Scattered,
        }
    }

    /// The usage of the processes that were last found.
    fn measure(&self) -> Usage {
        let bare = ProcessRefreshKind::nothing();
        let wanted = bare.with_tasks().with_cpu().with_memory().with_disk_usage();
        let members = processes(ProcessesToUpdate::Some(&self.members), wanted);
        let (mut usage, mut threads) = (Usage::default(), Vec::new());
        for process in members.iter().flat_map(|members| members.processes().values()) {
            usage.runnable |= process.status() == ProcessStatus::Run;
            usage.cpu_ms += process.accumulated_cpu_time();
            usage.memory += process.memory();
            usage.written += process.disk_usage().total_written_bytes;
            threads.extend(process.tasks().into_iter().flatten());
        }
        // On Linux, a process's status is only that of its first thread.
        let threads = processes(ProcessesToUpdate::Some(&threads), bare.without_tasks());
        let mut threads = threads.iter().flat_map(|threads| threads.processes().values());
        usage.runnable |= threads.any(|thread| thread.status() == ProcessStatus::Run);
        usage
    }

    /// Asks an HTTP server to end. A stdio server is asked by closing its stdin.
    pub(super) fn terminate(&self) {
        let _ = killpg(self.group, Signal::SIGTERM);
    }

    /// Waits a moment for the server to end, and says how it did.
    pub(super) async fn ended(&mut self) -> Option<std::process::ExitStatus> {
        timeout(GRACE, self.child.wait()).await.ok()?.ok()
    }

    /// Kills whatever is left, and gives the end of its stderr.
    pub(super) async fn kill(&mut self) -> String {
        // Once only: the group's number may be given to another process afterwards.
        if let Some(reader) = self.reader.take() {
            self.signal();
            let _ = self.child.wait().await;
            let _ = timeout(GRACE, reader).await;
        }
        String::from_utf8_lossy(&self.stderr.lock().expect("no holder panics")).trim().to_owned()
    }

    /// Failing means that they are gone already.
    fn signal(&mut self) {
        let _ = killpg(self.group, Signal::SIGKILL);
        for stray in std::mem::take(&mut self.strays) {
            let _ = kill(stray, Signal::SIGKILL);
        }
    }
}

impl Drop for Process {
    /// For Ctrl-C, which drops a trial wherever it is.
    fn drop(&mut self) {
        if self.reader.is_some() {
            self.find_family();
            self.signal();
        }
    }
}

/// Where processes cannot be listed, the call timeout is the only limit.
fn processes(which: ProcessesToUpdate<'_>, what: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, what);
    Some(system)
}

async fn tail(mut pipe: impl AsyncRead + Unpin, kept: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; 8192];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        let mut kept = kept.lock().expect("no holder panics");
        kept.extend_from_slice(&buffer[..count]);
        let excess = kept.len().saturating_sub(KEPT_STDERR_BYTES);
        kept.drain(..excess);
    }
}
