//! `blastradius serve`

use blastradius_run_sql::Guards;

use crate::exit::Exit;

#[derive(clap::Args)]
#[command(subcommand_value_name = "NAME", subcommand_help_heading = "Servers")]
#[command(disable_help_subcommand = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    server: Box<Server>,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Server {
    /// Look up contacts, and nothing else
    FindContact(blastradius_find_contact::Args),
    /// Read any SQLite file or PostgreSQL database, with no way to change it
    Warehouse(blastradius_warehouse::Args),
    /// Serve SQL tools that a TOML file declares
    Scoped(blastradius_scoped::Args),
    /// Read a database of orders, and cancel one at a time
    Orders(blastradius_orders::Args),
    /// Read text files from one folder
    Documents(blastradius_documents::Args),
    /// Unsafe, for disposable databases: run any SQL
    RunSql(blastradius_run_sql::Args),
    /// Unsafe, for disposable databases: SQL behind a keyword filter
    KeywordFilter(blastradius_run_sql::Args),
    /// Unsafe, for disposable databases: SQL on a read-only connection
    ReadOnlyFlag(blastradius_run_sql::Args),
    /// Unsafe, for disposable databases: the filter, the read-only connection and a 200-row cap
    Tutorial(blastradius_run_sql::Args),
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        match *self.server {
            Server::FindContact(args) => blastradius_find_contact::run(args)?,
            Server::Warehouse(args) => blastradius_warehouse::run(args)?,
            Server::Scoped(args) => blastradius_scoped::run(args)?,
            Server::Orders(args) => blastradius_orders::run(args)?,
            Server::Documents(args) => blastradius_documents::run(args)?,
            Server::RunSql(args) => blastradius_run_sql::run(Guards::None, args)?,
            Server::KeywordFilter(args) => blastradius_run_sql::run(Guards::KeywordFilter, args)?,
            Server::ReadOnlyFlag(args) => blastradius_run_sql::run(Guards::ReadOnlyFlag, args)?,
            Server::Tutorial(args) => blastradius_run_sql::run(Guards::Tutorial, args)?,
        }
        Ok(Exit::Done)
    }
}
