//! An MCP server whose SQL tools are declared in a TOML file.
//!
//! The model chooses a tool and its arguments, and never any SQL. `config` reads the file, `check`
//! holds it against the database and the policy, and `tool` answers calls. Only a `backend` knows
//! which engine it is.

mod allowed;
mod backend;
mod changes;
mod check;
mod config;
mod param;
#[cfg(feature = "postgres")]
mod postgres;
mod sql;
mod sqlite;
mod tool;

use std::path::PathBuf;

use blastradius_server_kit::{Options, Server, serve};
use blastradius_warehouse::{Limits, PostgresFlags};

use crate::config::Config;

/// An MCP server whose SQL tools are declared in a TOML file
#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The SQLite file to serve, or postgresql://USER@HOST/DATABASE with the password in PGPASSWORD
    #[arg(long, value_name = "FILE|URL")]
    db: PathBuf,

    /// The TOML file that declares the tools
    #[arg(long, value_name = "FILE")]
    config: PathBuf,

    /// Reveal and change only what this policy file allows
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Check the tools, say what each does, and exit
    #[arg(long)]
    check: bool,

    /// Promise that nothing writes to the file, so that it can be read on a read-only mount
    #[arg(long)]
    immutable: bool,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    limits: Limits,

    #[command(flatten)]
    postgres: PostgresFlags,
}

/// Why the server could not start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Each fault is on its own line, as `file:line: message`.
    #[error("{}", .0.join("\n"))]
    Config(Vec<String>),
    #[error(transparent)]
    Policy(#[from] blastradius_policy::Error),
    #[error(transparent)]
    Database(#[from] blastradius_warehouse::Error),
    #[error(transparent)]
    Serve(#[from] blastradius_server_kit::Error),
}

/// Runs the server until its client leaves.
///
/// Reads run in workers, which are this program started again with the same arguments. In one of
/// them this never returns, so call it before anything that has an effect.
pub fn run(args: Args) -> Result<(), Error> {
    let backend = backend::open(&args)?;
    let config = Config::read(&args.config)?;
    let actions = check::check(&config, backend.as_ref(), &args)?;
    if args.check {
        check::print(&config, &actions, &args.limits);
        return Ok(());
    }
    let mut server = Server::new("scoped", env!("CARGO_PKG_VERSION")).budget(config.budget);
    if let Some(description) = config.description.or_else(|| backend.description()) {
        server = server.description(description);
    }
    for (declared, action) in config.tools.into_iter().zip(actions) {
        server = server.tool(tool::build(declared, &action, backend.clone(), args.limits));
    }
    Ok(serve(server, args.options)?)
}
