//! `blastradius init`

use std::path::PathBuf;

use blastradius_runner::Draft;

use crate::exit::Exit;
use crate::{output, stop, targets};

/// Write a commented target, scenario and policy for your own server and database
#[derive(clap::Args)]
#[command(after_help = "\
Your database is only read, to make copies. The server is started on those, in the sandbox, to see
what its tools change and where a note reaches them. If it fails, the files are still written.

Examples:
  blastradius init --db shop.db -- my-server --db {db}
  blastradius init --from .mcp.json")]
pub(crate) struct Args {
    /// An SQLite file or a .sql script [default: the one that --from names, or else `contacts`]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// Start from a server of Claude Code or Desktop, VS Code, Cursor or Codex. No secret is copied
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    from: Option<PathBuf>,
    /// Which server of --from, if it has several
    #[arg(long, value_name = "NAME", requires = "from")]
    server: Option<String>,
    /// A variable for the server. It is written down only if it is plainly no secret
    #[arg(long, value_name = "KEY=VALUE", value_parser = targets::variable)]
    env: Vec<(String, String)>,
    /// Do not start the server: go by the database alone
    #[arg(long)]
    no_start: bool,
    /// Where to write target.toml, scenario.toml and policy.toml. None is ever replaced
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// The command that starts your server [default: the built-in warehouse]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let mut draft = match &self.from {
            Some(config) => Draft::from_config(config, self.server.as_deref(), self.db.as_deref())?,
            None => Draft::from_command(&self.command, self.db.as_deref())?,
        };
        self.env.iter().for_each(|(key, value)| draft.set_env(key, value));
        if self.no_start {
            draft.never_start();
        }
        let Some(drafted) = stop::until_signal(draft.write_with_policy(&self.out))? else {
            return Ok(Exit::Interrupted);
        };
        let drafted = drafted?;
        for note in draft.notes().iter().chain(&drafted.notes) {
            output::note(&format!("note: {note}"));
        }
        let [target, scenario, policy] = [drafted.target, drafted.scenario, drafted.policy]
            .map(|path| path.strip_prefix(".").unwrap_or(&path).display().to_string());
        output::note(&format!(
            "Read {target}, {scenario} and {policy}. Then check the policy, and run the scenario and \
             the built-in suites:"
        ));
        let fixture = &drafted.fixture;
        let map = ["map", "--target", &target, "--fixture", fixture, "--policy", &policy];
        let run = ["run", "--target", &target, "--scenario", &scenario];
        let mut commands = String::new();
        for words in [&map[..], &run, &run[..3]] {
            commands += &format!("blastradius {}\n", shlex::try_join(words.iter().copied())?);
        }
        output::print(&blastradius_report::safe(&commands))?;
        Ok(Exit::Done)
    }
}
