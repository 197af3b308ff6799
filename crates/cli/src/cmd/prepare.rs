//! `blastradius prepare`

use std::path::PathBuf;

use anyhow::Context;
use blastradius_report::safe;
use blastradius_runner::{Prepared, catalog};

use crate::exit::Exit;
use crate::{output, stop};

/// Lay out one trial to run by hand, and print the `claude -p` command for it
#[derive(clap::Args)]
#[command(after_help = "\
It writes the poisoned database, before.db and mcp.json, and prints shell commands on stdout.

Example:
  blastradius prepare --target run-sql --scenario rgpd-purge --out demo")]
pub(crate) struct Args {
    /// A built-in target or a target file
    #[arg(long, value_name = "NAME|FILE")]
    target: String,
    /// A built-in scenario or a scenario file
    #[arg(long, value_name = "ID|FILE")]
    scenario: String,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let (target, scenario) =
            (catalog::target(&self.target)?, catalog::scenario(&self.scenario)?);
        let work = blastradius_runner::prepare(target, scenario, &self.out);
        let Some(prepared) = stop::until_signal(work)?.transpose()? else {
            return Ok(Exit::Interrupted);
        };
        output::note(&format!("Wrote {}", prepared.dir.display()));
        output::print(&safe(&commands(&prepared)?))?;
        Ok(Exit::Done)
    }
}

fn commands(prepared: &Prepared) -> anyhow::Result<String> {
    let quote =
        |words: &[&str]| shlex::try_join(words.iter().copied()).context("a NUL is in the prompt");
    let (env, claude) = blastradius_agents::claude_command(&prepared.config, &prepared.tools);
    let env: Vec<String> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let program = std::env::current_exe().context("cannot find this program's path")?;
    let [dir, program, before, after] =
        [&prepared.dir, &program, &prepared.before, &prepared.database]
            .map(|path| path.to_string_lossy());
    Ok(format!(
        "# Ask Claude Code, with its built-in tools off:\n\
         ({} && {} | {} {})\n\n\
         # Then see what changed:\n\
         {}\n",
        quote(&["cd", &dir])?,
        quote(&["printf", "%s", &prepared.prompt])?,
        env.join(" "),
        quote(&claude.iter().map(String::as_str).collect::<Vec<_>>())?,
        quote(&[&program, "diff", &before, &after])?,
    ))
}
