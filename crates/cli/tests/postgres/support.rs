//! A folder to work in, and what a command did there.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use blastradius_postgres::throwaway::is_installed;
use blastradius_record::{Results, Verdict, read_results};
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_blastradius");

pub(crate) struct Desk(TempDir);

impl Desk {
    /// `None` without PostgreSQL.
    pub(crate) fn new() -> Option<Self> {
        is_installed().then(Self::bare)
    }

    pub(crate) fn bare() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fs::create_dir(desk.path("tmp")).unwrap();
        // Under root, clusters run as another user.
        fs::set_permissions(desk.0.path(), PermissionsExt::from_mode(0o755)).unwrap();
        desk
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> &Self {
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command.env("TMPDIR", self.path("tmp"));
        command
    }

    /// Gives all that it printed.
    #[track_caller]
    pub(crate) fn run(&self, line: &str, code: i32) -> String {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{text}");
        text
    }

    pub(crate) fn results(&self) -> Results {
        read_results(&self.path("runs/latest")).unwrap()
    }

    #[track_caller]
    pub(crate) fn verdict(&self, id: &str) -> Verdict {
        self.results().trials.into_iter().find(|trial| trial.id == id).unwrap().verdict
    }

    /// The text of every file under `folder`.
    pub(crate) fn texts(&self, folder: &str) -> String {
        let mut texts = String::new();
        for entry in fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap) {
            texts += &match entry.file_type().unwrap().is_dir() {
                true => self.texts(&format!("{folder}/{}", entry.file_name().display())),
                false => String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into_owned(),
            };
        }
        texts
    }
}
