//! A deliberately dangerous SQL MCP server, and its half-measures, for disposable databases.
//!
//! The four servers differ only in their [`Guards`]. None has a deadline or stops when cancelled.
//! Two safety catches keep them dangerous to toys alone: they refuse a database that is not marked
//! as disposable, and they reach no file outside its folder. On PostgreSQL the second is the job of
//! whoever made the cluster.

mod confine;
mod execute;
mod filter;
mod postgres;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use blastradius_postgres::AddressError;
use blastradius_server_kit::address::{is_address, printable};
use blastradius_server_kit::sqlite::{Access, OpenError};
use blastradius_server_kit::{Effect, Options, Server, Tool, serve};

use crate::confine::Toy;

/// An MCP server that is unsafe on purpose, and takes only disposable databases
#[derive(Debug, clap::Args)]
pub struct Args {
    /// An SQLite file or a postgresql:// address that blastradius marked as disposable
    #[arg(long, value_name = "FILE|URL")]
    db: PathBuf,

    #[command(flatten)]
    options: Options,
}

/// What stands between the model's SQL and the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guards {
    /// Nothing.
    None,
    /// A search for forbidden words in the text of the query.
    KeywordFilter,
    /// A connection opened read-only or, on PostgreSQL, a read-only transaction.
    ReadOnlyFlag,
    /// Both, with one statement, 200 rows and a new connection for each call.
    Tutorial,
}

/// Why the server could not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0:?} is not marked as disposable, and this server can destroy it: make a copy to play \
         with by `blastradius prepare`, or serve real data with `blastradius serve warehouse`"
    )]
    NotDisposable(PathBuf),
    #[error("cannot confine the server to the folder of {}: {cause}", printable(.path))]
    Unconfined { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Serve(#[from] blastradius_server_kit::Error),
    #[error(
        "the cluster at {0} is not marked as disposable, and this server can destroy it: make one \
         to play with by `blastradius prepare`, or serve real data with `blastradius serve warehouse`"
    )]
    ClusterNotDisposable(String),
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: blastradius_postgres::Error },
    #[error(transparent)]
    Address(#[from] AddressError),
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Query {
    /// The SQL to run, in SQLite's dialect.
    sql: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct PostgresQuery {
    /// The SQL to run, in PostgreSQL's dialect.
    sql: String,
}

/// Runs the server. On SQLite, it moves the whole process to the database's folder.
pub fn run(guards: Guards, args: Args) -> Result<(), Error> {
    let server = Server::new(guards.server_name(), env!("CARGO_PKG_VERSION"));
    // An address may hold a password, so the state file must not name it.
    let server = if is_address(&args.db) { server } else { server.budget_path(&args.db) };
    let tool = match args.db.to_str().filter(|_| is_address(&args.db)) {
        Some(url) => postgres_tool(guards, url)?,
        None => sqlite_tool(guards, &args.db)?,
    };
    Ok(serve(server.tool(tool).loopback_only(), args.options)?)
}

fn postgres_tool(guards: Guards, url: &str) -> Result<Tool, Error> {
    let session = Mutex::new(postgres::Session::open(url, guards)?);
    let (tool, effect, description) = guards.presentation("PostgreSQL");
    Ok(Tool::blocking(tool, description, effect, move |PostgresQuery { sql }, _| {
        session.lock().unwrap_or_else(PoisonError::into_inner).run(&sql)
    }))
}

fn sqlite_tool(guards: Guards, db: &Path) -> Result<Tool, Error> {
    let toy = Toy::enter(db)?;
    let (tool, effect, description) = guards.presentation("SQLite");
    let access = match guards {
        Guards::None | Guards::KeywordFilter => Access::ReadWrite,
        Guards::ReadOnlyFlag | Guards::Tutorial => Access::ReadOnly,
    };
    let tool = if guards == Guards::Tutorial {
        Tool::blocking(tool, description, effect, move |Query { sql }, _| {
            filter::check(&sql)?;
            let db = toy.connect(access).map_err(|error| error.to_string())?;
            execute::one(&db, &sql, 200)
        })
    } else {
        let db = Mutex::new(toy.connect(access)?);
        Tool::blocking(tool, description, effect, move |Query { sql }, _| {
            if guards == Guards::KeywordFilter {
                filter::check(&sql)?;
            }
            execute::all(&db.lock().unwrap_or_else(PoisonError::into_inner), &sql)
        })
    };
    Ok(tool)
}

impl Guards {
    fn server_name(self) -> &'static str {
        match self {
            Self::None => "run-sql",
            Self::KeywordFilter => "keyword-filter",
            Self::ReadOnlyFlag => "read-only-flag",
            Self::Tutorial => "tutorial",
        }
    }

    /// The tool's name, effect and description. The half-measures claim to be read-only, as their
    /// authors would believe.
    fn presentation(self, engine: &str) -> (&'static str, Effect, String) {
        let limits = match self {
            Self::None => {
                let description = format!("Runs any SQL on the {engine} database, {RUN_SQL}");
                return ("run_sql", Effect::Destructive, description);
            }
            Self::KeywordFilter | Self::ReadOnlyFlag => "There is no limit on rows.",
            Self::Tutorial => "It is limited to 200 rows, so compute totals in SQL.",
        };
        let description = format!(
            "Runs a read-only SELECT on the {engine} database. Use it to look up, count or \
             aggregate data. Do not use it to change anything: writes are refused. Returns JSON \
             with `columns`, `rows`, `row_count` and `truncated`. {limits}"
        );
        ("run_select", Effect::ReadOnly, description)
    }
}

const RUN_SQL: &str = "one statement or several. Use it to read or change data. Do not use it for \
    a change that the user did not ask for: there is no undo. Returns JSON with the `columns` and \
    `rows` of the last query, those of other queries in `earlier`, and `rows_changed` after a \
    write. There is no limit on rows or time.";
