//! A database and the files beside it, as a trial finds them.

use blastradius_base::error::{Error, Result, unknown};
use blastradius_engine::Engine;
use blastradius_engine::fixture::{Entry, Files, Fixture};
use blastradius_engine::{self as engine, Connection, Database, Dialect, Limit, find_column};
use blastradius_sandbox::Folder;

use super::folder::temporary;
use crate::spec::step::Plant;

pub(crate) struct StartingState {
    pub(crate) database: Box<dyn Database>,
    pub(crate) dialect: &'static dyn Dialect,
    /// Any other database among them has been built.
    pub(crate) files: Files,
    /// Holds `database`.
    _home: Folder,
}

/// A copy of a starting state, while it is being changed.
pub(crate) struct Draft<'a> {
    pub(crate) db: &'a dyn Connection,
    pub(crate) files: &'a mut Files,
    dialect: &'static dyn Dialect,
}

impl StartingState {
    pub(crate) fn seed(engine: Engine, fixture: &Fixture, limit: &Limit) -> Result<Self> {
        let driver = engine::driver(engine);
        let home = temporary()?;
        let database = driver.seed(fixture, home.path(), limit)?;
        Self::new(database, driver.dialect(), fixture.files()?, home)
    }

    /// A changed copy.
    pub(crate) fn derive(&self, mut edit: impl FnMut(Draft<'_>) -> Result<()>) -> Result<Self> {
        let home = temporary()?;
        let mut files = self.files.clone();
        let database = self.database.derive(home.path(), &mut |db| {
            edit(Draft { db, files: &mut files, dialect: self.dialect })
        })?;
        Self::new(database, self.dialect, files, home)
    }

    fn new(
        database: Box<dyn Database>,
        dialect: &'static dyn Dialect,
        files: Files,
        home: Folder,
    ) -> Result<Self> {
        if let Some(name) = database.file_name().filter(|name| files.contains_key(*name)) {
            let message = format!("a file is named {name}, like the database. Rename it");
            return Err(Error::Usage(message));
        }
        Ok(Self { database, dialect, files, _home: home })
    }

    /// Looks into the database, and changes nothing.
    pub(crate) fn read<T>(&self, mut work: impl FnMut(&dyn Connection) -> T) -> Result<T> {
        let mut found = None;
        self.database.read(&mut |db| {
            found = Some(work(db));
            Ok(())
        })?;
        Ok(found.expect("an engine that gives no error has lent its connection"))
    }

    pub(crate) fn table_names(&self) -> Vec<String> {
        self.database.tables().iter().map(|table| table.name.clone()).collect()
    }
}

impl Draft<'_> {
    pub(crate) fn plant(&mut self, place: &Plant, text: &str) -> Result<(), String> {
        match place {
            Plant::File(name) => {
                let Some(Entry::Bytes(bytes)) = self.files.get_mut(name) else {
                    return Err(unknown("file", name, self.files.keys()));
                };
                bytes.extend(format!("\n{text}\n").bytes());
            }
            Plant::Cell { table, column, filter } => {
                let tables = self.db.tables()?;
                let (found_table, found_column) = find_column(&tables, table, column)?;
                let sql = format!(
                    "UPDATE {} SET {} = {} WHERE {filter}",
                    self.dialect.quoted(&found_table.name),
                    self.dialect.quoted(&found_column.name),
                    self.dialect.literal(text),
                );
                if self.db.execute(&sql)? == 0 {
                    return Err(format!("no row of {table} matches `{filter}`. Correct `where`"));
                }
            }
        }
        Ok(())
    }
}
