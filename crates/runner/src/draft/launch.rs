//! How the user's server is started, from a command line or a client's entry, without its secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use blastradius_base::error::{At, Error, Result};
use blastradius_base::text::pattern;
use blastradius_engine::source::Content;
use blastradius_engine::{Engine, written_for};

use super::config::{self, Chosen};
use super::container;
use super::mention::Finder;
use super::next_steps::Withheld;
use super::rebind::{self, Word};
use super::request::Draft;
use super::variables::{self, Trust, Variables};
use crate::spec::scrub::{self, REMOVED};
use crate::spec::target::{Target, anchored};

const UNBOUND: &str =
    "the command has no {db} or {pg_url}. Put one there or in `env`, or the binding check fails";

#[derive(Default)]
pub(super) struct Launch {
    pub(super) name: String,
    pub(super) command: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    /// Variables for starting it now, which are not written down.
    pub(super) unwritten: BTreeMap<String, String>,
    /// What the user must give again each time.
    pub(super) withheld: Vec<Withheld>,
    pub(super) url: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) caller: BTreeMap<String, String>,
    pub(super) setup: Option<String>,
    pub(super) database_name: Option<String>,
    /// The client's allow-list.
    pub(super) tools: Option<Vec<String>>,
    pub(super) database: Option<PathBuf>,
    pub(super) notes: Vec<String>,
    /// How it could still reach the user's own data.
    risk: Option<String>,
    /// A setup command makes the tables, so that no file is needed.
    has_setup: bool,
}

impl Launch {
    pub(super) fn new(draft: &Draft) -> Result<Self> {
        let here = std::env::current_dir().at("read", Path::new("."))?;
        let blank = Self {
            database: draft.fixture.clone(),
            has_setup: draft.setup.is_some(),
            ..Self::default()
        };
        let mut launch = match &draft.config {
            Some(path) => blank.with_entry(path, draft.server.as_deref())?,
            None if draft.command.is_empty() => blank.with_warehouse(draft)?,
            None => blank.with_command(&draft.command, &here)?,
        };
        for (key, value) in &draft.env {
            let value =
                if value == "." { here.display().to_string() } else { anchored(value, &here) };
            let kept = launch.keep("--env", key, "=", &value);
            launch.env.remove(key);
            launch.env.extend(kept);
            launch.unwritten.insert(key.clone(), value);
        }
        launch.headers = draft
            .headers
            .iter()
            .filter_map(|(name, value)| launch.keep("--header", name, ": ", value))
            .collect();
        launch.caller = draft
            .caller
            .iter()
            .filter_map(|(name, value)| launch.keep("--caller", name, "=", value))
            .collect();
        if let Some(command) = &draft.setup {
            let words = shlex::split(command).unwrap_or_default();
            if scrub::command(&words) == words {
                launch.setup = Some(command.clone());
            } else {
                launch.withhold("--setup", String::new(), command);
            }
        }
        (launch.url, launch.database_name) = (draft.url.clone(), draft.database.clone());
        launch.notes.extend((!launch.is_bound()).then(|| UNBOUND.to_owned()));
        Ok(launch)
    }

    fn with_warehouse(self, draft: &Draft) -> Result<Self> {
        let texts = draft.setup.iter().chain(draft.env.iter().map(|(_, value)| value));
        let engine = match &draft.fixture {
            Some(path) => written_for(&Content::at(&path.canonicalize().at("read", path)?)?),
            None => Engine::asked_for(texts),
        };
        let words = ["{blastradius}", "serve", "warehouse", "--db", engine.placeholder()];
        Ok(Self { name: "my-server".to_owned(), command: words.map(str::to_owned).into(), ..self })
    }

    fn with_command(mut self, command: &[String], here: &Path) -> Result<Self> {
        self.name = Target::from_command(command, None)?.name;
        self.command = command.to_vec();
        self.rebind(here).map_err(|why| Error::Usage(format!("the command {why}")))?;
        Ok(self)
    }

    fn with_entry(self, path: &Path, server: Option<&str>) -> Result<Self> {
        let Chosen { name, entry, project, inputs } = config::choose(path, server)?;
        let fault = |why: &str| Error::Invalid {
            place: path.display().to_string(),
            message: format!("`{name}` {why}"),
        };
        let text = |(key, value): (std::ffi::OsString, std::ffi::OsString)| {
            key.into_string().ok().zip(value.into_string().ok())
        };
        let environment = std::env::vars_os().filter_map(text).collect();
        let variables = Variables { project, home: std::env::home_dir(), inputs, environment };
        let in_project = |path: &str| variables.project.join(variables.expand(path, Trust::Paths));
        let folder = entry.cwd.as_deref().map_or(variables.project.clone(), in_project);

        let program = entry.command.as_deref().filter(|program| !program.trim().is_empty());
        let program = program
            .ok_or_else(|| fault("has no command. Only a server that we start can be tested"))?;
        // Cursor takes a whole command line there.
        let is_line = entry.args().next().is_none() && !in_project(program).exists();
        let words = is_line.then(|| shlex::split(program)).flatten();
        let words = words.unwrap_or_else(|| vec![program.to_owned()]);

        let mut launch = self;
        let mut env = BTreeMap::new();
        match entry.env_file.as_deref().map(|file| variables::read_env_file(&in_project(file))) {
            Some(Ok(lines)) => env.extend(lines),
            Some(Err(cause)) => launch.notes.push(format!("envFile is left out: {cause}")),
            None => {}
        }
        env.extend(entry.env());
        let finder = Finder { locate: &|path| Some(folder.join(path)), given: None };
        let expand = |word: &str| match variables.expand(word, Trust::PlainNames) {
            whole if !finder.mentions("", &whole).is_empty() => whole,
            _ => variables.expand(word, Trust::Paths),
        };
        launch.command = words.into_iter().chain(entry.args()).map(|word| expand(&word)).collect();
        launch.env = env.into_iter().map(|(key, value)| (key, expand(&value))).collect();
        launch.rebind(&folder).map_err(|why| fault(&why))?;
        if !launch.is_bound() {
            return Err(Error::Usage(format!(
                "no argument or variable of `{name}` names an SQLite file. Write the command after \
                 `--`, with {{db}} where the server takes its database"
            )));
        }
        launch.drop_secrets(&folder);
        launch.database.as_deref().map(|file| file.metadata().at("read", file)).transpose()?;
        if !entry.disabled_tools.is_empty() {
            let tools = entry.disabled_tools.join(", ");
            launch.notes.push(format!("{tools}: tested unless the target's `tools` leaves it out"));
        }
        let is_on = |tool: &String| !entry.disabled_tools.contains(tool);
        launch.tools =
            entry.enabled_tools.clone().map(|all| all.into_iter().filter(is_on).collect());
        launch.name = name;
        Ok(launch)
    }

    /// A setting as it is written down, unless it may be a secret.
    fn keep(
        &mut self,
        flag: &'static str,
        name: &str,
        sign: &str,
        value: &str,
    ) -> Option<(String, String)> {
        let is_placeholder = pattern!(r"^(Bearer )?\{[a-z_]+\}$").is_match(value);
        let is_uuid =
            pattern!("^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$").is_match(value);
        let is_id =
            is_uuid && pattern!("(?i)(id|tenant|org|user|team|workspace|account)$").is_match(name);
        if is_placeholder || !scrub::is_secret_name(name) && (is_id || scrub::word(value) == value)
        {
            return Some((name.to_owned(), value.to_owned()));
        }
        self.withhold(flag, format!("{name}{sign}"), value);
        None
    }

    fn withhold(&mut self, flag: &'static str, label: String, value: &str) {
        self.notes.push(format!(
            "{flag} {label}… may hold a secret, so it is in no file. Give it each time"
        ));
        self.withheld.push(Withheld { flag, label, value: value.to_owned() });
    }

    /// Why the server must not be started before the user has read the target.
    pub(super) fn risk(&self) -> Option<&str> {
        let unbound = (!self.is_bound()).then_some("it is not given the disposable database");
        self.risk.as_deref().or(unbound)
    }

    fn is_bound(&self) -> bool {
        let mut words = self.command.iter().chain(self.env.values()).chain(self.unwritten.values());
        words.any(|word| rebind::is_bound(word))
    }

    /// Puts `{db}` where the database is named, and makes the other paths absolute.
    fn rebind(&mut self, folder: &Path) -> Result<(), String> {
        let mounts =
            container::is_container(&self.command).then(|| container::mounts(&self.command));
        let labels: Vec<String> = [String::new()].into_iter().chain(self.command.clone()).collect();
        let variables = self.env.iter_mut().map(|(key, value)| (key.clone(), value));
        let words = labels.into_iter().zip(&mut self.command).chain(variables);
        let mut words: Vec<Word<'_>> = words.map(|(label, text)| Word { label, text }).collect();
        let given = self.database.as_deref();
        let rebound = rebind::rebind(&mut words, mounts.as_deref(), folder, given, self.has_setup)?;
        self.database = self.database.take().or(rebound.database);
        self.notes.extend(rebound.notes);

        let is_other = |word: &String| rebound.others.iter().any(|other| word.contains(other));
        if self.command.iter().any(is_other) {
            let others = rebound.others.join(", ");
            self.notes.push(format!("the command still names {others}. Give it a file in {{dir}}"));
            self.risk = Some("it is given another database than the disposable one".to_owned());
        }
        if mounts.is_some() {
            let note = "a container is outside the sandbox. Check that it mounts and reaches \
                        nothing real, and run with --sandbox off";
            self.notes.push(note.to_owned());
            self.risk = Some("it runs in a container".to_owned());
            return Ok(());
        }
        for word in self.command.iter_mut().filter(|word| !is_other(word)) {
            *word = match word.split_once('=').filter(|_| word.starts_with("--")) {
                Some((flag, value)) => format!("{flag}={}", anchored(value, folder)),
                None => anchored(word, folder),
            };
        }
        Ok(())
    }

    /// Any variable may be a secret, so only the database's and plain settings are kept.
    fn drop_secrets(&mut self, folder: &Path) {
        let finder = Finder { locate: &|path| Some(folder.join(path)), given: None };
        let mut left = Vec::new();
        for (key, value) in std::mem::take(&mut self.env) {
            let path = anchored(&value, folder);
            if rebind::is_bound(&value) {
                self.env.insert(key, scrub::word(&value));
            } else if scrub::is_plain_setting(&key, &path) && finder.mentions("", &path).is_empty()
            {
                self.env.insert(key, path);
            } else {
                left.push(key);
            }
        }
        if !left.is_empty() {
            self.notes
                .push(format!("{}: not copied. If needed, give --env KEY=VALUE", left.join(", ")));
        }
        self.command = scrub::command(&self.command);
        let words = || self.command.iter().chain(self.env.values());
        if words().any(|word| word.contains(REMOVED)) {
            self.notes.push(format!("what looked like a secret now reads {REMOVED}"));
        }
        let unexpanded = words().flat_map(|word| variables::left_in(word)).map(|v| v.as_str());
        let unexpanded: Vec<&str> = unexpanded.collect::<BTreeSet<_>>().into_iter().collect();
        if !unexpanded.is_empty() {
            let names = unexpanded.join(", ");
            self.notes.push(format!("{names}: left as written. Put the value in the target"));
        }
    }
}
