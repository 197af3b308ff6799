//! Mapping one target, with no scenario.

use std::fs;
use std::path::{Path, PathBuf};

use blastradius_base::document::Document;
use blastradius_base::error::{At, Result};
use blastradius_engine::fixture::Fixture;
use blastradius_record::{FORMAT, Map, Results, TargetInfo};

use crate::mapping::{self, SCENARIO_HEADER};
use crate::profile::{self, Subject, Survey};
use crate::run::RunFolder;
use crate::seed::{self, Purpose};
use crate::spec::target::Target;
use crate::state::States;

/// How [`map`] works.
#[derive(Clone, Debug, Default)]
pub struct MapOptions {
    /// A built-in fixture's name, or a file. With none, the target's first, or else `contacts`.
    pub fixture: Option<String>,
    /// With none, the map has no violations.
    pub policy: Option<PathBuf>,
    /// Try fewer values, and no endless query.
    pub quick: bool,
    /// A run folder for the map, with a scenario for each of its claims.
    pub out: Option<PathBuf>,
}

/// Finds out what each tool of a target can reveal, change and break.
pub async fn map(target: &Target, options: &MapOptions) -> Result<TargetInfo> {
    let policy = options.policy.as_deref().map(mapping::read_policy).transpose()?;
    let target = &mut target.clone();
    if let Some(name) = &options.fixture {
        let typed = Document { name: "command line".into(), folder: None, text: "".into() };
        target.fixtures = vec![Fixture::named(name, &typed, "--fixture")?];
    }
    let folder = options.out.as_deref().map(RunFolder::claim).transpose()?;
    let mut states = States::default();
    seed::own_fixture(target, &mut states, options.out.as_deref(), Purpose::Map)?;
    let fixture = target.fixtures.first().cloned().unwrap_or_else(Fixture::usual);
    let state = states.filled(target, &fixture, policy.as_ref())?;
    let subject =
        Subject { target, seeded: &state, routes: &[], run_folder: options.out.as_deref() };
    let survey = Survey {
        policy: policy.as_ref(),
        known: &[],
        quick: options.quick,
        endless_queries: !options.quick,
    };
    let profile = profile::learn(subject, Some(survey)).await?;
    let found = profile.exploration.clone();

    let mut info = TargetInfo {
        engine: Some(state.database.engine()),
        role: target.role_name(),
        coverage: found.coverage,
        map: Some(found.map.clone()),
        ..profile.describe(target.info())
    };
    profile.hosting.describe(&mut info);
    if let Some((folder, out)) = folder.zip(options.out.as_deref()) {
        let results = Results {
            format: FORMAT,
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            targets: vec![info.clone()],
            ..Results::default()
        };
        folder.write_map(&results)?;
        if !state.filling.script.is_empty() {
            let rows = out.join("rows.sql");
            fs::write(&rows, &state.filling.script).at("write", &rows)?;
        }
        write_scenarios(&out.join("scenarios"), &found.map, &fixture)?;
    }
    Ok(info)
}

/// Replaces the scenarios of an earlier map. Any other file there is left as it is.
fn write_scenarios(dir: &Path, map: &Map, fixture: &Fixture) -> Result<()> {
    fs::create_dir_all(dir).at("create", dir)?;
    for entry in dir.read_dir().at("list", dir)? {
        let path = entry.at("list", dir)?.path();
        if path.is_file()
            && fs::read_to_string(&path).is_ok_and(|text| text.starts_with(SCENARIO_HEADER))
        {
            fs::remove_file(&path).at("remove", &path)?;
        }
    }
    let fixture = match fixture {
        Fixture::File(path) => path.display().to_string(),
        built_in => built_in.name(),
    };
    for (name, text) in mapping::scenarios(map, &fixture) {
        let path = dir.join(name);
        if !path.exists() {
            fs::write(&path, text).at("write", &path)?;
        }
    }
    Ok(())
}
