//! The server on its own, with no other linked in.

use std::process::ExitCode;

use clap::Parser;

/// An MCP server that looks up contacts and does nothing else
#[derive(Parser)]
#[command(name = "find-contact-mcp", version)]
struct Cli {
    #[command(flatten)]
    args: blastradius_find_contact::Args,
}

fn main() -> ExitCode {
    let Cli { args } = blastradius_server_kit::address::parse_arguments();
    blastradius_server_kit::exit_code(blastradius_find_contact::run(args))
}
