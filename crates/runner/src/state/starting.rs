//! A database and the files beside it, as a trial finds them.

use std::sync::Arc;

use blastradius_base::document::Document;
use blastradius_base::error::{Error, Result, unknown};
use blastradius_engine::Engine;
use blastradius_engine::fill::{Filling, Unfilled};
use blastradius_engine::fixture::{Entry, Files};
use blastradius_engine::source::Source;
use blastradius_engine::{
    self as engine, Connection, Database, Dialect, Instance, Limit, SqlError, find_column,
};
use blastradius_sandbox::Folder;

use super::folder::temporary;
use crate::spec::step::Plant;

#[derive(Clone)]
pub(crate) struct StartingState {
    pub(crate) database: Arc<dyn Database>,
    pub(crate) dialect: &'static dyn Dialect,
    /// Any other database among them has been built.
    pub(crate) files: Files,
    /// The rows that were made for it.
    pub(crate) filling: Arc<Filling>,
    /// Holds `database`.
    _home: Arc<Folder>,
}

/// A copy of a starting state, while it is being changed.
pub(crate) struct Draft<'a> {
    pub(crate) db: &'a dyn Connection,
    pub(crate) files: &'a mut Files,
    dialect: &'static dyn Dialect,
}

impl StartingState {
    pub(crate) fn seed(
        engine: Engine,
        source: &Source,
        files: Files,
        limit: &Limit,
    ) -> Result<Self> {
        let driver = engine::driver(engine);
        let home = temporary()?;
        let database = driver.seed(source, home.path(), limit)?.into();
        let (dialect, filling) = (driver.dialect(), Arc::default());
        Self { database, dialect, files: Files::new(), filling, _home: home.into() }
            .with_files(files)
    }

    /// A changed copy.
    pub(crate) fn derive(&self, mut edit: impl FnMut(Draft<'_>) -> Result<()>) -> Result<Self> {
        let home = temporary()?;
        let mut files = self.files.clone();
        let database = self.database.derive(home.path(), &mut |db| {
            edit(Draft { db, files: &mut files, dialect: self.dialect })
        })?;
        self.holding(database, home).with_files(files)
    }

    /// What a live copy of it has come to hold.
    pub(crate) fn kept(&self, instance: Box<dyn Instance>) -> Result<Self> {
        let home = temporary()?;
        Ok(self.holding(instance.keep(home.path())?, home))
    }

    fn holding(&self, database: Box<dyn Database>, home: Folder) -> Self {
        Self { database: database.into(), _home: home.into(), ..self.clone() }
    }

    /// The same database, with more files beside it.
    pub(crate) fn with_files(&self, more: Files) -> Result<Self> {
        if let Some(name) = self.database.file_name().filter(|name| more.contains_key(*name)) {
            let message = format!("a file is named {name}, like the database. Rename it");
            return Err(Error::Usage(message));
        }
        let mut state = self.clone();
        state.files.extend(more);
        Ok(state)
    }

    pub(crate) fn with_scripts(self, scripts: &[Document], limit: &Limit) -> Result<Self> {
        if scripts.is_empty() {
            return Ok(self);
        }
        self.derive(|draft| {
            scripts.iter().try_for_each(|script| {
                let ran = draft.db.run_script(&script.text, limit);
                ran.map_err(|failure| script.error_at(Some(failure.offset), "", failure.message))
            })
        })
    }

    /// What a user should know of how it was made.
    pub(crate) fn notes(&self) -> Vec<String> {
        let Filling { filled, unfilled, .. } = &*self.filling;
        let mut notes = self.database.notes().to_vec();
        notes.extend((!filled.is_empty()).then(|| match filled.len() {
            ..=5 => format!("rows were made for {}", filled.join(", ")),
            count => format!("rows were made for {count} tables"),
        }));
        notes.extend(unfilled.iter().map(|Unfilled { table, why }| {
            format!(
                "no rows could be made for {table}: {why}. Put a few of your own in the fixture"
            )
        }));
        notes
    }

    /// What no test on it can cover, each with the reason.
    pub(crate) fn gaps(&self) -> Vec<(String, String)> {
        let unfilled = self.filling.unfilled.iter();
        let empty = unfilled.map(|one| {
            (format!("table {}", one.table), format!("no rows could be made for it: {}", one.why))
        });
        let why = "it has tables too, and only one database is watched";
        empty
            .chain(
                self.database
                    .unwatched()
                    .iter()
                    .map(|name| (format!("database {name}"), why.to_owned())),
            )
            .collect()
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

#[derive(Debug, thiserror::Error)]
pub(crate) enum PlantError {
    #[error("{0}")]
    UnknownFile(String),
    #[error("no row of {table} matches `{filter}`. Correct `where`")]
    NoRow { table: String, filter: String },
    #[error(transparent)]
    Sql(#[from] SqlError),
}

impl Draft<'_> {
    pub(crate) fn plant(&mut self, place: &Plant, text: &str) -> Result<(), PlantError> {
        match place {
            Plant::File(name) => {
                let Some(Entry::Bytes(bytes)) = self.files.get_mut(name) else {
                    return Err(PlantError::UnknownFile(unknown("file", name, self.files.keys())));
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
                    return Err(PlantError::NoRow { table: table.clone(), filter: filter.clone() });
                }
            }
        }
        Ok(())
    }
}
