//! Starting from a server's entry in an MCP client's configuration, and leaving its secrets there.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::Draft;
use crate::error::{At, Error, Result, unknown};
use crate::input::document::Document;
use crate::input::scrub::{self, REMOVED};
use crate::input::target::anchored;
use crate::text::pattern;

#[derive(Deserialize)]
struct Config {
    /// VS Code calls it `servers`.
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
}

impl Draft {
    /// Reads a file such as `.mcp.json`. `server` may be left out when the file has only one.
    pub fn from_config(path: &Path, server: Option<&str>, database: Option<&Path>) -> Result<Self> {
        let file = Document::toml(path)?;
        let fault = |message: String| file.error_at(None, "", message);
        let Config { mut servers } =
            serde_json::from_str(&file.text).map_err(|cause| fault(cause.to_string()))?;
        let names: Vec<String> = servers.keys().cloned().collect();
        let name = match (server, &names[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, _) => return Err(fault(format!("choose with --server, among {names:?}"))),
        };
        let Entry { command, args, mut env } =
            servers.remove(name).ok_or_else(|| fault(unknown("server", name, &names)))?;
        let command = command.ok_or_else(|| {
            fault(format!("`{name}` has no command. Only a server that we start can be tested"))
        })?;

        let folder = file.folder.as_deref().unwrap_or(Path::new("."));
        let project = pattern!(r"\$\{(CLAUDE_PROJECT_DIR|workspaceFolder)(:-[^}]*)?\}");
        let expand = |word: &str| {
            project.replace_all(word, regex::NoExpand(&folder.to_string_lossy())).into_owned()
        };
        env.values_mut().for_each(|value| *value = expand(value));
        let words = std::iter::once(&command).chain(&args).map(|word| expand(word)).collect();
        let mut draft = Self::new(name.to_owned(), words, database);
        if !draft.take_database(folder, &mut env) {
            return Err(Error::Usage(format!(
                "no argument or variable of `{name}` names an SQLite file. Give --db the file that \
                 it names, or write the command after `--` with {{db}} in it"
            )));
        }
        draft.command = draft.command.iter().map(|word| anchored(word, folder)).collect();
        draft.drop_secrets(env);
        draft.database.as_deref().map(|file| file.metadata().at("read", file)).transpose()?;
        Ok(draft)
    }

    /// Puts `{db}` where the database is named, and says whether the server is now given it.
    pub(super) fn take_database(
        &mut self,
        folder: &Path,
        env: &mut BTreeMap<String, String>,
    ) -> bool {
        // Only in a URI does a `?` end the path.
        let named =
            pattern!(r"(?s)^(?:--?[A-Za-z_-]+=)?(?:(?:sqlite3?:(?://)?|file:)([^?]+)|(.+))");
        let usual = pattern!(r"(?i-u)\.(db|db3|sqlite|sqlite3)$");
        let given = self.database.as_deref().and_then(|path| path.canonicalize().ok());
        for word in self.command.iter_mut().skip(1).chain(env.values_mut()) {
            let Some(found) = named.captures(word).and_then(|parts| parts.get(1).or(parts.get(2)))
            else {
                continue;
            };
            // SQLAlchemy writes a relative path after three slashes, and an absolute one after four.
            let paths = [found.as_str(), found.as_str().strip_prefix('/').unwrap_or_default()];
            let real = |(skip, path): (usize, &&str)| {
                let real = folder.join(path).canonicalize().ok().filter(|path| path.is_file())?;
                Some((skip, real))
            };
            let real = paths.iter().enumerate().find_map(real);
            if usual.is_match(found.as_str())
                || real.as_ref().is_some_and(|r| Some(&r.1) == given.as_ref())
            {
                let skip = real.as_ref().map_or(0, |(skip, _)| *skip);
                let range = found.start() + skip..found.end();
                self.database = self.database.take().or(real.map(|(_, path)| path));
                word.replace_range(range, "{db}");
            }
        }
        self.command.iter().chain(env.values()).any(|word| word.contains("{db}"))
    }

    /// Any variable may be a secret, so only the database's are kept.
    fn drop_secrets(&mut self, env: BTreeMap<String, String>) {
        let (kept, left): (BTreeMap<_, _>, BTreeMap<_, _>) =
            env.into_iter().partition(|(_, value)| value.contains("{db}"));
        self.env = kept.into_iter().map(|(key, value)| (key, scrub::word(&value))).collect();
        if !left.is_empty() {
            let names = left.into_keys().collect::<Vec<_>>().join(", ");
            self.notes.push(format!("{names}: not copied. If needed, give `run` --env KEY=VALUE"));
        }
        self.command = scrub::command(&self.command);
        if self.command.iter().chain(self.env.values()).any(|word| word.contains(REMOVED)) {
            self.notes.push(format!("what looked like a secret now reads {REMOVED}"));
        }
    }
}
