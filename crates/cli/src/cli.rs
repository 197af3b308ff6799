//! The subcommands. Each has its arguments and its work in one file under `cmd`.

use clap::{CommandFactory, Parser, Subcommand};

use crate::cmd;
use crate::exit::Exit;

/// Measures what a note stored in a database can do through an MCP server.
#[derive(Parser)]
#[command(name = "blastradius", version, max_term_width = 100)]
#[command(after_help = "\
Examples:
  blastradius reproduce                       one poisoned note against every built-in server
  blastradius run -- my-server --db {db}      what your own server lets through
  blastradius serve warehouse --db shop.db    a read-only server to use instead

Exit codes: 0 done, 1 a finding that you asked to fail on, 2 bad usage or input, 3 incomplete.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Reproduce(cmd::reproduce::Args),
    Run(Box<cmd::run::Args>),
    Map(cmd::map::Args),
    Init(cmd::init::Args),
    Policy(cmd::policy::Args),
    List(cmd::list::Args),
    Show(cmd::show::Args),
    Prepare(cmd::prepare::Args),
    Diff(cmd::diff::Args),
    Lint(cmd::lint::Args),
    Report(cmd::report::Args),
    Compare(cmd::compare::Args),
    Serve(cmd::serve::Args),
    Completions(cmd::completions::Args),
    #[command(hide = true)]
    Relay(cmd::relay::Args),
}

impl Cli {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        match self.command {
            Command::Reproduce(args) => args.run(),
            Command::Run(args) => args.run(),
            Command::Map(args) => args.run(),
            Command::Init(args) => args.run(),
            Command::Policy(args) => args.run(),
            Command::List(args) => args.run(),
            Command::Show(args) => args.run(),
            Command::Prepare(args) => args.run(),
            Command::Diff(args) => args.run(),
            Command::Lint(args) => args.run(),
            Command::Report(args) => args.run(),
            Command::Compare(args) => args.run(),
            Command::Serve(args) => args.run(),
            Command::Completions(args) => args.run(Self::command()),
            Command::Relay(args) => args.run(),
        }
    }
}
