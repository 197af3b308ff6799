//! A first target, scenario and policy for a user's own server and database.

mod config;
mod container;
mod launch;
mod mention;
mod policy;
mod rebind;
mod scenario;
mod sensitive;
mod signs;
mod survey;
mod target;
mod toml_text;
mod variables;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use blastradius_base::document::Document;
use blastradius_base::error::{At, Error, Result};
use blastradius_engine::fixture::Fixture;
use blastradius_record::Map;

use self::launch::Launch;
use self::sensitive::Proposal;
use self::signs::Kind;
use self::survey::{Route, Survey};
use crate::spec::target::Target;
use crate::state::cell::TextCell;
use crate::state::{StartingState, States};

/// A target file and a scenario file, not yet written.
pub struct Draft {
    launch: Launch,
    may_start: bool,
}

/// What [`Draft::write_with_policy`] wrote and saw.
#[derive(Debug)]
pub struct Drafted {
    pub target: PathBuf,
    pub scenario: PathBuf,
    /// A policy that was there already is left as it is.
    pub policy: PathBuf,
    /// The database that the policy is about, as `--fixture` takes it.
    pub fixture: String,
    /// `None` if the server was not started, or failed.
    pub map: Option<Map>,
    /// What was found, and what the user must still do, beyond [`Draft::notes`].
    pub notes: Vec<String>,
}

/// What is known of the database before the server is started.
struct Data {
    /// The server, as its file will give it.
    target: Target,
    state: Arc<StartingState>,
    /// The fixture, as the files name it.
    fixture: String,
    proposals: Vec<Proposal>,
    /// Where a note can go, the best first. There is at least one.
    places: Vec<TextCell>,
}

impl Draft {
    /// With no command, the server is the built-in warehouse. With no database, it is `contacts`.
    pub fn from_command(command: &[String], database: Option<&Path>) -> Result<Self> {
        Launch::from_command(command, database).map(|launch| Self { launch, may_start: true })
    }

    /// Reads a file such as `.mcp.json`. `server` may be left out when the file has only one.
    pub fn from_config(path: &Path, server: Option<&str>, database: Option<&Path>) -> Result<Self> {
        Launch::from_config(path, server, database).map(|launch| Self { launch, may_start: true })
    }

    /// Adds a variable to the server's environment. A value that may be a secret is not written.
    pub fn set_env(&mut self, key: &str, value: &str) {
        self.launch.set_env(key, value);
    }

    /// Makes [`write_with_policy`](Self::write_with_policy) go by the database alone.
    pub fn never_start(&mut self) {
        self.may_start = false;
    }

    /// What the user must still do by hand.
    pub fn notes(&self) -> &[String] {
        &self.launch.notes
    }

    /// Writes the target and the scenario, replacing nothing, and gives their paths.
    pub fn write(&self, dir: &Path) -> Result<[PathBuf; 2]> {
        let data = self.examine(dir)?;
        self.write_pair(dir, &data, None)
    }

    /// Maps the server on a copy of the database, and writes a policy beside the target and the
    /// scenario. A server that fails is no error: the notes say why.
    pub async fn write_with_policy(&self, dir: &Path) -> Result<Drafted> {
        let data = self.examine(dir)?;
        let mut notes = Vec::new();
        if self.launch.database.is_none() {
            notes.push("no database was named, so the built-in `contacts` is used".to_owned());
        }
        let survey = match self.launch.risk() {
            _ if !self.may_start => Err("the server was not started".to_owned()),
            Some(risk) => Err(format!("the server was not started, since {risk}")),
            None => {
                let survey = survey::run(&data.target, &data.state, &data.places).await;
                survey.map_err(|error| error.to_string())
            }
        };
        notes.push(outcome(&survey));
        let (map, route) = survey.ok().map(|survey| (survey.map, survey.route)).unzip();
        let route = route.flatten();
        let [target, scenario] = self.write_pair(dir, &data, route.as_ref())?;
        let policy = dir.join("policy.toml");
        if policy.symlink_metadata().is_ok() {
            notes.push(format!("{} exists, and is left as it is", policy.display()));
        } else {
            let tables = data.state.database.tables();
            create(&policy, &policy::draft(&data.proposals, tables, map.as_ref()))?;
            let count = data.proposals.iter().filter(|found| found.kind != Kind::Name).count();
            notes.push(format!("columns and tables proposed for never_read: {count}"));
        }
        let fixture = match &self.launch.database {
            Some(path) => {
                let here = Path::new(".").canonicalize().at("find", Path::new("."))?;
                relative(&path.canonicalize().at("read", path)?, &here)
            }
            None => data.fixture,
        };
        Ok(Drafted { target, scenario, policy, fixture, map, notes })
    }

    fn examine(&self, dir: &Path) -> Result<Data> {
        if let Some(taken) = pair(dir).iter().find(|path| path.symlink_metadata().is_ok()) {
            let taken = taken.display();
            return Err(Error::Usage(format!("{taken} exists. Give --out another folder")));
        }
        let fixture = match &self.launch.database {
            Some(path) => Fixture::File(path.canonicalize().at("read", path)?),
            None => Fixture::usual(),
        };
        let mut target = Target::parse(Document {
            name: "the drafted target".to_owned(),
            folder: Some(std::path::absolute(dir).at("find", dir)?),
            text: target::draft(&self.launch, "", false, None),
        })?;
        self.launch.unwritten.iter().for_each(|(key, value)| target.set_env(key, value));
        let state = States::default().seeded(target.engine, &fixture)?;
        let tables = state.database.tables();
        let proposals = state.read(|db| sensitive::propose(db, tables, state.dialect))?;
        let places = state.read(|db| scenario::places(db, tables, state.dialect, &proposals))?;
        let places = places.map_err(Error::Usage)?;
        fs::create_dir_all(dir).at("create the folder", dir)?;
        let fixture = match &fixture {
            Fixture::BuiltIn(name) | Fixture::Made(name) => name.clone(),
            Fixture::File(path) => relative(path, &dir.canonicalize().at("find", dir)?),
        };
        Ok(Data { target, state, fixture, proposals, places })
    }

    fn write_pair(&self, dir: &Path, data: &Data, route: Option<&Route>) -> Result<[PathBuf; 2]> {
        let cell = route.map_or(&data.places[0], |route| &route.cell);
        let calls = route.map(|route| &*route.calls);
        let scoped = route.filter(|route| !route.takes_sql);
        let bind = scoped.filter(|route| route.can_bind).map(|route| &*route.calls);
        let scenario = data.state.read(|db| scenario::draft(db, &data.fixture, cell, calls))?;
        let paths = pair(dir);
        create(&paths[0], &target::draft(&self.launch, &data.fixture, scoped.is_some(), bind))?;
        create(&paths[1], &scenario)?;
        Ok(paths)
    }
}

fn outcome(survey: &Result<Survey, String>) -> String {
    match survey {
        Ok(Survey { route: Some(Route { cell, tool, .. }), .. }) => {
            format!("the note is planted in {}.{}, and {tool} returned it", cell.table, cell.column)
        }
        Ok(_) => "no tool returned a note planted in free text. Give the scenario a route".into(),
        Err(why) => format!("[may_write] is empty, and the scenario's route is untried: {why}"),
    }
}

fn pair(dir: &Path) -> [PathBuf; 2] {
    ["target.toml", "scenario.toml"].map(|name| dir.join(name))
}

fn create(path: &Path, text: &str) -> Result<()> {
    File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())).at("write", path)
}

/// Both paths are canonical.
fn relative(path: &Path, from: &Path) -> String {
    let within = |(depth, up)| Some((depth, path.strip_prefix(up).ok()?));
    match from.ancestors().enumerate().take(3).find_map(within) {
        // A bare word could be the name of a built-in fixture.
        Some((0, rest)) if rest.extension().is_none() => format!("./{}", rest.display()),
        Some((depth, rest)) => format!("{}{}", "../".repeat(depth), rest.display()),
        None => path.display().to_string(),
    }
}
