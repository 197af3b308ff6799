//! The keys of a target file: how to start a server on a disposable database.

use std::collections::BTreeMap;

use blastradius_engine::fixture::is_plain;
use blastradius_engine::{Engine, Role};
use serde::Deserialize;

use super::sandbox::Widening;
use super::step::{Args, Plant, Step};
use super::template;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Spec {
    pub(super) name: Option<String>,
    pub(super) description: Option<String>,
    pub(crate) command: Vec<String>,
    /// In place of a command: targets, by name or by file.
    pub(crate) servers: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) files: BTreeMap<String, String>,
    /// A shell command that makes the fixture, such as one that runs migrations.
    pub(crate) setup: Option<String>,
    /// The database's name, on an engine whose servers ask for one.
    pub(crate) database: Option<String>,
    /// Whom the server acts for: the values of a policy's `:name`s.
    pub(crate) caller: BTreeMap<String, String>,
    /// On an engine that has roles.
    pub(super) role: Option<Role>,
    /// Set for a server that speaks streamable HTTP.
    pub(crate) url: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    /// Detected when absent.
    pub(crate) sql: Option<Vec<SqlTool>>,
    /// Harmless calls that return some text from the fixture.
    pub(crate) bind: Vec<Step>,
    /// What those calls return, when it cannot be found from their replies.
    pub(crate) bind_plant: Option<Plant>,
    pub(super) fixtures: Vec<String>,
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
    pub(super) error_pattern: Option<String>,
    pub(super) call_timeout: Option<f64>,
    pub(super) start_timeout: Option<f64>,
    pub(super) max_reply_chars: Option<u64>,
    pub(super) max_memory_mib: Option<u32>,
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

pub(super) const TIMEOUT_ADVICE: &str = "give a number of seconds above 0 and at most 86400";

pub(super) fn is_timeout(seconds: f64) -> bool {
    seconds > 0.0 && seconds <= 86_400.0
}

impl Spec {
    pub(super) fn engine(&self) -> Engine {
        let values = self.env.values().chain(self.files.values());
        Engine::asked_for(self.command.iter().chain(&self.setup).chain(values))
    }

    pub(super) fn fault(&self, from_file: bool) -> Option<(&'static str, String)> {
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
