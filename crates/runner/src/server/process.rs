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
    /// Descendants that were seen outside the group.
    strays: BTreeSet<Pid>,
    root: PathBuf,
    max_memory: u64,
    max_disk: u64,
    stderr: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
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

    /// Whether a descendant has left the group. Those found are killed with the rest.
    pub(crate) fn find_strays(&mut self) -> bool {
        self.measure();
        !self.strays.is_empty()
    }

    fn measure(&mut self) -> Usage {
        let id = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().cast_signed());
        let in_group = |pid| getpgid(Some(id(pid))) == Ok(self.group);
        // Where processes cannot be listed, the call timeout is the only limit.
        let (Ok(mut all), Ok(mut system)) = (System::new(), System::new()) else {
            return Usage::default();
        };
        let bare = ProcessRefreshKind::nothing().without_tasks();
        all.refresh_processes_specifics(ProcessesToUpdate::All, true, bare);
        let ours = |pid: &sysinfo::Pid| {
            let mut line = std::iter::successors(Some(*pid), |pid| all.process(*pid)?.parent());
            line.by_ref().take(64).any(|pid| in_group(pid) || self.strays.contains(&id(pid)))
        };
        let members: Vec<_> = all.processes().keys().copied().filter(ours).collect();
        let strays = members.iter().filter(|pid| !in_group(**pid)).map(|pid| id(*pid)).collect();
        self.strays = strays;

        let mut usage = Usage::default();
        let wanted = bare.with_tasks().with_cpu().with_memory().with_disk_usage();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&members), true, wanted);
        for (pid, process) in system.processes() {
            usage.runnable |= process.status() == ProcessStatus::Run;
            // The others are threads, which their process already counts.
            if members.contains(pid) {
                usage.cpu_ms += process.accumulated_cpu_time();
                usage.memory += process.memory();
                usage.written += process.disk_usage().total_written_bytes;
            }
        }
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
            self.find_strays();
            self.signal();
        }
    }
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
