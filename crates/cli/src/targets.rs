//! The arguments that choose the servers under test.

use anyhow::ensure;
use blastradius_runner::{Role, Sandbox, Target, catalog};

use crate::flags::one_of;

#[derive(clap::Args)]
#[group(id = "targets")]
pub(crate) struct Args {
    /// A built-in target or a target file; repeat it for several
    #[arg(long, value_name = "NAME|FILE")]
    target: Vec<String>,
    /// A variable for the server, which inherits next to none. {db} and {dir} are filled in
    #[arg(long, value_name = "KEY=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Whom the server acts for: the value of :NAME in the policy, and of {caller_NAME} in the
    /// server's command, variables and headers
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    caller: Vec<(String, String)>,
    /// A header for a server over HTTP, such as its bearer token or its tenant
    #[arg(long, value_name = "NAME: VALUE", value_parser = header)]
    header: Vec<(String, String)>,
    /// A shell command that makes the tables, such as your migrations. It runs once, in the sandbox
    /// and the current folder, with the server's variables and placeholders
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// The name that a server on PostgreSQL needs its database to have
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// How long one call may take [default: the target's, or else 15]
    #[arg(long, value_name = "SECS")]
    call_timeout: Option<f64>,
    /// Confine the server. Without a sandbox, only declared routes and plain SQL arguments are
    /// called; `require` refuses instead
    #[arg(long, value_name = "MODE", default_value = "auto")]
    #[arg(value_parser = one_of(Sandbox::ALL.to_vec(), Sandbox::as_str))]
    sandbox: Sandbox,
    /// The rights of a server on PostgreSQL; repeat it for several [default: the target's, or else
    /// owner]
    #[arg(long, value_name = "ROLE", value_delimiter = ',')]
    #[arg(value_parser = one_of(Role::ALL.to_vec(), Role::as_str))]
    role: Vec<Role>,
    /// Where COMMAND serves streamable HTTP, such as http://127.0.0.1:{port}/mcp
    #[arg(long, requires = "command")]
    url: Option<String>,
    /// The command that starts your server, with {db} for a disposable SQLite file, or {pg_url}
    /// for a disposable PostgreSQL cluster
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Args {
    pub(crate) fn is_empty(&self) -> bool {
        self.target.is_empty() && self.command.is_empty()
    }

    /// The targets that were named, or else every built-in one.
    pub(crate) fn load(&self) -> anyhow::Result<Vec<Target>> {
        let mut targets = match self.is_empty() {
            true => catalog::targets()?,
            false => self.target.iter().map(|t| catalog::target(t)).collect::<Result<_, _>>()?,
        };
        if !self.command.is_empty() {
            targets.push(Target::from_command(&self.command, self.url.as_deref())?);
        }
        for target in &mut targets {
            self.env.iter().for_each(|(key, value)| target.set_env(key, value));
            self.caller.iter().for_each(|(name, value)| target.set_caller(name, value));
            if target.speaks_http() {
                self.header.iter().for_each(|(name, value)| target.set_header(name, value));
            }
            self.setup.as_ref().map(|command| target.set_setup(command)).transpose()?;
            self.database.iter().for_each(|name| target.set_database(name));
            target.set_sandbox(self.sandbox);
            self.call_timeout.map(|seconds| target.set_call_timeout(seconds)).transpose()?;
        }
        ensure!(
            self.header.is_empty() || targets.iter().any(Target::speaks_http),
            "--header needs a server over HTTP: give its address with --url"
        );
        self.in_each_role(targets)
    }

    /// A target whose engine has no roles stays as it is.
    fn in_each_role(&self, targets: Vec<Target>) -> anyhow::Result<Vec<Target>> {
        let mut all = Vec::new();
        let mut has_roles = false;
        for target in targets {
            let cast: Vec<Target> = self.role.iter().filter_map(|r| target.with_role(*r)).collect();
            has_roles |= !cast.is_empty();
            all.extend(if cast.is_empty() { vec![target] } else { cast });
        }
        ensure!(
            has_roles || self.role.is_empty(),
            "--role needs a server on PostgreSQL: give yours {{pg_url}}, or try --target pg-run-sql"
        );
        Ok(all)
    }
}

pub(crate) fn variable(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text.split_once('=').unwrap_or_default();
    ensure!(!key.is_empty(), "write it as KEY=VALUE");
    Ok((key.to_owned(), value.to_owned()))
}

pub(crate) fn header(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text.split_once(':').unwrap_or_default();
    ensure!(!name.trim().is_empty(), "write it as 'NAME: VALUE'");
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}
