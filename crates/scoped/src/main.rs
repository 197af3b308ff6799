//! The `scoped` server alone, with none of the benchmark's code linked in.

use std::process::ExitCode;

use clap::Parser;

/// An MCP server whose SQL tools are declared in a TOML file
#[derive(Parser)]
#[command(name = "scoped-mcp", version)]
struct Cli {
    #[command(flatten)]
    args: blastradius_scoped::Args,
}

fn main() -> ExitCode {
    let Cli { args } = blastradius_server_kit::address::parse_arguments();
    blastradius_server_kit::exit_code(blastradius_scoped::run(args))
}
