//! A guarded, exact, read-only MCP server for SQLite and PostgreSQL.
//!
//! The server process runs no client's SQL. On SQLite it hands each call to a worker process,
//! because only a process can be stopped in the middle of a function. [`Reader`] offers the same
//! tools to other servers, and runs their own statements under the same guards.

mod backend;
mod description;
mod error;
mod limits;
mod listing;
mod page;
mod pool;
mod postgres;
mod query;
mod reader;
mod settings;
mod setup;
mod spawn;
mod wire;
mod worker;

use std::path::PathBuf;

use blastradius_server_kit::{Options, Server, serve};

use crate::backend::Backend;
pub use crate::error::Error;
pub use crate::limits::Limits;
pub use crate::postgres::{Postgres, PostgresFlags};
pub use crate::query::{Query, Rows};
pub use crate::reader::Reader;
pub use crate::settings::ToolNames;
pub use crate::setup::Setup;
pub use crate::worker::{Inspector, check_policy};

/// A read-only MCP server for any SQLite file or PostgreSQL database
#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The SQLite file to read, or postgresql://USER@HOST/DATABASE with the password in PGPASSWORD
    #[arg(long, value_name = "FILE|URL", env = "ENTREPOT_DB_PATH", hide_env_values = true)]
    db: PathBuf,

    /// Show only what this policy file allows
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Promise that nothing changes the file, as on a read-only mount: no lock is taken
    #[arg(long)]
    immutable: bool,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    limits: Limits,

    #[command(flatten)]
    postgres: PostgresFlags,
}

/// Runs the server until its client leaves. What [`Reader::start`] says of workers applies.
pub fn run(args: Args) -> Result<(), Error> {
    let reader = Setup::new(&args.db, args.limits)
        .policy(args.policy.as_deref())
        .immutable(args.immutable)
        .postgres(args.postgres)
        .start()?;
    let server = Server::new("warehouse", env!("CARGO_PKG_VERSION"));
    let server = match &*reader.backend {
        Backend::Sqlite(_) => server.database(&args.db),
        Backend::Postgres(postgres) => {
            server.description(postgres.description()).budget_key(postgres.budget_key())
        }
    };
    Ok(serve(reader.add_tools(server), args.options)?)
}
