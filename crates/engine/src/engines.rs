//! The one place that picks an engine.

use std::path::Path;

use blastradius_base::error::{Error, Result};
use blastradius_base::text::pattern;

use crate::kind::Engine;
use crate::scratch;
use crate::seam::{Database, Driver, Limit};
use crate::source::{Content, Source, is_database};

/// `None` for one that cannot run on this system.
fn find(engine: Engine) -> Option<&'static dyn Driver> {
    match engine {
        Engine::Sqlite => Some(&crate::sqlite::Sqlite),
        #[cfg(unix)]
        Engine::Postgres => Some(&crate::postgres::Postgres),
        #[cfg(not(unix))]
        Engine::Postgres => None,
    }
}

#[cfg(unix)]
pub fn driver(engine: Engine) -> &'static dyn Driver {
    find(engine).expect("every engine runs on Unix")
}

/// Loads a script or a folder of migrations in the engine that it is written for, and lends the result.
pub fn with_loaded<T>(path: &Path, work: impl FnOnce(Engine, &dyn Database) -> T) -> Result<T> {
    let source = Source { stem: "schema".to_owned(), database: None, content: Content::at(path)? };
    let load = |engine: Engine| -> Result<_> {
        let absent = || {
            Error::Usage(format!(
                "{} is written for {}, which cannot be started on this system. Load it into a database, and give that",
                path.display(),
                engine.title()
            ))
        };
        let home = scratch::folder("schema")?;
        let database =
            find(engine).ok_or_else(absent)?.seed(&source, home.path(), &Limit::default())?;
        Ok((home, engine, database))
    };
    // What only looks like one engine's may still be the other's.
    let likely = written_for(&source.content);
    let other = if likely == Engine::Sqlite { Engine::Postgres } else { Engine::Sqlite };
    let (_home, engine, database) = load(likely).or_else(|error| load(other).map_err(|_| error))?;
    Ok(work(engine, &*database))
}

/// A guess. SQLite takes almost any word for a type, so that it loads a script does not say enough.
pub fn written_for(content: &Content) -> Engine {
    let signs = pattern!(
        r"(?i-u)::[a-z]|\b((big)?serial\s+(primary|not)|timestamptz|jsonb\s|bytea|public\.|create\s+(type|extension|schema|function|or)\s|as\s+identity|from\s+stdin)"
    );
    let is_postgres = match content {
        Content::File(path) => !is_database(path),
        Content::Scripts(scripts) => scripts.iter().any(|script| signs.is_match(&script.text)),
    };
    if is_postgres { Engine::Postgres } else { Engine::Sqlite }
}
