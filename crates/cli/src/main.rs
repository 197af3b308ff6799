//! The `blastradius` command.

mod cli;
mod cmd;
mod exit;
mod live;
mod output;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

fn main() -> ExitCode {
    let exit = cli::Cli::parse().run().unwrap_or_else(|error| {
        output::note(&format!("error: {error:#}"));
        Exit::BadInput
    });
    ExitCode::from(exit as u8)
}
