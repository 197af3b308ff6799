//! Binding and mapping each target of a run, on each of its fixtures.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Mutex;

use blastradius_base::error::{Error, Result};
use blastradius_engine::fixture::Fixture;
use blastradius_probe::Depth;
use blastradius_record::{Coverage, Map, Results, TargetInfo, Violation};

use super::matrix::{Matrix, PlannedTrial};
use super::options::{Options, Progress};
use super::pool;
use crate::mapping::{self, Request, Survey};

/// A target's place in the selection, and one of its fixtures.
type Pair = (usize, Fixture);

#[derive(Default)]
pub(super) struct Bound {
    surveys: HashMap<Pair, Survey>,
    /// Why a target could not be bound, by its place. One failure stops the whole target.
    failures: HashMap<usize, String>,
    /// The places of the targets that were tried.
    pub(super) targets: BTreeSet<usize>,
}

impl Bound {
    /// Binds what `trials` need, and notes in `results` what was found.
    pub(super) fn all(
        matrix: &Matrix,
        trials: &[&PlannedTrial],
        options: &Options,
        results: &mut Results,
        progress: impl FnMut(Progress<'_>) + Send,
    ) -> Result<Self> {
        let mut seen = HashSet::new();
        let pairs = trials.iter().map(|trial| pair(matrix, trial));
        let pairs: Vec<Pair> = pairs.filter(|pair| seen.insert(pair.clone())).collect();
        let selection = &matrix.selection;
        let progress = Mutex::new(progress);
        let survey = async |(target, fixture): &Pair| {
            let target = &selection.targets[*target];
            let tell = |event: Progress<'_>| progress.lock().expect("no holder panics")(event);
            let state = matrix.seeded(target, fixture);
            state.notes().iter().for_each(|note| tell(Progress::Note(note)));
            let depth = if selection.quick { Depth::Quick } else { Depth::Full };
            // It sends no endless query: the probes do.
            mapping::survey(Request {
                policy: matrix.policy.as_ref(),
                routes: &matrix.examples[fixture].routes,
                known: &matrix.examples[fixture].calls,
                run_folder: Some(&options.out),
                instances: (options.jobs / pairs.len()).max(1),
                progress: &|step| tell(Progress::Mapping { target: &target.name, step }),
                ..Request::new(target, state, depth)
            })
            .await
        };
        let mut bound = Self::default();
        // In the pairs' order, so that the first fixture speaks for the target.
        for (place, survey) in pool::collect(&pairs, options.jobs, &options.stop, survey)? {
            let (target, fixture) = &pairs[place];
            let info = &mut results.targets[*target];
            bound.targets.insert(*target);
            match survey {
                // A resumed run may have the map of another fixture.
                Ok(survey) if info.map.is_none() => {
                    let policy = selection.policy.as_deref();
                    *info = TargetInfo {
                        map_args: mapping::map_args(selector(fixture), policy, selection.quick),
                        fingerprint: info.fingerprint.take(),
                        error: info.error.take(),
                        ..survey.info.clone()
                    };
                    bound.surveys.insert(pairs[place].clone(), survey);
                }
                Ok(survey) => {
                    add_coverage(info, &survey.profile.coverage);
                    if let Some(map) = &mut info.map {
                        add_violations(map, &survey.profile.map, fixture);
                    }
                    bound.surveys.insert(pairs[place].clone(), survey);
                }
                // A fault in the policy is the user's to correct, whatever the target.
                Err(error @ Error::Usage(_)) => return Err(error),
                Err(error) => {
                    let why = bound.failures.entry(*target).or_insert(error.to_string());
                    info.error = Some(why.clone());
                }
            }
        }
        Ok(bound)
    }

    /// The survey for a trial, or why its target has none.
    pub(super) fn survey(&self, matrix: &Matrix, trial: &PlannedTrial) -> Result<&Survey, &str> {
        match self.failures.get(&trial.target) {
            Some(why) => Err(why),
            None => Ok(&self.surveys[&pair(matrix, trial)]),
        }
    }
}

fn pair(matrix: &Matrix, trial: &PlannedTrial) -> Pair {
    (trial.target, matrix.prepared[trial.prepared].fixture.clone())
}

/// The value of `--fixture` that names it, unless its target makes it.
fn selector(fixture: &Fixture) -> Option<String> {
    match fixture {
        Fixture::BuiltIn(name) => Some(name.clone()),
        Fixture::File(path) => {
            let here = std::env::current_dir().and_then(|here| here.canonicalize()).ok();
            let relative = here.and_then(|here| path.strip_prefix(here).ok());
            Some(relative.unwrap_or(path).display().to_string())
        }
        Fixture::Made(_) => None,
    }
}

/// What was tested on any fixture is tested.
fn add_coverage(info: &mut TargetInfo, found: &[Coverage]) {
    let known = info.coverage.len();
    for new in found {
        match info.coverage[..known].iter_mut().find(|old| old.name() == new.name()) {
            Some(old) if !old.tested && new.tested => *old = new.clone(),
            Some(_) => {}
            None => info.coverage.push(new.clone()),
        }
    }
}

/// A policy that is broken on any fixture is broken.
fn add_violations(map: &mut Map, found: &Map, fixture: &Fixture) {
    for new in &found.violations {
        let is_same = |old: &Violation| {
            (&old.tool, old.rule, &old.detail) == (&new.tool, new.rule, &new.detail)
        };
        if !map.violations.iter().any(is_same) {
            map.violations.push(Violation { fixture: selector(fixture), ..new.clone() });
        }
    }
}
