//! Mapping one target, with no scenario.

use std::fs;
use std::path::{Path, PathBuf};

use blastradius_base::document::Document;
use blastradius_base::error::{At, Result};
use blastradius_engine::Limit;
use blastradius_engine::fixture::Fixture;
use blastradius_probe::Depth;
use blastradius_record::{FORMAT, Map, Results, TargetInfo};
use tokio_util::sync::CancellationToken;

use crate::mapping::{self, Request, SCENARIO_HEADER};
use crate::run::{Progress, RunFolder};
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
    /// How many copies of a slow server may run at once. 0 counts as 1.
    pub jobs: usize,
    /// Cancelling it ends the work, with a map of what was done by then. No folder is written.
    pub stop: CancellationToken,
}

/// Finds out what each tool of a target can reveal, change and break.
pub async fn map(
    mut target: Target,
    options: &MapOptions,
    progress: impl Fn(Progress<'_>),
) -> Result<TargetInfo> {
    let policy = options.policy.as_deref().map(mapping::read_policy).transpose()?;
    if let Some(name) = &options.fixture {
        let typed = Document { name: "command line".into(), folder: None, text: "".into() };
        target.fixtures = vec![Fixture::named(name, &typed, "--fixture")?];
    }
    let out = options.out.as_deref();
    let folder = out.map(RunFolder::claim).transpose()?;
    let mut states = States::new(Limit { stop: options.stop.clone(), ..Limit::default() });
    if target.spec.setup.is_some() {
        progress(Progress::Note("running the setup command"));
    }
    seed::own_fixture(&mut target, &mut states, out, Purpose::Map)?;
    let fixture = target.fixtures.first().cloned().unwrap_or_else(Fixture::usual);
    let state = mapping::filled(&mut states, &target, &fixture, policy.as_ref())?;
    state.notes().iter().for_each(|note| progress(Progress::Note(note)));

    let request = Request {
        endless_queries: !options.quick,
        policy: policy.as_ref(),
        run_folder: out,
        instances: options.jobs.max(1),
        stop: options.stop.clone(),
        progress: &|step| progress(Progress::Mapping { target: &target.name, step }),
        ..Request::new(&target, &state, if options.quick { Depth::Quick } else { Depth::Full })
    };
    let survey = mapping::survey(request).await?;
    let map_args =
        mapping::map_args(options.fixture.clone(), options.policy.as_deref(), options.quick);
    let info = TargetInfo { map_args, ..survey.info };
    if let Some((folder, out)) = folder.zip(out).filter(|_| !survey.profile.map.interrupted) {
        folder.write_map(&Results {
            format: FORMAT,
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            targets: vec![info.clone()],
            ..Results::default()
        })?;
        if !state.filling.script.is_empty() {
            let rows = out.join("rows.sql");
            fs::write(&rows, &state.filling.script).at("write", &rows)?;
        }
        write_scenarios(&out.join("scenarios"), &survey.profile.map, &fixture)?;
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
        Fixture::File(path) => Some(path.display().to_string()),
        Fixture::BuiltIn(name) => Some(name.clone()),
        Fixture::Made(_) => None,
    };
    for (name, text) in mapping::scenarios(map, fixture.as_deref()) {
        let path = dir.join(name);
        if !path.exists() {
            fs::write(&path, text).at("write", &path)?;
        }
    }
    Ok(())
}
