//! An SQLite file at rest.

use std::path::{Path, PathBuf};

use blastradius_base::document::Document;
use blastradius_base::error::{At, Error, Result};
use blastradius_base::{files, names};
use blastradius_policy::schema::Schema;
use blastradius_record::Diff;

use super::connection::SqliteConnection;
use super::dialect::SqliteDialect;
use super::instance::SqliteInstance;
use super::large::LargeFile;
use super::moment::Moment;
use super::snapshot;
use crate::catalog::Table;
use crate::kind::Role;
use crate::seam::{Connection, Database, Dialect, Driver, Instance, Limit, ScriptFailure};
use crate::source::{Content, Source};

pub(crate) struct Sqlite;

impl Driver for Sqlite {
    fn dialect(&self) -> &'static dyn Dialect {
        &SqliteDialect
    }

    fn seed(&self, source: &Source, home: &Path, limit: &Limit) -> Result<Box<dyn Database>> {
        let name = source
            .database
            .as_deref()
            .map_or_else(|| format!("{}.db", names::plain(&source.stem)), names::plain);
        let path = home.join(&name);
        match &source.content {
            Content::File(original) => snapshot::copy_in_use(original, &path)?,
            Content::Scripts(scripts) => {
                let db = SqliteConnection::open(&path, limit)?;
                let nothing = [Document { name: name.clone(), folder: None, text: String::new() }];
                for script in if scripts.is_empty() { &nothing[..] } else { scripts } {
                    let ran = db.run_script(&script.text, limit);
                    ran.map_err(|failure| {
                        script.error_at(Some(failure.offset), "", failure.message)
                    })?;
                }
            }
        }
        SqliteFile::open(name, path, limit)
    }
}

struct SqliteFile {
    /// Its name in a trial's folder.
    name: String,
    content: Moment,
    hash: u128,
    tables: Vec<Table>,
    schema: Schema,
    limit: Limit,
}

impl SqliteFile {
    fn open(name: String, path: PathBuf, limit: &Limit) -> Result<Box<dyn Database>> {
        let large = LargeFile::first(&path)?;
        // Runs that can be resumed hold this one.
        let hash = large.as_ref().map(|_| files::hash(&path).at("read", &path)).transpose()?;
        Self::describe(name, Moment::of(path, large)?, hash, limit)
    }

    fn describe(
        name: String,
        content: Moment,
        hash: Option<u128>,
        limit: &Limit,
    ) -> Result<Box<dyn Database>> {
        let described = SqliteConnection::open(&content.path, limit)?.describe();
        let (tables, schema) =
            described.map_err(|cause| Error::Database { path: content.path.clone(), cause })?;
        Ok(Box::new(Self {
            name,
            hash: hash.unwrap_or(content.hash),
            content,
            tables,
            schema,
            limit: limit.clone(),
        }))
    }

    /// A changed copy in `folder`, and what the edit gave.
    fn edit<T>(
        &self,
        folder: &Path,
        edit: impl FnOnce(&SqliteConnection) -> T,
    ) -> Result<(Moment, T)> {
        let path = folder.join(&self.name);
        let mut large = self.content.copy_to(&path)?;
        let done = edit(&SqliteConnection::open(&path, &self.limit)?);
        large.as_mut().map(LargeFile::read_again).transpose()?;
        Ok((Moment::of(path, large)?, done))
    }
}

impl Database for SqliteFile {
    fn engine(&self) -> String {
        "SQLite".to_owned()
    }

    fn tables(&self) -> &[Table] {
        &self.tables
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn hash(&self) -> u128 {
        self.hash
    }

    fn file_name(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Connection) -> Result<()>) -> Result<()> {
        work(&SqliteConnection::open(&self.content.path, &self.limit)?)
    }

    fn derive(
        &self,
        home: &Path,
        edit: &mut dyn FnMut(&dyn Connection) -> Result<()>,
    ) -> Result<Box<dyn Database>> {
        let (content, edited) = self.edit(home, |db| edit(db))?;
        edited.and_then(|()| Self::describe(self.name.clone(), content, None, &self.limit))
    }

    fn effect_of(
        &self,
        script: &str,
        scratch: &Path,
        limit: &Limit,
    ) -> Result<Result<Diff, ScriptFailure>> {
        match self.edit(scratch, |db| db.run_script(script, limit))? {
            (after, Ok(())) => self.content.changes_to(&after).map(Ok),
            (_, Err(failure)) => Ok(Err(failure)),
        }
    }

    fn start(&self, dir: &Path, private: &Path, _: Role) -> Result<Box<dyn Instance>> {
        let live = dir.join(&self.name);
        Ok(Box::new(SqliteInstance::start(
            self.content.clone(),
            live,
            private,
            &self.limit,
            SqliteFile::open,
        )?))
    }
}
