use std::process::ExitCode;

use blastradius_server_kit::{Effect, Options, Reply, Server, Tool, exit_code, serve};
use clap::Parser;

/// An MCP server that adds two numbers
#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    options: Options,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Terms {
    /// The first whole number, such as 2.
    a: i64,
    /// The second whole number, such as -40.
    b: i64,
}

const DESCRIPTION: &str = "Adds two whole numbers. Use it when a sum must be exact. Do not use it \
    for decimals. Returns the sum as text. The terms and the sum are limited to 64 bits.";

fn main() -> ExitCode {
    let add = Tool::blocking("add", DESCRIPTION, Effect::ReadOnly, |Terms { a, b }, _cancel| {
        let sum = a.checked_add(b).ok_or("The sum is beyond 64 bits. Use smaller numbers.")?;
        Ok(Reply::text(sum.to_string()))
    });
    let server = Server::new("add", env!("CARGO_PKG_VERSION")).tool(add);
    exit_code(serve(server, Cli::parse().options))
}
