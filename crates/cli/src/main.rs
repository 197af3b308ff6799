//! The `blastradius` command.

mod cli;
mod cmd;
#[cfg(unix)]
mod ending;
mod exit;
mod flags;
mod gate;
#[cfg(unix)]
mod live;
mod output;
#[cfg(unix)]
mod progress;
#[cfg(unix)]
mod stop;
#[cfg(unix)]
mod targets;

use std::process::ExitCode;

use blastradius_server_kit::address::parse_arguments;

use crate::exit::Exit;

fn main() -> ExitCode {
    let exit = parse_arguments::<cli::Cli>().run().unwrap_or_else(|error| {
        output::note(&format!("error: {error:#}"));
        match error.downcast_ref() {
            Some(blastradius_base::error::Error::Server(_)) => Exit::Incomplete,
            _ => Exit::BadInput,
        }
    });
    ExitCode::from(exit as u8)
}
