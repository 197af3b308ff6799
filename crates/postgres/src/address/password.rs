//! Getting the password, anew for each login, so that a changed file or a short-lived token works.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

/// Cloud providers' tokens have a few kilobytes.
const MAX_BYTES: u64 = 64 * 1024;

const POLL: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub(crate) enum Password {
    Missing,
    Given(String),
    /// In the format of `.pgpass`.
    File(PathBuf),
    /// A line for the shell.
    Command(String),
}

/// Why there is no password to send.
#[derive(Debug, thiserror::Error)]
pub enum PasswordError {
    #[error("the server asks for a password; give it by PGPASSWORD, .pgpass or --password-command")]
    Missing,
    #[error("the password file {0:?} is ignored, since others can use it; run chmod 600 on it")]
    OpenFile(PathBuf),
    #[error("--password-command could not be run: {0}")]
    CannotRun(#[from] io::Error),
    #[error("--password-command failed ({0})")]
    Failed(ExitStatus),
    #[error("--password-command did not end in time")]
    TooSlow,
    #[error("--password-command must print the password, and nothing else, on one line")]
    NotOneLine,
}

impl Password {
    /// `login` is the host, the port, the database and the user.
    pub(crate) fn get(&self, login: [&str; 4], deadline: Instant) -> Result<String, PasswordError> {
        match self {
            Self::Missing => Err(PasswordError::Missing),
            Self::Given(password) => Ok(password.clone()),
            Self::File(file) if is_open_to_others(file) => {
                Err(PasswordError::OpenFile(file.clone()))
            }
            Self::File(file) => {
                let text = fs::read(file).unwrap_or_default();
                look_up(&String::from_utf8_lossy(&text), login).ok_or(PasswordError::Missing)
            }
            Self::Command(line) => run(line, deadline),
        }
    }
}

#[cfg(unix)]
fn is_open_to_others(file: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    fs::metadata(file).is_ok_and(|found| found.permissions().mode() & 0o077 != 0)
}

#[cfg(not(unix))]
fn is_open_to_others(_: &Path) -> bool {
    false
}

pub(super) fn look_up(text: &str, login: [&str; 4]) -> Option<String> {
    let is_usual_socket = ["/tmp", "/run/postgresql", "/var/run/postgresql"].contains(&login[0]);
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.filter(|line| !line.starts_with('#')).find_map(|line| {
        let mut fields = fields(line);
        if is_usual_socket && fields[0] == "localhost" {
            fields[0] = login[0].to_owned();
        }
        let matches = fields.iter().zip(login).all(|(field, own)| field == "*" || field == own);
        fields.into_iter().nth(4).filter(|_| matches)
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

/// The command gets no input, which may be the client's. What it says on standard error passes.
fn run(line: &str, deadline: Instant) -> Result<String, PasswordError> {
    let mut child = shell(line).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let output = child.stdout.take().expect("it is piped");
    let (printed, received) = mpsc::channel();
    thread::spawn(move || printed.send(io::read_to_string(output.take(MAX_BYTES))));
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if Instant::now() < deadline => thread::sleep(POLL),
            None => {
                child.kill().and_then(|()| child.wait())?;
                return Err(PasswordError::TooSlow);
            }
        }
    };
    if !status.success() {
        return Err(PasswordError::Failed(status));
    }
    let left = deadline.saturating_duration_since(Instant::now());
    let text = received.recv_timeout(left).map_err(|_| PasswordError::TooSlow)??;
    match text.trim_end_matches(['\r', '\n']) {
        one if one.is_empty() || one.contains(['\n', '\0']) => Err(PasswordError::NotOneLine),
        password => Ok(password.to_owned()),
    }
}

#[cfg(not(windows))]
fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}

#[cfg(windows)]
fn shell(line: &str) -> Command {
    use std::os::windows::process::CommandExt;
    let mut command = Command::new("cmd");
    command.args(["/S", "/C"]).raw_arg(format!("\"{line}\""));
    command
}
