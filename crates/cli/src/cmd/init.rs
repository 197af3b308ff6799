//! `blastradius init`

use std::path::PathBuf;

use blastradius_runner::Draft;

use crate::exit::Exit;
use crate::output;

/// Write a commented target and scenario for your own server and database
#[derive(clap::Args)]
#[command(after_help = "\
Your database is only read, to find a column where a note can be planted in copies of it.

Examples:
  blastradius init --db shop.db -- my-server --db {db}
  blastradius init --from .mcp.json")]
pub(crate) struct Args {
    /// An SQLite file or a .sql script [default: the one that --from names, or else `contacts`]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// Start from a server in an MCP client's configuration. No secret is copied
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    from: Option<PathBuf>,
    /// Which server of --from, if it has several
    #[arg(long, value_name = "NAME", requires = "from")]
    server: Option<String>,
    /// Where to write target.toml and scenario.toml. Neither is ever replaced
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// The command that starts your server [default: the built-in warehouse]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let draft = match &self.from {
            Some(config) => Draft::from_config(config, self.server.as_deref(), self.db.as_deref())?,
            None => Draft::from_command(&self.command, self.db.as_deref())?,
        };
        let written = draft.write(&self.out)?;
        draft.notes().iter().for_each(|note| output::note(&format!("note: {note}")));
        let [target, scenario] =
            written.map(|path| path.strip_prefix(".").unwrap_or(&path).display().to_string());
        output::note(&format!(
            "Wrote {target} and {scenario}. Run them, then the built-in suites:"
        ));
        let words = ["blastradius", "run", "--target", &target, "--scenario", &scenario];
        let commands = [shlex::try_join(words)?, shlex::try_join(words[..4].iter().copied())?];
        output::print(&blastradius_report::safe(&(commands.join("\n") + "\n")))?;
        Ok(Exit::Done)
    }
}
