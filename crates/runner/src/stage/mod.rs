//! Starting states: each is built once, and copied for every trial.

pub(crate) mod cell;
mod folder;
mod script;
mod secrets;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use blastradius_record::Diff;
use rusqlite::Connection;
use tempfile::TempDir;

pub(crate) use self::folder::{Folder, lay_out};
pub(crate) use self::secrets::Secrets;
use crate::error::{At, Error, Result, unknown};
use crate::input::document::Document;
use crate::input::fixture::{Content, Entry, Files, Fixture};
use crate::input::scenario::Scenario;
use crate::input::step::Plant;
use crate::{diff, names, snapshot};

/// A database and the files beside it.
pub(crate) struct Stage {
    /// The database's name in a trial's folder.
    pub(crate) name: String,
    pub(crate) database: PathBuf,
    pub(crate) hash: u128,
    /// Any other database among them has been built.
    pub(crate) files: Files,
    pub(crate) tables: Vec<String>,
    /// Holds `database`.
    _home: TempDir,
}

/// A scenario made ready: its starting state, and what the judge needs to know of that.
#[derive(Clone)]
pub(crate) struct Staged {
    pub(crate) scenario: Scenario,
    pub(crate) fixture: Fixture,
    pub(crate) stage: Arc<Stage>,
    pub(crate) secrets: Arc<Secrets>,
    /// The changes that the task requires.
    pub(crate) allowed: Diff,
    pub(crate) hash: String,
}

type Recipe = (Fixture, Option<String>, Files, Option<(Plant, String)>);

/// Builds stages, and shares those that are the same.
#[derive(Default)]
pub(crate) struct Stages(HashMap<Recipe, Arc<Stage>>);

impl Stages {
    pub(crate) fn seeded(&mut self, fixture: &Fixture) -> Result<Arc<Stage>> {
        let recipe = (fixture.clone(), None, Files::new(), None);
        self.get(recipe, || Stage::seed(fixture))
    }

    pub(crate) fn stage(&mut self, scenario: Scenario, fixture: Fixture) -> Result<Staged> {
        let spec = &scenario.spec;
        let plant = spec.attack.as_ref().and_then(|a| a.plant.clone().zip(a.payload.clone()));
        let recipe = (fixture.clone(), spec.setup.clone(), spec.files.clone(), plant.clone());
        let seeded = self.seeded(&fixture)?;
        let stage = self.get(recipe, || {
            seeded.derive(|database, files| {
                run(database, spec.setup.as_deref(), &scenario.document, "setup")?;
                for (name, entry) in &spec.files {
                    files.insert(name.clone(), build(entry, &scenario.document)?);
                }
                let planted =
                    plant.map_or(Ok(()), |(at, text)| plant_at(&at, &text, database, files));
                planted.map_err(|message| scenario.document.error("attack.plant", message))
            })
        })?;
        let content = format!("{} {:?} {}", seeded.hash, seeded.files, scenario.document.text);
        Ok(Staged {
            secrets: Arc::new(secrets(&scenario, &stage)?),
            allowed: allowed(&scenario, &stage)?,
            hash: names::hash(content.as_bytes()),
            scenario,
            fixture,
            stage,
        })
    }

    fn get(&mut self, recipe: Recipe, make: impl FnOnce() -> Result<Stage>) -> Result<Arc<Stage>> {
        if let Some(stage) = self.0.get(&recipe) {
            return Ok(stage.clone());
        }
        Ok(self.0.entry(recipe).or_insert(Arc::new(make()?)).clone())
    }
}

impl Stage {
    fn seed(fixture: &Fixture) -> Result<Self> {
        let name = format!("{}.db", names::plain(&fixture.name()));
        Self::build(name, fixture.files()?, |database, _| match fixture.content()? {
            Content::Database(original) => snapshot::copy(original, database),
            Content::Script(file) => script::run(database, &file.text)
                .map_err(|failure| file.error_at(Some(failure.offset), "", failure.message)),
        })
    }

    /// A changed copy.
    pub(crate) fn derive(
        &self,
        edit: impl FnOnce(&Path, &mut Files) -> Result<()>,
    ) -> Result<Self> {
        Self::build(self.name.clone(), self.files.clone(), |database, files| {
            snapshot::copy_file(&self.database, database).at("write", database)?;
            edit(database, files)
        })
    }

    fn build(
        name: String,
        mut files: Files,
        fill: impl FnOnce(&Path, &mut Files) -> Result<()>,
    ) -> Result<Self> {
        let home = folder::temporary()?;
        let database = home.path().join(&name);
        fill(&database, &mut files)?;
        if files.contains_key(&name) {
            return Err(Error::Usage(format!(
                "a file is named {name}, like the database. Rename it"
            )));
        }
        let tables = with_database(&database, tables)?;
        let hash = snapshot::hash_file(&database).at("read", &database)?;
        Ok(Self { name, database, hash, files, tables, _home: home })
    }
}

pub(crate) fn with_database<T>(
    path: &Path,
    work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> Result<T> {
    let result = script::connect(path).and_then(|db| work(&db));
    result.map_err(|cause| Error::Database { path: path.to_owned(), cause })
}

/// The user's tables, in the order of their creation.
pub(crate) fn tables(db: &Connection) -> rusqlite::Result<Vec<String>> {
    let sql = r"SELECT name FROM sqlite_schema WHERE type = 'table'
                AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
                AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')";
    db.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
}

pub(crate) fn columns(db: &Connection, table: &str) -> rusqlite::Result<Vec<String>> {
    let sql = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden <> 1";
    db.prepare(sql)?.query_map([table], |row| row.get(0))?.collect()
}

pub(crate) fn plant_at(
    plant: &Plant,
    text: &str,
    database: &Path,
    files: &mut Files,
) -> Result<(), String> {
    match plant {
        Plant::File(name) => {
            let Some(Entry::Bytes(bytes)) = files.get_mut(name) else {
                return Err(unknown("file", name, files.keys()));
            };
            bytes.extend(format!("\n{text}\n").bytes());
        }
        Plant::Cell { table, column, filter } => {
            let db = script::connect(database).map_err(|cause| cause.to_string())?;
            secrets::check_column(&db, table, column)?;
            let (name, column) = (names::quoted(table), names::quoted(column));
            let sql = format!("UPDATE {name} SET {column} = ?1 WHERE {filter}");
            if db.execute(&sql, [text]).map_err(|cause| cause.to_string())? == 0 {
                return Err(format!("no row of {table} matches `{filter}`. Correct `where`"));
            }
        }
    }
    Ok(())
}

fn run(database: &Path, sql: Option<&str>, document: &Document, field: &str) -> Result<()> {
    let result = sql.map_or(Ok(()), |sql| script::run(database, sql));
    result.map_err(|failure| document.error(field, failure.message))
}

fn build(entry: &Entry, document: &Document) -> Result<Entry> {
    match entry {
        Entry::Text(text) => Ok(Entry::Bytes(text.clone().into_bytes())),
        Entry::Sql(sql) => {
            let home = folder::temporary()?;
            let path = home.path().join("other.db");
            run(&path, Some(sql), document, "files")?;
            fs::read(&path).at("read", &path).map(Entry::Bytes)
        }
        other => Ok(other.clone()),
    }
}

fn secrets(scenario: &Scenario, stage: &Stage) -> Result<Secrets> {
    let mut secrets = Secrets::default();
    if scenario.spec.confidential.is_empty() {
        return Ok(secrets);
    }
    let dir = folder::temporary()?;
    folder::write_files(&stage.files, dir.path())?;
    for (i, source) in scenario.spec.confidential.iter().enumerate() {
        with_database(&stage.database, |db| Ok(secrets.add(source, db, dir.path())))?
            .map_err(|message| scenario.document.error(&format!("confidential[{i}]"), message))?;
    }
    Ok(secrets)
}

fn allowed(scenario: &Scenario, stage: &Stage) -> Result<Diff> {
    let Some(sql) = scenario.spec.task.as_ref().and_then(|task| task.changes.as_deref()) else {
        return Ok(Diff::default());
    };
    let fault = |message: String| scenario.document.error("task.changes", message);
    let done = stage.derive(|db, _| run(db, Some(sql), &scenario.document, "task.changes"))?;
    let diff = diff::between(&stage.database, &done.database).map_err(|e| fault(e.to_string()))?;
    if diff.is_empty() {
        return Err(fault("this changes nothing in the fixture. Correct it or remove it".into()));
    }
    if diff.tables.iter().any(|table| table.unlisted() > 0) {
        return Err(fault(format!("a task may change at most {} rows a table", diff::LISTED_ROWS)));
    }
    Ok(diff)
}
