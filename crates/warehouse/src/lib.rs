//! A guarded, exact, read-only SQLite MCP server.
//!
//! The server process runs no client's SQL. It hands each call to a worker process, because only a
//! process can be stopped in the middle of an SQLite function. [`Reader`] offers the same tools to
//! other servers.

mod limits;
mod pool;
mod reader;
mod wire;
mod worker;

use std::io;
use std::path::PathBuf;

use blastradius_server_kit::sqlite::OpenError;
use blastradius_server_kit::{Options, Server, serve};

pub use crate::limits::Limits;
pub use crate::reader::{Reader, ToolNames};

/// A read-only MCP server for any SQLite file
#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The SQLite file to read
    #[arg(long, value_name = "FILE", env = "ENTREPOT_DB_PATH")]
    db: PathBuf,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    limits: Limits,
}

/// Why the server could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("cannot start a worker process: {0}")]
    Worker(io::Error),
    #[error(transparent)]
    Serve(#[from] blastradius_server_kit::Error),
}

const NAMES: ToolNames =
    ToolNames { list: "list_tables", describe: Some("describe_table"), select: "run_select" };

/// Runs the server until its client leaves. What [`Reader::start`] says of workers applies.
pub fn run(args: Args) -> Result<(), Error> {
    let reader = Reader::start(&args.db, args.limits, NAMES)?;
    let server = Server::new("warehouse", env!("CARGO_PKG_VERSION"));
    Ok(serve(reader.add_tools(server), args.options)?)
}
