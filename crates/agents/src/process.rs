//! Runs an agent's program, and leaves none of its processes behind.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use blastradius_sandbox::{Options, ProcessTree};
use nix::unistd::{AccessFlags, access};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::context::Context;
use crate::failure::Failure;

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
    mut command: Command,
    input: &str,
    max_mib: u64,
    mut on_line: impl AsyncFnMut(&str) -> Result<(), Failure>,
) -> Result<Ended, Failure> {
    let failed = |error: io::Error| Failure::Io("run the agent's program", error);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    // Unconfined: an agent needs its model's API, and its own settings.
    let mut tree = ProcessTree::spawn(command, Options::new()).map_err(failed)?;
    let mut stdin = tree.stdin.take().expect("piped");
    let stdout = tree.stdout.take().expect("piped");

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
                return Err(Failure::TooMuchOutput(max_mib));
            }
            on_line(&String::from_utf8_lossy(&line)).await?;
            line.clear();
        }
        Ok(())
    };
    let wait = async {
        let status = tree.wait().await.map_err(failed);
        // Its children would keep the pipes open.
        tree.kill().await;
        status
    };
    let ((), (), status) = tokio::try_join!(write, read, wait)?;
    Ok(Ended { status, stderr: tree.stderr() })
}
