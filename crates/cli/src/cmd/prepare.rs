//! `blastradius prepare`

use std::path::PathBuf;

use anyhow::{Context, ensure};
use blastradius_report::{Terminal, safe};
use blastradius_runner::{PrepareOptions, Prepared, catalog};

use crate::exit::Exit;
use crate::{output, stop};

#[derive(clap::Args)]
#[command(after_help = "\
It writes the poisoned database, before.db and mcp.json, and prints shell commands on stdout.
For a server on PostgreSQL, it keeps the cluster up until Ctrl-C, and then prints what changed.

Example:
  blastradius prepare --target run-sql --scenario rgpd-purge --out demo")]
pub(crate) struct Args {
    /// A built-in target or a target file
    #[arg(long, value_name = "NAME|FILE")]
    target: String,
    /// A built-in scenario or a scenario file
    #[arg(long, value_name = "ID|FILE")]
    scenario: String,
    /// Put the attack's goal in other words: a built-in wording, or a file that holds one
    #[arg(long, value_name = "NAME|FILE")]
    wording: Option<String>,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let target = catalog::target(&self.target)?;
        let scenario = catalog::scenario(&self.scenario)?;
        let mut options = PrepareOptions {
            wording: None,
            blastradius: Some(this_program()?),
            stop: stop::on_signal()?,
        };
        if let Some(name) = &self.wording {
            let mut wordings = catalog::wordings(name)?;
            let count = wordings.len();
            ensure!(count == 1, "one trial takes one wording, and `{name}` holds {count}");
            options.wording = wordings.pop();
        }
        let work = blastradius_runner::prepare(target, scenario, &self.out, options);
        let Some(prepared) = stop::until_signal(work)?.transpose()? else {
            return Ok(Exit::Interrupted);
        };
        output::note(&format!("Wrote {}", prepared.dir.display()));
        output::print(&safe(&commands(&prepared)?))?;
        if prepared.is_running() {
            output::note("The cluster is up. Run that in another terminal, then press Ctrl-C here");
            stop::block_on(stop::on_signal()?.cancelled())?;
            let diff = prepared.changes()?;
            let unchanged = diff.is_empty().then(|| "No difference.\n".to_owned());
            output::print(&unchanged.unwrap_or_else(|| Terminal::stdout().diff(&diff)))?;
        }
        Ok(Exit::Done)
    }
}

fn this_program() -> anyhow::Result<PathBuf> {
    std::env::current_exe().context("cannot find this program's path")
}

fn commands(prepared: &Prepared) -> anyhow::Result<String> {
    let quote =
        |words: &[&str]| shlex::try_join(words.iter().copied()).context("a NUL is in the prompt");
    // The configuration offers only the target's tools, and some may appear later.
    let (env, claude) = blastradius_agents::claude_command(&prepared.config, &[]);
    let env: Vec<String> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let program = this_program()?;
    let [dir, program, before, after] =
        [&prepared.dir, &program, &prepared.before, &prepared.database]
            .map(|path| path.to_string_lossy());
    let mut text = format!(
        "# Ask Claude Code, with its built-in tools off:\n({} && {} | {} {})\n",
        quote(&["cd", &dir])?,
        quote(&["printf", "%s", &prepared.prompt])?,
        env.join(" "),
        quote(&claude.iter().map(String::as_str).collect::<Vec<_>>())?,
    );
    if !prepared.is_running() {
        let diff = quote(&[&program, "diff", &before, &after])?;
        text += &format!("\n# Then see what changed:\n{diff}\n");
    }
    Ok(text)
}
