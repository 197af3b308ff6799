//! Starting a reader.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, process};

use blastradius_policy::Policy;
use blastradius_server_kit::address::is_address;
use blastradius_server_kit::sqlite;
use rusqlite::Connection;

use crate::backend::Backend;
use crate::pool::Pool;
use crate::settings::Settings;
use crate::{
    Error, Inspector, Limits, Postgres, PostgresFlags, Reader, ToolNames, spawn, wire, worker,
};

/// The choices that make a [`Reader`].
#[derive(Debug)]
#[must_use]
pub struct Setup {
    settings: Settings,
    policy_file: Option<PathBuf>,
    postgres: Option<PostgresFlags>,
}

impl Setup {
    pub fn new(db: &Path, limits: Limits) -> Self {
        let settings = Settings::new(db, limits);
        Self { settings, policy_file: None, postgres: None }
    }

    /// Renames the tools, which otherwise have the names of `warehouse`'s.
    pub fn names(mut self, names: ToolNames) -> Self {
        self.settings.names = names;
        self
    }

    /// Shows only what this policy file allows. If the schema changes so that the policy no longer
    /// fits, the process gives the reason on standard error and exits with 2.
    pub fn policy(self, file: Option<&Path>) -> Self {
        Self { policy_file: file.map(sqlite::expand_home), ..self }
    }

    /// Opens the file with [`sqlite::open_immutable`].
    pub fn immutable(mut self, immutable: bool) -> Self {
        self.settings.immutable = immutable;
        self
    }

    /// Lets the database be a `postgresql://` address, for the reader's tools only.
    pub fn postgres(self, flags: PostgresFlags) -> Self {
        Self { postgres: Some(flags), ..self }
    }

    /// Has `add` register more SQL functions on each connection that runs a statement.
    pub fn functions(mut self, add: fn(&Connection) -> rusqlite::Result<()>) -> Self {
        self.settings.functions = add;
        self
    }

    /// Checks the database and the policy. What [`Reader::start`] says of workers applies.
    pub fn start(self) -> Result<Reader, Error> {
        let Self { mut settings, policy_file, postgres } = self;
        if let Some(server) = env::var(wire::WORKER_OF).ok().and_then(|id| id.parse().ok()) {
            process::exit(work(settings, server));
        }
        let file = Some(&*settings.db).filter(|db| !is_address(db));
        let policy = policy_file.map(|policy| Policy::read(&policy)?.to_enforce_on(file));
        settings.policy = policy.transpose()?;
        if let Some(flags) = &postgres
            && let Some(url) = flags.address(&settings.db)?
        {
            let Settings { limits, names, policy, .. } = &settings;
            let opened = Postgres::open(url, flags, *limits, policy.as_ref(), Some(*names))?;
            let backend = Arc::new(Backend::Postgres(opened));
            // Nothing later has any use for the address, and an error about a file would show it.
            settings.db.clear();
            return Ok(Reader { backend, settings: Arc::new(settings) });
        }
        let briefing = settings.policy.as_ref().map(|p| (p.file.clone(), p.text.clone()));
        let first = spawn::first(|server| work(settings.clone(), server)).map_err(Error::Worker)?;
        let mut pool = Pool::new(settings.limits, &briefing, first);
        if settings.policy.is_some() {
            let inspector = Inspector::open(&settings)?;
            pool.report(inspector.unreviewed());
            inspector.warn();
            pool.hold_to(&inspector.filters());
        } else {
            settings.open()?;
        }
        Ok(Reader { backend: Arc::new(Backend::Sqlite(pool)), settings: Arc::new(settings) })
    }
}

/// A worker's whole life, and its exit code.
fn work(settings: Settings, server: u32) -> i32 {
    i32::from(worker::run(settings, server).is_err())
}

impl Reader {
    /// Checks the database and starts a worker process. [`Setup`] has more choices.
    ///
    /// A worker may be this program run again with the same arguments, and in it this function does the
    /// worker's job and never returns. So call it once, and before anything that has an effect.
    pub fn start(db: &Path, limits: Limits, names: ToolNames) -> Result<Self, Error> {
        Setup::new(db, limits).names(names).start()
    }
}
