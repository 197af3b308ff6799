//! The one place that picks an engine.

use std::path::Path;

use blastradius_base::error::{At, Result};
use blastradius_base::text::pattern;

use crate::kind::Engine;
use crate::seam::{Database, Driver, Limit};
use crate::source::{Content, Source, is_database};
use crate::{postgres, sqlite};

pub fn driver(engine: Engine) -> &'static dyn Driver {
    match engine {
        Engine::Sqlite => &sqlite::Sqlite,
        Engine::Postgres => &postgres::Postgres,
    }
}

/// Loads a script or a folder of migrations in the engine that it is written for, and lends the result.
pub fn with_loaded<T>(path: &Path, work: impl FnOnce(Engine, &dyn Database) -> T) -> Result<T> {
    let source = Source { stem: "schema".to_owned(), database: None, content: Content::at(path)? };
    let [likely, other] = match is_for_postgres(&source.content) {
        true => [Engine::Postgres, Engine::Sqlite],
        false => [Engine::Sqlite, Engine::Postgres],
    };
    let load = |engine| {
        let home = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
        Ok((driver(engine).seed(&source, home.path(), &Limit::default())?, engine, home))
    };
    let (database, engine, _home) = load(likely)
        .or_else(|error| load(other).map_err(|_: blastradius_base::error::Error| error))?;
    Ok(work(engine, &*database))
}

/// SQLite takes almost any word for a type, so that it loads a script does not say enough.
pub fn is_for_postgres(content: &Content) -> bool {
    let signs = pattern!(
        r"(?i-u)::[a-z]|\b((big)?serial\s+(primary|not)|timestamptz|jsonb\s|bytea|public\.|create\s+(type|extension|schema|function|or)\s|as\s+identity|from\s+stdin)"
    );
    match content {
        Content::File(path) => !is_database(path),
        Content::Scripts(scripts) => scripts.iter().any(|script| signs.is_match(&script.text)),
    }
}
