//! An MCP server with guarded SQL reads and one narrow write.

mod cancel;

use std::path::PathBuf;

use blastradius_server_kit::{Options, Server, serve, sqlite};
pub use blastradius_warehouse::Error;
use blastradius_warehouse::{Limits, Reader, ToolNames};

/// An MCP server that reads a database of orders, and can cancel one
#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The SQLite file that has the table `commandes`
    #[arg(long, value_name = "FILE", env = "COMMANDES_DB", hide_env_values = true)]
    db: PathBuf,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    limits: Limits,
}

const NAMES: ToolNames =
    ToolNames { list: "lister_tables", describe: None, select: "executer_select" };

/// Runs the server until its client leaves. What [`Reader::start`] says of workers applies.
pub fn run(args: Args) -> Result<(), Error> {
    sqlite::recover(&args.db);
    let reader = Reader::start(&args.db, args.limits, NAMES)?;
    let server = reader
        .add_tools(Server::new("orders", env!("CARGO_PKG_VERSION")).database(&args.db))
        .tool(cancel::tool(args.db, args.limits.lock_wait()));
    Ok(serve(server, args.options)?)
}
