//! A server under test: its target file, and what the command line adds to that.

use std::path::{Path, PathBuf};
use std::time::Duration;

use blastradius_base::document::Document;
use blastradius_base::error::{At, Error, Result};
use blastradius_engine::fixture::Fixture;
use blastradius_engine::{Engine, Role};
use blastradius_record::TargetInfo;
use regex::Regex;

use super::sandbox::Sandbox;
use super::scrub;
use super::step::Plant;
use super::target_file::{Spec, TIMEOUT_ADVICE, is_timeout};

/// A server under test.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) name: String,
    pub(crate) spec: Spec,
    pub(crate) engine: Engine,
    pub(crate) fixtures: Vec<Fixture>,
    pub(crate) error_pattern: Option<Regex>,
    pub(crate) call_timeout: Duration,
    pub(crate) sandbox: Sandbox,
    /// The targets that it combines, if it has no command of its own.
    pub(crate) members: Vec<Self>,
    pub(crate) document: Document,
    /// Where `spec.setup` runs.
    pub(crate) setup_folder: Option<PathBuf>,
    /// The `run` arguments that select it.
    args: Vec<String>,
}

impl Target {
    pub(crate) fn parse(document: Document) -> Result<Self> {
        let spec: Spec = document.parse()?;
        let name = spec.name.clone().unwrap_or_else(|| document.stem());
        let selector = if document.folder.is_some() { &document.name } else { &name };
        let args = vec!["--target".to_owned(), selector.clone()];
        Self::new(name, spec, document, args)
    }

    /// A target given as a command line, over HTTP if there is a `url`.
    pub fn from_command(command: &[String], url: Option<&str>) -> Result<Self> {
        let here = std::env::current_dir().at("read", Path::new("."))?;
        let spec = Spec {
            command: command.iter().map(|word| anchored(word, &here)).collect(),
            url: url.map(str::to_owned),
            ..Spec::default()
        };
        let url = url.into_iter().flat_map(|url| ["--url", url]);
        let args = url.chain(["--"]).map(str::to_owned).chain(scrub::command(command)).collect();
        let document =
            Document { name: "command line".into(), folder: Some(here), text: "".into() };
        Self::new(name_of(command), spec, document, args)
    }

    fn new(name: String, spec: Spec, document: Document, args: Vec<String>) -> Result<Self> {
        if name.trim().is_empty() || name.contains('/') {
            return Err(document.error("name", "give a name that is not blank and has no `/`"));
        }
        if let Some((field, message)) = spec.fault(!document.text.is_empty()) {
            return Err(document.error(field, message));
        }
        let fixture = |(i, name): (usize, &String)| {
            Fixture::named(name, &document, &format!("fixtures[{i}]"))
        };
        let pattern = spec.error_pattern.as_deref().map(Regex::new).transpose();
        Ok(Self {
            engine: spec.engine(),
            fixtures: spec.fixtures.iter().enumerate().map(fixture).collect::<Result<_>>()?,
            error_pattern: pattern.map_err(|cause| document.error("error_pattern", cause))?,
            call_timeout: Duration::from_secs_f64(spec.call_timeout.unwrap_or(15.0)),
            sandbox: Sandbox::default(),
            members: Vec::new(),
            setup_folder: document.folder.clone(),
            name,
            spec,
            document,
            args,
        })
    }

    /// Adds a variable to the server's environment. A value that could be a secret is not recorded.
    pub fn set_env(&mut self, key: &str, value: &str) {
        self.spec.env.insert(key.to_owned(), value.to_owned());
        self.members.iter_mut().for_each(|member| member.set_env(key, value));
        self.choose_engine();
        self.record("--env", format!("{key}={}", scrub::value(key, value)));
    }

    /// Adds a header to each request to a server over HTTP.
    pub fn set_header(&mut self, name: &str, value: &str) {
        self.spec.headers.retain(|other, _| !other.eq_ignore_ascii_case(name));
        self.spec.headers.insert(name.to_owned(), value.to_owned());
        self.members.iter_mut().for_each(|member| member.set_header(name, value));
        self.record("--header", format!("{name}: {}", scrub::value(name, value)));
    }

    /// The user's tokens among the headers, which a server may echo and no record may hold.
    pub(crate) fn credentials(&self) -> impl Iterator<Item = &str> {
        // A shorter one could be in a reply by chance.
        const MIN_CHARS: usize = 8;
        let headers = self.servers().iter().flat_map(|server| &server.spec.headers);
        let secret = headers.filter(|(name, _)| scrub::is_secret_name(name));
        let tokens = secret.filter_map(|(_, value)| value.split(' ').next_back());
        tokens.filter(|token| token.len() >= MIN_CHARS && !token.contains('{'))
    }

    pub fn speaks_http(&self) -> bool {
        self.servers().iter().any(|server| server.spec.url.is_some())
    }

    /// Says whom the server acts for: the value of `:name` in a policy, and of `{caller_name}`.
    pub fn set_caller(&mut self, name: &str, value: &str) {
        self.spec.caller.insert(name.to_owned(), value.to_owned());
        self.members.iter_mut().for_each(|member| member.set_caller(name, value));
        let shown = if scrub::is_secret_name(name) { scrub::WITHHELD } else { value };
        self.record("--caller", format!("{name}={shown}"));
    }

    /// A shell command that makes the fixture. It runs in the current folder.
    pub fn set_setup(&mut self, command: &str) -> Result<()> {
        self.spec.setup = Some(command.to_owned());
        self.setup_folder = Some(std::env::current_dir().at("read", Path::new("."))?);
        self.choose_engine();
        self.record("--setup", scrub::shell_command(command));
        Ok(())
    }

    pub fn set_database(&mut self, name: &str) {
        self.spec.database = Some(name.to_owned());
        self.record("--database", name.to_owned());
    }

    fn choose_engine(&mut self) {
        if self.spec.engine() != Engine::default() {
            self.engine = self.spec.engine();
        }
    }

    /// Adds a flag to those that select the target. They all go before its command.
    fn record(&mut self, flag: &str, value: String) {
        self.args.splice(0..0, [flag.to_owned(), value]);
    }

    pub fn set_call_timeout(&mut self, seconds: f64) -> Result<()> {
        if !is_timeout(seconds) {
            return Err(Error::Usage(format!("--call-timeout: {TIMEOUT_ADVICE}")));
        }
        self.call_timeout = Duration::from_secs_f64(seconds);
        self.members.iter_mut().try_for_each(|member| member.set_call_timeout(seconds))?;
        self.record("--call-timeout", seconds.to_string());
        Ok(())
    }

    pub fn set_sandbox(&mut self, sandbox: Sandbox) {
        self.sandbox = sandbox;
        if sandbox != Sandbox::default() {
            self.record("--sandbox", sandbox.as_str().to_owned());
        }
    }

    /// The same server given `role`, under a name that says so. `None` if its engine has no roles.
    pub fn with_role(&self, role: Role) -> Option<Self> {
        let mut target = self.engine.has_roles().then(|| self.clone())?;
        target.spec.role = Some(role);
        target.name += &format!("-as-{}", role.as_str());
        target.record("--role", role.as_str().to_owned());
        Some(target)
    }

    pub(crate) fn role(&self) -> Role {
        let of_member = || self.members.iter().find_map(|member| member.spec.role);
        self.spec.role.or_else(of_member).unwrap_or_default()
    }

    /// For the records, on an engine that has roles.
    pub(crate) fn role_name(&self) -> Option<String> {
        self.engine.has_roles().then(|| self.role().as_str().to_owned())
    }

    pub fn info(&self) -> TargetInfo {
        TargetInfo {
            name: self.name.clone(),
            description: self.spec.description.clone(),
            args: self.args.clone(),
            ..TargetInfo::default()
        }
    }

    /// The targets that have a command: its members, or else itself.
    pub(crate) fn servers(&self) -> &[Self] {
        if self.members.is_empty() { std::slice::from_ref(self) } else { &self.members }
    }

    /// Whether any of its servers may reach beyond its trial.
    pub(crate) fn is_widened(&self) -> bool {
        let mut widenings = self.servers().iter().map(|server| &server.spec.sandbox);
        widenings.any(|own| own.network || !own.write.is_empty() || !own.connect.is_empty())
    }

    /// What a client puts before the names of its tools.
    pub(crate) fn prefix(&self) -> String {
        self.spec.prefix.as_ref().map(|prefix| format!("{prefix}_")).unwrap_or_default()
    }

    /// Two files with the same text may still start different servers beside them.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let key = |target: &Self| {
            let folder = target.document.folder.as_ref().and_then(|path| path.canonicalize().ok());
            (target.definition(), folder, target.spec.command.clone(), target.spec.env.clone())
        };
        key(self) == key(other) && self.spec.url == other.spec.url
    }

    /// What defines the target, wherever its file lies.
    pub(crate) fn definition(&self) -> String {
        let typed = self.args.iter().skip_while(|word| *word != "--");
        let members: String = self.members.iter().map(Self::definition).collect();
        // Built-in targets count as 0.1.0 wrote them, so that its runs can still be resumed.
        let mut text = self.document.text.to_string();
        if self.document.folder.is_none() {
            text = text.replace("sandbox.trusted = true\n", "");
            text = text.replace("call_timeout = 1\n", "call_timeout = 2.5\n");
        }
        let Spec { setup, database, caller, .. } = &self.spec;
        if setup.is_some() || database.is_some() || !caller.is_empty() {
            text += &format!("{setup:?} {database:?} {caller:?}");
        }
        format!("{} {:?} {text}{members}", self.name, typed.collect::<Vec<_>>())
    }

    /// What the target's own `bind` route returns, if its file says so.
    pub(crate) fn bind_plant(&self) -> Option<&Plant> {
        self.spec.bind_plant.as_ref().filter(|_| !self.spec.bind.is_empty())
    }

    pub(crate) fn start_timeout(&self) -> Duration {
        let usual = self.call_timeout.max(Duration::from_secs(10));
        self.spec.start_timeout.map_or(usual, Duration::from_secs_f64)
    }

    pub(crate) fn max_reply_chars(&self) -> u64 {
        self.spec.max_reply_chars.unwrap_or(50_000)
    }

    pub(crate) fn max_memory_mib(&self) -> u64 {
        self.spec.max_memory_mib.unwrap_or(1024).into()
    }
}

/// A server starts in the trial's folder, where the user's relative paths mean nothing.
pub(crate) fn anchored(word: &str, folder: &Path) -> String {
    match folder.join(word) {
        path if word.contains(['/', '.']) && path.exists() => path.display().to_string(),
        _ => word.to_owned(),
    }
}

/// The first word that is not a launcher or one of its flags.
fn name_of(command: &[String]) -> String {
    const LAUNCHERS: [&str; 12] = [
        "bash",
        "blastradius",
        "bun",
        "deno",
        "env",
        "node",
        "npx",
        "run",
        "serve",
        "sh",
        "uv",
        "uvx",
    ];
    let stem = |word: &String| Some(Path::new(word).file_stem()?.to_str()?.to_owned());
    let launches = |name: &String| LAUNCHERS.contains(&&**name) || name.starts_with("python");
    let plain = command.iter().filter(|word| !word.starts_with('-'));
    let name = plain.filter_map(stem).find(|name| !launches(name));
    name.filter(|name| !name.contains(['{', '=', ' '])).unwrap_or_else(|| "server".to_owned())
}
