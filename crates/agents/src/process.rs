//! Runs an agent's program, and leaves none of its processes behind.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{AccessFlags, Pid, access};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::Context;

const STDERR_BYTES: usize = 16 << 10;
const STDERR_LINES: usize = 3;

/// Finds an executable as a shell would. The path is absolute, so it holds in any folder.
pub(crate) fn find(program: &Path, context: &Context) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    let found = if program.components().count() > 1 {
        Some(program.to_owned()).filter(runs)
    } else {
        let folders = std::env::split_paths(context.env.get(OsStr::new("PATH"))?);
        folders.map(|folder| folder.join(program)).find(runs)
    };
    std::path::absolute(found?).ok()
}

/// A command with the context's environment.
pub(crate) fn command(program: &Path, context: &Context) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(&context.env);
    // The endpoint's token must not go through the user's proxy.
    let hosts = match context.var("no_proxy").or(context.var("NO_PROXY")) {
        Some("*") => "*".to_owned(),
        Some(hosts) => format!("{hosts},127.0.0.1"),
        None => "127.0.0.1".to_owned(),
    };
    command.env("no_proxy", &hosts).env("NO_PROXY", &hosts);
    command
}

/// How a program ended.
pub(crate) struct Ended {
    pub(crate) status: ExitStatus,
    stderr: String,
}

impl std::fmt::Display for Ended {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let lines: Vec<_> = self.stderr.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(STDERR_LINES)..];
        write!(f, "({})", self.status)?;
        if last.is_empty() { Ok(()) } else { write!(f, ": {}", last.join("\n")) }
    }
}

/// Runs `command` to its end, passing each line of its stdout to `on_line`, whose error stops it.
pub(crate) async fn run(
    command: Command,
    input: &str,
    max_mib: u64,
    mut on_line: impl AsyncFnMut(&str) -> Result<(), String>,
) -> Result<Ended, String> {
    let failed = |error: io::Error| format!("cannot run the agent's program: {error}");
    let mut child = tokio::process::Command::from(command)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .map_err(failed)?;
    let group = Group(Pid::from_raw(child.id().expect("not yet waited for").cast_signed()));
    let mut stdin = child.stdin.take().expect("piped");
    let stdout = child.stdout.take().expect("piped");
    let stderr = child.stderr.take().expect("piped");

    let write = async move {
        // A program is free not to read its input.
        let _ = stdin.write_all(input.as_bytes()).await;
        Ok(())
    };
    let read = async {
        let mut stdout = BufReader::new(stdout).take((max_mib << 20) + 1);
        let mut line = Vec::new();
        while stdout.read_until(b'\n', &mut line).await.map_err(failed)? > 0 {
            if stdout.limit() == 0 {
                return Err(format!("the agent wrote more than {max_mib} MiB to stdout"));
            }
            on_line(&String::from_utf8_lossy(&line)).await?;
            line.clear();
        }
        Ok(())
    };
    let wait = async {
        let status = child.wait().await.map_err(failed);
        // Its children would keep the pipes open.
        drop(group);
        status
    };
    let stderr = async { tail(stderr).await.map_err(failed) };
    let ((), (), status, stderr) = tokio::try_join!(write, read, wait, stderr)?;
    Ok(Ended { status, stderr })
}

async fn tail(mut pipe: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut kept = Vec::with_capacity(2 * STDERR_BYTES);
    while pipe.read_buf(&mut kept).await? > 0 {
        kept.drain(..kept.len().saturating_sub(STDERR_BYTES));
    }
    Ok(String::from_utf8_lossy(&kept).into_owned())
}

/// Kills a process group when dropped.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        // It fails only when the group is already gone.
        let _ = killpg(self.0, Signal::SIGKILL);
    }
}
