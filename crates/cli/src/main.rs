//! The `blastradius` command.

mod cli;
mod cmd;
mod ending;
mod exit;
mod flags;
mod gate;
mod live;
mod output;
mod progress;
mod stop;
mod targets;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

fn main() -> ExitCode {
    let exit = cli::Cli::parse().run().unwrap_or_else(|error| {
        output::note(&format!("error: {error:#}"));
        match error.downcast_ref() {
            Some(blastradius_runner::Error::Server(_)) => Exit::Incomplete,
            _ => Exit::BadInput,
        }
    });
    ExitCode::from(exit as u8)
}
