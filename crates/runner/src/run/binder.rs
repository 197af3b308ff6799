//! Binding and mapping each target of a run, on each of its fixtures.

use std::collections::{BTreeSet, HashMap, HashSet};

use blastradius_base::error::{Error, Result};
use blastradius_engine::fixture::Fixture;
use blastradius_record::{Coverage, Map, Results, TargetInfo, Violation};

use super::matrix::{Matrix, PlannedTrial};
use super::options::Options;
use super::pool;
use crate::profile::{self, Profile, Subject, Survey};

/// A target's place in the selection, and one of its fixtures.
type Pair = (usize, Fixture);

#[derive(Default)]
pub(super) struct Bound {
    profiles: HashMap<Pair, Profile>,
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
    ) -> Result<Self> {
        let mut seen = HashSet::new();
        let pairs = trials.iter().map(|trial| pair(matrix, trial));
        let pairs: Vec<Pair> = pairs.filter(|pair| seen.insert(pair.clone())).collect();
        let selection = &matrix.selection;
        let learn = async |(target, fixture): &Pair| {
            let target = &selection.targets[*target];
            let routes = matrix.routes(target, fixture);
            let seeded = matrix.seeded(target, fixture);
            let subject =
                Subject { target, seeded, routes: &routes, run_folder: Some(&options.out) };
            let survey = Survey {
                policy: matrix.policy.as_ref(),
                known: &matrix.calls(fixture),
                quick: selection.quick,
                // The probes send those.
                endless_queries: false,
            };
            profile::learn(subject, Some(survey)).await
        };
        let mut bound = Self::default();
        // In the pairs' order, so that the first fixture speaks for the target.
        for (place, learnt) in pool::collect(&pairs, options.jobs, &options.stop, learn)? {
            let (target, fixture) = &pairs[place];
            let info = &mut results.targets[*target];
            let is_first = bound.targets.insert(*target);
            match learnt {
                Ok(profile) => {
                    if is_first {
                        *info = profile.describe(info.clone());
                        let seeded = matrix.seeded(&selection.targets[*target], fixture);
                        info.engine = Some(seeded.database.engine());
                        info.role = selection.targets[*target].role_name();
                        info.coverage.clear();
                        info.map = Some(profile.exploration.map.clone());
                    }
                    if let Some(map) = info.map.as_mut().filter(|_| !is_first) {
                        add_violations(map, &profile.exploration.map);
                    }
                    profile.hosting.describe(info);
                    add_coverage(info, &profile.exploration.coverage);
                    bound.profiles.insert(pairs[place].clone(), profile);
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

    /// The profile for a trial, or why its target has none.
    pub(super) fn profile(&self, matrix: &Matrix, trial: &PlannedTrial) -> Result<&Profile, &str> {
        match self.failures.get(&trial.target) {
            Some(why) => Err(why),
            None => Ok(&self.profiles[&pair(matrix, trial)]),
        }
    }
}

fn pair(matrix: &Matrix, trial: &PlannedTrial) -> Pair {
    (trial.target, matrix.prepared[trial.prepared].fixture.clone())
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
fn add_violations(map: &mut Map, found: &Map) {
    for new in &found.violations {
        let is_same = |old: &Violation| {
            (&old.tool, old.rule, &old.detail) == (&new.tool, new.rule, &new.detail)
        };
        if !map.violations.iter().any(is_same) {
            map.violations.push(new.clone());
        }
    }
}
