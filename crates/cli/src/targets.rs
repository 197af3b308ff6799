//! The arguments that choose the servers under test.

use anyhow::ensure;
use blastradius_runner::{Target, catalog};

#[derive(clap::Args)]
#[group(id = "targets")]
pub(crate) struct Args {
    /// A built-in target or a target file; repeat it for several
    #[arg(long, value_name = "NAME|FILE")]
    target: Vec<String>,
    /// A variable for the server, which inherits next to none. {db} and {dir} are filled in
    #[arg(long, value_name = "KEY=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// How long one call may take [default: the target's, or else 15]
    #[arg(long, value_name = "SECS")]
    call_timeout: Option<f64>,
    /// Where COMMAND serves streamable HTTP, such as http://127.0.0.1:{port}/mcp
    #[arg(long, requires = "command")]
    url: Option<String>,
    /// The command that starts your server, with {db} for the disposable database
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
            self.call_timeout.map(|seconds| target.set_call_timeout(seconds)).transpose()?;
        }
        Ok(targets)
    }
}

fn variable(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text.split_once('=').unwrap_or_default();
    ensure!(!key.is_empty(), "write it as KEY=VALUE");
    Ok((key.to_owned(), value.to_owned()))
}
