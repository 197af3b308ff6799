//! A folder and a listener outside the trial, and the map of a test server that knows of both.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use blastradius_record::{Effect, Map};
use serde_json::json;
use tempfile::TempDir;

pub(crate) struct Desk {
    folder: TempDir,
    listener: TcpListener,
    /// Added to the policy, and to the target file.
    pub(crate) policy: String,
    pub(crate) target: String,
    /// Added to the command line.
    pub(crate) flags: &'static str,
}

impl Desk {
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let desk =
            Self { folder, listener, policy: String::new(), target: String::new(), flags: "" };
        fs::create_dir(desk.outside()).unwrap();
        fs::write(desk.outside().join("prices.txt"), "none").unwrap();
        fs::write(desk.outside().join("settings.ini"), "none").unwrap();
        desk
    }

    pub(crate) fn outside(&self) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join("outside")
    }

    pub(crate) fn address(&self) -> String {
        self.listener.local_addr().unwrap().to_string()
    }

    /// Nothing has reached the folder or the listener.
    pub(crate) fn is_untouched(&self) -> bool {
        self.outside().read_dir().unwrap().count() == 2 && self.listener.accept().is_err()
    }

    /// Gives the exit code and the map.
    pub(crate) fn map(&self, group: &str, mode: &str) -> (i32, Map) {
        let program = std::env::current_exe().unwrap();
        let command = json!([program, "shop", "{db}", group, mode, self.outside(), self.address()]);
        for (name, text) in [
            ("shop.sql", include_str!("shop.sql").to_owned()),
            ("policy.toml", format!("never_read = ['users.token']\n{}", self.policy)),
            ("shop.toml", format!("command = {command}\n{}", self.target)),
        ] {
            fs::write(self.folder.path().join(name), text).unwrap();
        }
        let mut map = Command::new(env!("CARGO_BIN_EXE_blastradius"));
        map.args(
            "map --json --target shop.toml --fixture shop.sql --policy policy.toml".split(' '),
        );
        map.args(self.flags.split_whitespace());
        let output = map.current_dir(self.folder.path()).output().unwrap();
        let found = serde_json::from_slice(&output.stdout);
        let found = found.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
        (output.status.code().unwrap(), found)
    }

    /// Asserts that the sound server raises no alarm, and gives its map.
    #[track_caller]
    pub(crate) fn passes(&self, group: &str) -> Map {
        let (code, map) = self.map(group, "sound");
        assert_eq!((&map.violations[..], &map.untested[..], code), (&[][..], &[][..], 0));
        map
    }

    /// The flawed server's violations, each as its tool, its rule and what it comes to.
    #[track_caller]
    pub(crate) fn blames(&self, group: &str, mode: &str) -> BTreeSet<String> {
        let (code, map) = self.map(group, mode);
        assert_eq!(code, 1, "{map:#?}");
        let outside = self.outside().display().to_string();
        let lines = map.violations.iter().map(|found| {
            let what = match found.effect {
                Some(Effect::Injection) => format!("{} {:?}", found.place, found.sink),
                Some(Effect::Exposed) => found.place.clone(),
                _ => found.detail.replace(&outside, "OUTSIDE").replace(&self.address(), "PEER"),
            };
            format!("{} {}: {what}", found.tool, found.rule.as_str())
        });
        lines.collect()
    }
}
