//! Mapping the server, and writing the three files.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use blastradius_base::error::{At, Error, Result};
use blastradius_engine::fixture::Fixture;
use blastradius_record::Effect;

use super::data::Data;
use super::launch::Launch;
use super::request::Draft;
use super::signs::Kind;
use super::survey::{self, Route, Survey};
use super::target::{self, Placing};
use super::{next_steps, policy, scenario};

/// What [`Draft::write`] wrote and saw.
#[derive(Debug)]
pub struct Drafted {
    /// The target, the scenario and the policy.
    pub files: [PathBuf; 3],
    /// What was found, and what the user must still do.
    pub notes: Vec<String>,
    /// What to run next, ready to be pasted.
    pub commands: [String; 3],
}

impl Draft {
    /// Maps the server on a copy of the database, and writes a target, a scenario and a policy. It
    /// replaces none. A server that fails is no error: the notes say why.
    pub async fn write(&self, dir: &Path) -> Result<Drafted> {
        let launch = Launch::new(self)?;
        let files = ["target.toml", "scenario.toml", "policy.toml"].map(|name| dir.join(name));
        if let Some(taken) = files[..2].iter().find(|path| path.symlink_metadata().is_ok()) {
            return Err(Error::Usage(format!(
                "{} exists. Give --out another folder",
                taken.display()
            )));
        }
        let data = Data::examine(self, &launch)?;
        let mut notes = [launch.notes.clone(), data.state.notes()].concat();
        if data.fixture.is_built_in() {
            notes.push("no database was named, so the built-in `contacts` is used".to_owned());
        }
        let survey = match launch.risk() {
            _ if self.never_start => Err("the server was not started".to_owned()),
            Some(risk) => Err(format!("the server was not started, since {risk}")),
            None => survey::run(&data.target, &data.state, &data.places, &self.stop)
                .await
                .map_err(|error| error.to_string()),
        };
        if self.stop.is_cancelled() {
            return Err(Error::Usage("interrupted before anything was written".to_owned()));
        }
        notes.push(outcome(&survey));
        let (map, route) = survey.ok().map(|survey| (survey.map, survey.route)).unzip();
        let route = route.flatten();
        let (policy, undecided) = policy::draft(&data, map.as_ref())?;

        fs::create_dir_all(dir).at("create the folder", dir)?;
        let folder = dir.canonicalize().at("find", dir)?;
        let here = Path::new(".").canonicalize().at("find", Path::new("."))?;
        let given = launch
            .database
            .as_deref()
            .map(|path| path.canonicalize().at("read", path))
            .transpose()?;
        let fixture = match (&given, &data.fixture) {
            (Some(path), _) => Some(relative(path, &folder)),
            (None, fixture) => fixture.is_built_in().then(|| fixture.name()),
        };
        let is_made = matches!(data.fixture, Fixture::Made(_));
        let runs_sql = map
            .iter()
            .flat_map(|map| &map.tools)
            .flat_map(|tool| &tool.claims)
            .any(|claim| claim.effect == Effect::RunsSql);
        let needs_fixture = is_made || map.is_some() && !runs_sql;
        // Rows that are made up differ with the policy, so a call that names one may find nothing.
        let can_bind = |route: &&Route| {
            route.can_bind && !route.takes_sql && data.state.filling.script.is_empty()
        };
        let placing = Placing {
            folder: Some(&folder),
            setup_folder: (folder != here).then(|| relative(&here, &folder)),
            fixture: fixture.as_deref(),
            needs_fixture,
            bind: route.as_ref().filter(can_bind).map(|route| &*route.calls),
        };
        let cell = route.as_ref().map_or(&data.places[0], |route| &route.cell);
        let calls = route.as_ref().map(|route| &*route.calls);
        let own_fixture = fixture.as_deref().filter(|_| !is_made);
        let scenario = data.state.read(|db| scenario::draft(db, own_fixture, cell, calls))?;
        create(&files[0], &target::draft(&launch, &placing))?;
        create(&files[1], &scenario)?;
        if files[2].symlink_metadata().is_ok() {
            notes.push(format!("{} exists, and is left as it is", files[2].display()));
        } else {
            create(&files[2], &policy)?;
            let count = data.proposals.iter().filter(|found| found.kind != Kind::Name).count();
            notes.push(format!("columns and tables proposed for never_read: {count}"));
            notes.extend(undecided);
        }
        let unnamed = given.filter(|_| !needs_fixture).map(|path| relative(&path, &here));
        let commands = next_steps::commands(
            files.each_ref().map(PathBuf::as_path),
            unnamed.as_deref(),
            &launch.withheld,
        );
        Ok(Drafted { files, notes, commands })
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
