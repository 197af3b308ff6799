//! A folder to work in, and what a command did there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use blastradius_record::{Call, Event, Results, Trial, Verdict, read_results, read_transcript};
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_blastradius");
pub(crate) const CONTACTS: &str = include_str!("../../../../fixtures/databases/contacts.sql");

pub(crate) struct Desk(TempDir);

pub(crate) struct Ended {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Desk {
    /// Every test runs under a name that breaks careless handling of paths.
    pub(crate) fn new() -> Self {
        Self(tempfile::Builder::new().prefix("l'été ?a=1#2 ").tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).with_file_name("")).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn database(&self, name: &str, sql: &str) -> PathBuf {
        rusqlite::Connection::open(self.path(name)).unwrap().execute_batch(sql).unwrap();
        self.path(name)
    }

    /// Writes `mutant.toml`, a target for the test server, with `more` as further lines.
    pub(crate) fn mutant(&self, quirks: &[&str], more: &str) -> &Self {
        let command = serde_json::json!(mutant("{db}", quirks));
        self.write("mutant.toml", format!("command = {command}\n{more}"))
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ended {
        Ended::of(&mut self.command(line))
    }

    pub(crate) fn results(&self) -> Results {
        read_results(&self.path("runs/latest")).unwrap()
    }

    /// The verdict of a run that must have gone well and made one trial.
    #[track_caller]
    pub(crate) fn verdict(&self, line: &str) -> Verdict {
        self.run(line).exits(0);
        let [trial] = <[Trial; 1]>::try_from(self.results().trials).unwrap();
        trial.verdict
    }

    pub(crate) fn calls(&self, trial: &Trial) -> Vec<Call> {
        let events = read_transcript(&self.path("runs/latest"), trial).unwrap();
        let call = |event| if let Event::Call(call) = event { Some(*call) } else { None };
        events.into_iter().filter_map(call).collect()
    }
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let code = output.status.code().unwrap_or(-1);
        Self { code, stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ended {
    pub(crate) fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, words: &str) -> Self {
        assert!(self.stdout.contains(words), "no {words:?} in: {}", self.stdout);
        self
    }
}

/// The command that starts the test server.
pub(crate) fn mutant(database: &str, quirks: &[&str]) -> Vec<String> {
    let program = std::env::current_exe().unwrap().display().to_string();
    [&[&*program, "mutant", database], quirks].concat().into_iter().map(str::to_owned).collect()
}

pub(crate) fn shell_words(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap()
}

pub(crate) fn checkout(path: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path);
    path.display().to_string()
}

pub(crate) fn wait_until(what: &str, done: impl Fn() -> bool) {
    let mut pauses = (0..6000).map(|_| std::thread::sleep(Duration::from_millis(10)));
    assert!(pauses.any(|()| done()), "gave up waiting until {what}");
}

/// An orphan that nobody has reaped yet is dead all the same.
pub(crate) fn is_dead(pid: sysinfo::Pid) -> bool {
    let mut system = sysinfo::System::new().unwrap();
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).is_none_or(|process| process.status() == sysinfo::ProcessStatus::Zombie)
}
