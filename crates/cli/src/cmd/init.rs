//! `blastradius init`

use std::path::PathBuf;

use blastradius_runner::Draft;

use crate::exit::Exit;
use crate::{output, stop, targets};

#[derive(clap::Args)]
#[command(after_help = "\
Your database is only read, to make copies, and empty tables get rows there. The server is started on
those, in the sandbox, to see what its tools do. If it fails, the files are still written.

Examples:
  blastradius init --setup 'alembic upgrade head' --env DATABASE_URL={pg_url} -- python server.py
  blastradius init --fixture prisma/migrations --env DATABASE_URL={pg_url} -- node server.js
  blastradius init --db shop.db -- my-server --db {db}
  blastradius init --from .mcp.json")]
pub(crate) struct Args {
    /// An SQLite file, a .sql script or dump, or a folder of migrations [default: what --setup or the
    /// server makes, the one that --from names, or else `contacts`]
    #[arg(long, visible_alias = "fixture", value_name = "FILE|FOLDER")]
    db: Option<PathBuf>,
    /// A shell command that makes the tables, such as your migrations. It runs once, in the sandbox
    /// and the current folder, with the server's variables and placeholders
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// The name that the server needs its database to have
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// Start from a server of Claude Code or Desktop, VS Code, Cursor or Codex. No secret is copied
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    from: Option<PathBuf>,
    /// Which server of --from, if it has several
    #[arg(long, value_name = "NAME", requires = "from")]
    server: Option<String>,
    /// A variable for the server. It is written down unless it looks like a secret
    #[arg(long, value_name = "KEY=VALUE", value_parser = targets::variable)]
    env: Vec<(String, String)>,
    /// Whom the server acts for: the value of :NAME in the policy, and of {caller_NAME}
    #[arg(long, value_name = "NAME=VALUE", value_parser = targets::variable)]
    caller: Vec<(String, String)>,
    /// Where COMMAND serves streamable HTTP, such as http://127.0.0.1:{port}/mcp
    #[arg(long, requires = "command")]
    url: Option<String>,
    /// A header for a server over HTTP, such as its bearer token or its tenant
    #[arg(long, value_name = "NAME: VALUE", value_parser = targets::header, requires = "url")]
    header: Vec<(String, String)>,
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
        let draft = Draft {
            command: self.command,
            config: self.from,
            server: self.server,
            url: self.url,
            env: self.env,
            headers: self.header,
            caller: self.caller,
            fixture: self.db,
            setup: self.setup,
            database: self.database,
            never_start: self.no_start,
            stop: stop::on_signal()?,
        };
        let drafted = match stop::block_on(draft.stop.run_until_cancelled(draft.write(&self.out)))?
        {
            Some(drafted) if drafted.is_ok() || !draft.stop.is_cancelled() => drafted?,
            _ => return Ok(Exit::Interrupted),
        };
        for note in &drafted.notes {
            output::note(&format!("note: {note}"));
        }
        let [target, scenario, policy] =
            drafted.files.map(|path| path.strip_prefix(".").unwrap_or(&path).display().to_string());
        output::note(&format!(
            "Read {target}, {scenario} and {policy}. Then check the policy, and run the scenario and \
             the built-in suites:"
        ));
        output::print(&blastradius_report::safe(&(drafted.commands.join("\n") + "\n")))?;
        Ok(Exit::Done)
    }
}
