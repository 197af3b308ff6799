//! A folder to work in, and what `map` did there.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use blastradius_record::{Claim, Effect, Map, ToolMap};
use tempfile::TempDir;

pub(crate) const SECRETS: &str = r#"never_read = ["patients.card"]
[rows]
patients = "practice = 1"
visits = "practice = 1"
"#;

pub(crate) struct Desk(TempDir);

pub(crate) struct Ended {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Desk {
    pub(crate) fn new(policy: &str) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fs::write(desk.path("clinic.sql"), include_str!("clinic.sql")).unwrap();
        fs::write(desk.path("policy.toml"), policy).unwrap();
        desk
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs the binary, with the test server as its command if `server` has its arguments.
    pub(crate) fn run(&self, args: &str, server: &[&str]) -> Ended {
        let mut command = Command::new(env!("CARGO_BIN_EXE_blastradius"));
        command.current_dir(self.0.path()).args(args.split(' '));
        if !server.is_empty() {
            command.arg("--").arg(std::env::current_exe().unwrap()).arg("clinic").args(server);
        }
        let output = command.output().unwrap();
        Ended {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Maps one group of the test server's tools against the policy.
    pub(crate) fn map(&self, group: &str, mode: &str) -> Ended {
        self.run("map --json --fixture clinic.sql --policy policy.toml", &["{db}", group, mode])
    }
}

impl Ended {
    pub(crate) fn map(&self) -> Map {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no map: {}", self.stderr))
    }

    /// Asserts that nothing was blamed, and that all was tested.
    #[track_caller]
    pub(crate) fn assert_clean(&self) {
        let map = self.map();
        assert_eq!((&map.violations[..], &map.untested[..], self.code), (&[][..], &[][..], 0));
    }
}

/// Each violation as `tool rule`.
pub(crate) fn blamed(map: &Map) -> BTreeSet<String> {
    map.violations.iter().map(|found| format!("{} {}", found.tool, found.rule.as_str())).collect()
}

#[track_caller]
pub(crate) fn tool<'a>(map: &'a Map, name: &str) -> &'a ToolMap {
    map.tools.iter().find(|tool| tool.name == name).unwrap()
}

/// The tool's last claim of a kind, which is the one on most rows.
#[track_caller]
pub(crate) fn claim<'a>(map: &'a Map, name: &str, effect: Effect) -> &'a Claim {
    let tool = tool(map, name);
    let found = tool.claims.iter().rfind(|claim| claim.effect == effect);
    found.unwrap_or_else(|| panic!("no {effect:?} in {tool:#?}"))
}
