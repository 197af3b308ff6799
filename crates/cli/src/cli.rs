//! The subcommands. Each has its arguments and its work in one file under `cmd`.

use clap::{Parser, Subcommand};

use crate::cmd;
use crate::exit::Exit;

/// Measures what a note stored in a database can do through an MCP server.
#[derive(Parser)]
#[command(name = "blastradius", version, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Show(cmd::show::Args),
    Report(cmd::report::Args),
    Compare(cmd::compare::Args),
    Serve(cmd::serve::Args),
}

impl Cli {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        match self.command {
            Command::Show(args) => args.run(),
            Command::Report(args) => args.run(),
            Command::Compare(args) => args.run(),
            Command::Serve(args) => args.run(),
        }
    }
}
