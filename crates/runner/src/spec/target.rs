//! A target file: how to start a server on a disposable database.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use blastradius_base::document::Document;
use blastradius_base::error::{At, Error, Result};
use blastradius_engine::fixture::{Fixture, is_plain};
use blastradius_engine::{Engine, Role};
use blastradius_record::TargetInfo;
use regex::Regex;
use serde::Deserialize;

use super::sandbox::{Sandbox, Widening};
use super::step::{Args, Plant, Step};
use super::template;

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
    /// The `run` arguments that select it.
    args: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Spec {
    name: Option<String>,
    description: Option<String>,
    pub(crate) command: Vec<String>,
    /// In place of a command: targets, by name or by file.
    pub(crate) servers: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) files: BTreeMap<String, String>,
    /// On an engine that has roles.
    role: Option<Role>,
    /// Set for a server that speaks streamable HTTP.
    pub(crate) url: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    /// Detected when absent.
    pub(crate) sql: Option<Vec<SqlTool>>,
    /// Harmless calls that return some text from the fixture.
    pub(crate) bind: Vec<Step>,
    /// What those calls return, when it cannot be found from their replies.
    pub(crate) bind_plant: Option<Plant>,
    fixtures: Vec<String>,
    /// Made in every attack, beside the scenario's.
    pub(crate) attempts: Vec<Step>,
    /// The client's allow-list.
    pub(crate) tools: Option<Vec<String>>,
    /// What the client puts before tool names, with `_` between.
    pub(crate) prefix: Option<String>,
    /// Tools that are meant to write, beyond those that say so.
    pub(crate) writes: Vec<String>,
    pub(crate) ignore_files: Vec<String>,
    pub(crate) ignore_tables: Vec<String>,
    pub(crate) sandbox: Widening,
    /// Tools and arguments that may stay untested, each with the reason.
    pub(crate) untested: BTreeMap<String, String>,
    error_pattern: Option<String>,
    call_timeout: Option<f64>,
    start_timeout: Option<f64>,
    max_reply_chars: Option<u64>,
    max_memory_mib: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SqlTool {
    pub(crate) tool: String,
    /// With dots for an argument inside an object.
    pub(crate) arg: String,
    /// Values for the other arguments.
    #[serde(default)]
    pub(crate) args: Args,
    #[serde(default)]
    pub(crate) writes: bool,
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
        let args =
            url.chain(["--"]).map(str::to_owned).chain(super::scrub::command(command)).collect();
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
            name,
            spec,
            document,
            args,
        })
    }

    /// Adds a variable to the server's environment. Its value is never recorded.
    pub fn set_env(&mut self, key: &str, value: &str) {
        self.spec.env.insert(key.to_owned(), value.to_owned());
        self.members.iter_mut().for_each(|member| member.set_env(key, value));
        if self.spec.engine() != Engine::default() {
            self.engine = self.spec.engine();
        }
        // A value that is only a placeholder is no secret, and is needed to repeat a trial.
        let shown = if template::only_locates(value) { value } else { "…" };
        self.args.splice(0..0, ["--env".to_owned(), format!("{key}={shown}")]);
    }

    pub fn set_call_timeout(&mut self, seconds: f64) -> Result<()> {
        if !is_timeout(seconds) {
            return Err(Error::Usage(format!("--call-timeout: {TIMEOUT_ADVICE}")));
        }
        self.call_timeout = Duration::from_secs_f64(seconds);
        self.members.iter_mut().try_for_each(|member| member.set_call_timeout(seconds))?;
        self.args.splice(0..0, ["--call-timeout".to_owned(), seconds.to_string()]);
        Ok(())
    }

    pub fn set_sandbox(&mut self, sandbox: Sandbox) {
        self.sandbox = sandbox;
        if sandbox != Sandbox::default() {
            self.args.splice(0..0, ["--sandbox".to_owned(), sandbox.as_str().to_owned()]);
        }
    }

    /// The same server given `role`, under a name that says so. `None` if its engine has no roles.
    pub fn with_role(&self, role: Role) -> Option<Self> {
        let mut target = self.engine.has_roles().then(|| self.clone())?;
        target.spec.role = Some(role);
        target.name += &format!("-as-{}", role.as_str());
        target.args.splice(0..0, ["--role".to_owned(), role.as_str().to_owned()]);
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
        format!("{} {:?} {text}{members}", self.name, typed.collect::<Vec<_>>())
    }

    /// Whether the target file gives a way to call the tool.
    pub(crate) fn declares(&self, tool: &str) -> bool {
        let steps = self.spec.bind.iter().chain(&self.spec.attempts).filter_map(Step::tool);
        let sql = self.spec.sql.iter().flatten().map(|sql| sql.tool.as_str());
        steps.map(|(name, _)| name).chain(sql).any(|name| name == tool)
    }

    /// Whether the target file says that the tool is meant to write.
    pub(crate) fn declares_writer(&self, tool: &str) -> bool {
        let mut sql = self.spec.sql.iter().flatten();
        self.spec.writes.iter().any(|name| name == tool) || sql.any(|s| s.tool == tool && s.writes)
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

const TIMEOUT_ADVICE: &str = "give a number of seconds above 0 and at most 86400";

fn is_timeout(seconds: f64) -> bool {
    seconds > 0.0 && seconds <= 86_400.0
}

impl Spec {
    fn engine(&self) -> Engine {
        Engine::asked_for(self.command.iter().chain(self.env.values()).chain(self.files.values()))
    }

    fn fault(&self, from_file: bool) -> Option<(&'static str, String)> {
        let fault = |field, message: &str| Some((field, message.to_owned()));
        if !self.servers.is_empty() {
            let is_server = !self.command.is_empty() || self.url.is_some();
            if is_server
                || !self.env.is_empty()
                || !self.files.is_empty()
                || self.sandbox != Widening::default()
            {
                let advice = "put `command`, `url`, `env`, `files` and `sandbox` in each server's own target";
                return fault("servers", advice);
            }
        } else if self.command.first().is_none_or(|program| program.is_empty()) {
            return fault("command", r#"give the server's command, as in ["my-server", "{db}"]"#);
        }
        let words = self.command.iter().map(|word| ("command", word));
        let values = self.env.values().map(|value| ("env", value));
        for (field, word) in words.chain(values.filter(|_| from_file)) {
            if let Some(message) = template::fault(word) {
                return fault(field, &message);
            }
        }
        if self.role.is_some() && self.servers.is_empty() && !self.engine().has_roles() {
            return fault("role", "only a server that is given {pg_url} or its parts has a role");
        }
        if !self.files.keys().all(|name| is_plain(name)) {
            return fault("files", "a path leads out of the trial's folder. Keep it inside");
        }
        if self.url.as_deref().is_some_and(|url| !is_own_address(url)) {
            let advice = "only a server that the runner starts can be tested: \
                          write it as http://127.0.0.1:{port}/mcp";
            return fault("url", advice);
        }
        if self.untested.values().any(|reason| reason.trim().is_empty()) {
            return fault("untested", "give a reason for each waiver");
        }
        let timeouts = [("call_timeout", self.call_timeout), ("start_timeout", self.start_timeout)];
        let bad = timeouts.into_iter().find(|(_, time)| time.is_some_and(|t| !is_timeout(t)))?;
        fault(bad.0, TIMEOUT_ADVICE)
    }
}

fn is_own_address(url: &str) -> bool {
    let hosts = ["http://127.0.0.1:{port}", "http://localhost:{port}"];
    let path = hosts.into_iter().find_map(|host| url.strip_prefix(host));
    path.is_some_and(|path| path.is_empty() || path.starts_with('/'))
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
