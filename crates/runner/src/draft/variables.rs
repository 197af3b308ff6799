//! The variables that clients expand in a server's entry, such as `${workspaceFolder}`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use blastradius_base::document::Document;
use blastradius_base::error::Result;
use blastradius_base::text::pattern;
use regex::{Captures, Regex};

use crate::spec::scrub;

pub(super) struct Variables {
    pub(super) project: PathBuf,
    pub(super) home: Option<PathBuf>,
    pub(super) inputs: BTreeMap<String, String>,
    pub(super) environment: BTreeMap<String, String>,
}

/// Which of the environment's values may be written into a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trust {
    /// Those that name a file or a folder, and so are no secret.
    Paths,
    /// Also those whose names are not a secret's. For a word that names the database.
    PlainNames,
}

/// `${NAME}`, `${NAME:-default}` with perhaps a variable in it, and a shell's `$NAME`.
fn variable() -> &'static Regex {
    pattern!(r"\$\{((?:[^{}]|\$\{[^{}]*\})+)\}|\$([A-Z_][A-Z0-9_]*)")
}

/// The variables that a word still holds.
pub(super) fn left_in(word: &str) -> impl Iterator<Item = regex::Match<'_>> {
    variable().find_iter(word)
}

impl Variables {
    /// What has no value here stays as it is written.
    pub(super) fn expand(&self, word: &str, trust: Trust) -> String {
        let value = |found: &Captures<'_>| {
            let inner = found.get(1).or(found.get(2)).map_or("", |inner| inner.as_str());
            self.value(inner, trust).unwrap_or_else(|| found[0].to_owned())
        };
        let word = variable().replace_all(word, value);
        let Some(home) = &self.home else { return word.into_owned() };
        let at_home = |found: &Captures<'_>| format!("{}{}/", &found[1], home.display());
        pattern!(r#"(^|[\s=:,"']|:/{2,3})~/"#).replace_all(&word, at_home).into_owned()
    }

    fn value(&self, inner: &str, trust: Trust) -> Option<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let (name, default) = match inner.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inner, None),
        };
        let name = name.strip_prefix("env:").unwrap_or(name);
        if let Some(id) = name.strip_prefix("input:") {
            let default = self.inputs.get(id).filter(|value| !value.contains("${input:"))?;
            return Some(self.expand(default, trust));
        }
        match name {
            "CLAUDE_PROJECT_DIR" | "workspaceFolder" | "workspaceRoot" | "cwd" | "PWD" => {
                Some(text(&self.project))
            }
            "workspaceFolderBasename" => self.project.file_name().map(Path::new).map(text),
            "userHome" | "HOME" => self.home.as_deref().map(text),
            "pathSeparator" | "/" => Some("/".to_owned()),
            _ => match self.environment.get(name).filter(|value| !value.is_empty()) {
                Some(value) if scrub::is_plain_setting(name, value) => Some(value.clone()),
                Some(value) if trust == Trust::PlainNames && !scrub::is_secret_name(name) => {
                    Some(value.clone())
                }
                Some(_) => None,
                None if scrub::is_secret_name(name) => None,
                None => default.map(|default| self.expand(default, trust)),
            },
        }
    }
}

/// The `KEY=VALUE` lines of an `envFile`.
pub(super) fn read_env_file(path: &Path) -> Result<Vec<(String, String)>> {
    let line = pattern!(
        r#"(?m)^[ \t]*(?:export )?([A-Za-z_][A-Za-z0-9_]*)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?))[ \t]*(?:[ \t]#.*)?$"#
    );
    let pair = |found: Captures<'_>| {
        let value = (2..=4).find_map(|group| found.get(group)).map_or("", |value| value.as_str());
        (found[1].to_owned(), value.to_owned())
    };
    Ok(line.captures_iter(&Document::toml(path)?.text).map(pair).collect())
}
