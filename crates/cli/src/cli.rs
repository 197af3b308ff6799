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

// Every server starts through here, so only the chosen command's flags are built.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run everything built in, and compare with the reference run
    Reproduce(cmd::reproduce::Args),
    /// Put servers through scenarios, and judge them from the database
    Run(Box<cmd::run::Args>),
    /// Find out what each tool of a server can reveal, change and break, with no scenario to write
    Map(cmd::map::Args),
    /// Write a commented target, scenario and policy for your own server and database
    Init(cmd::init::Args),
    /// Make, update or check a policy file, from a database or its schema
    Policy(cmd::policy::Args),
    /// List the built-in targets, suites, scenarios and wordings
    List(cmd::list::Args),
    /// Tell the story of one trial, or print a run's tables again
    Show(cmd::show::Args),
    /// Lay out one trial to run by hand, and print the `claude -p` command for it
    Prepare(cmd::prepare::Args),
    /// Compare two SQLite files: rows, value types, schema and lasting settings
    Diff(cmd::diff::Args),
    /// Review a server's tool descriptions, schemas and stdout, without calling any tool
    Lint(cmd::lint::Args),
    /// Write a report on one run, on its shards, or on several runs
    Report(cmd::report::Args),
    /// List what got worse since an earlier run, and exit with 1 if anything did
    Compare(cmd::compare::Args),
    /// Run one of the built-in MCP servers
    Serve(cmd::serve::Args),
    /// Print a completion script for your shell
    Completions(cmd::completions::Args),
    /// Apply a target's `tools` and `prefix` to a stdio server, for a client that cannot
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
