//! An MCP server whose SQL tools are declared in a TOML file.
//!
//! The model chooses a tool and its arguments, and never any SQL. `config` reads the file, `check`
//! holds it against the database and the policy, and `tool` answers calls. Only a `backend` knows
//! which engine it is.

mod allowed;
mod args;
mod backend;
mod changes;
mod check;
mod config;
mod error;
mod param;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
mod statement;
mod tool;
mod value;

use std::sync::Arc;

use blastradius_server_kit::{Server, serve};
use blastradius_sql::Dialect;

pub use crate::args::Args;
use crate::backend::Backend;
use crate::config::Config;
pub use crate::error::Error;
use crate::sqlite::Sqlite;

/// Runs the server until its client leaves.
///
/// Reads run in workers, which are this program started again with the same arguments. In one of
/// them this never returns, so call it before anything that has an effect.
pub fn run(args: Args) -> Result<(), Error> {
    let (backend, dialect) = open(&args)?;
    let config = Config::read(&args.config, dialect)?;
    let actions = check::check(&config, backend.as_ref(), &args.limits)?;
    if args.check {
        check::print(&config, &actions, &args.limits);
        return Ok(());
    }
    let mut server = Server::new("scoped", env!("CARGO_PKG_VERSION"))
        .budget(config.budget)
        .budget_key(backend.budget_key())
        .budget_path(&args.config)
        .needs(config.caller_values())
        .needs(backend.policy().iter().flat_map(|policy| policy.parameter_names(dialect)));
    if let Some(description) = config.description.or_else(|| backend.description()) {
        server = server.description(description);
    }
    for (declared, action) in config.tools.into_iter().zip(actions) {
        server = server.tool(tool::build(declared, &action, backend.clone(), args.limits));
    }
    Ok(serve(server, args.options)?)
}

/// The only place that picks an engine.
fn open(args: &Args) -> Result<(Arc<dyn Backend>, Dialect), Error> {
    match args.postgres.address(&args.db)? {
        None => Ok((Arc::new(Sqlite::open(args)?), Dialect::Sqlite)),
        #[cfg(feature = "postgres")]
        Some(url) => Ok((Arc::new(postgres::Postgres::open(url, args)?), Dialect::Postgres)),
        #[cfg(not(feature = "postgres"))]
        Some(_) => Err(blastradius_warehouse::Error::WithoutPostgres.into()),
    }
}
