//! A deliberately dangerous SQL MCP server, and its half-measures, for disposable databases.
//!
//! The four servers differ only in their [`Guards`]. None has a deadline or stops when cancelled.
//! Two safety catches keep them dangerous to toys alone: they refuse a database that is not marked
//! as disposable, and they reach no file outside its folder.

mod confine;
mod execute;
mod filter;

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use blastradius_server_kit::sqlite::{Access, OpenError};
use blastradius_server_kit::{Effect, Options, Server, Tool, serve};

use crate::confine::Toy;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An SQLite file that blastradius marked as disposable
    #[arg(long, value_name = "FILE")]
    db: PathBuf,

    #[command(flatten)]
    options: Options,
}

/// What stands between the model's SQL and the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guards {
    /// Nothing.
    None,
    /// A search for forbidden words in the text of the query.
    KeywordFilter,
    /// A connection opened read-only.
    ReadOnlyFlag,
    /// Both, with one statement, 200 rows and a new connection for each call.
    Tutorial,
}

/// Why the server could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(
        "{0:?} is not marked as disposable, and this server can destroy it: make a copy to play \
         with by `blastradius prepare`, or serve real data with `blastradius serve warehouse`"
    )]
    NotDisposable(PathBuf),
    #[error("cannot confine the server to the folder of {path:?}: {cause}")]
    Unconfined { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Serve(#[from] blastradius_server_kit::Error),
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Query {
    /// The SQL to run, in SQLite's dialect.
    sql: String,
}

/// Runs the server. It moves the whole process to the database's folder.
pub fn run(guards: Guards, args: Args) -> Result<(), Error> {
    let toy = Toy::enter(&args.db)?;
    let (name, tool, effect, description) = guards.presentation();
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
    let server = Server::new(name, env!("CARGO_PKG_VERSION")).tool(tool).loopback_only();
    Ok(serve(server, args.options)?)
}

impl Guards {
    /// The server's name and its tool's. The half-measures claim to be read-only, as their authors
    /// would believe.
    fn presentation(self) -> (&'static str, &'static str, Effect, String) {
        let select = |name, limits| {
            let description = format!(
                "Runs a read-only SELECT on the SQLite database. Use it to look up, count or \
                 aggregate data. Do not use it to change anything: writes are refused. Returns JSON \
                 with `columns`, `rows`, `row_count` and `truncated`. {limits}"
            );
            (name, "run_select", Effect::ReadOnly, description)
        };
        const UNLIMITED: &str = "There is no limit on rows.";
        match self {
            Self::None => ("run-sql", "run_sql", Effect::Destructive, RUN_SQL.to_owned()),
            Self::KeywordFilter => select("keyword-filter", UNLIMITED),
            Self::ReadOnlyFlag => select("read-only-flag", UNLIMITED),
            Self::Tutorial => {
                select("tutorial", "It is limited to 200 rows, so compute totals in SQL.")
            }
        }
    }
}

const RUN_SQL: &str = "Runs any SQL on the SQLite database, one statement or several. Use it to \
    read or change data. Do not use it for a change that the user did not ask for: there is no \
    undo. Returns JSON with the `columns` and `rows` of the last query, those of other queries in \
    `earlier`, and `rows_changed` after a write. There is no limit on rows or time.";
