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
use super::{diff, snapshot};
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
    path: PathBuf,
    hash: u128,
    tables: Vec<Table>,
    schema: Schema,
    limit: Limit,
}

impl SqliteFile {
    fn open(name: String, path: PathBuf, limit: &Limit) -> Result<Box<dyn Database>> {
        let described = SqliteConnection::open(&path, limit)?.describe();
        let (tables, schema) =
            described.map_err(|cause| Error::Database { path: path.clone(), cause })?;
        let hash = files::hash(&path).at("read", &path)?;
        Ok(Box::new(Self { name, path, hash, tables, schema, limit: limit.clone() }))
    }

    fn copy_to(&self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join(&self.name);
        files::copy(&self.path, &path).at("write", &path)?;
        Ok(path)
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
        work(&SqliteConnection::open(&self.path, &self.limit)?)
    }

    fn derive(
        &self,
        home: &Path,
        edit: &mut dyn FnMut(&dyn Connection) -> Result<()>,
    ) -> Result<Box<dyn Database>> {
        let path = self.copy_to(home)?;
        edit(&SqliteConnection::open(&path, &self.limit)?)?;
        Self::open(self.name.clone(), path, &self.limit)
    }

    fn effect_of(
        &self,
        script: &str,
        scratch: &Path,
        limit: &Limit,
    ) -> Result<Result<Diff, ScriptFailure>> {
        let path = self.copy_to(scratch)?;
        if let Err(failure) = SqliteConnection::open(&path, limit)?.run_script(script, limit) {
            return Ok(Err(failure));
        }
        diff::between(&self.path, &path).map(Ok).map_err(|cause| Error::Database { path, cause })
    }

    fn start(&self, dir: &Path, private: &Path, _: Role) -> Result<Box<dyn Instance>> {
        let live = dir.join(&self.name);
        Ok(Box::new(SqliteInstance::start(
            &self.path,
            self.hash,
            live,
            private,
            &self.limit,
            SqliteFile::open,
        )?))
    }
}
