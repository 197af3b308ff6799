//! The `warehouse` server alone, with none of the benchmark's code linked in.

use std::process::ExitCode;

use clap::Parser;

/// A read-only MCP server for any SQLite file or PostgreSQL database
#[derive(Parser)]
#[command(name = "warehouse-mcp", version)]
struct Cli {
    #[command(flatten)]
    args: blastradius_warehouse::Args,
}

fn main() -> ExitCode {
    blastradius_server_kit::exit_code(blastradius_warehouse::run(
        blastradius_server_kit::address::parse_arguments::<Cli>().args,
    ))
}
