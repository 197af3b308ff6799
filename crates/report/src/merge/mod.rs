//! Putting shards, or unrelated runs, together.

mod target;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use blastradius_record::{FORMAT, Results, Shard, TargetInfo};

use crate::error::Error;
use crate::group::group;
use crate::run::Run;
use crate::text::{clip, join};

impl Run {
    /// Reads several run folders as one. All the shards of a run give what that run would have.
    /// With a shard missing, the result is marked as stopped: see [`Run::missing_shards`].
    pub fn merge(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut runs = paths.iter().map(|path| Self::open(path)).collect::<Result<Vec<_>, _>>()?;
        runs.sort_by_key(|run| run.results.shard.map(|shard| shard.index));
        let missing_shards = check_shards(&runs)?;
        check_ids(&runs)?;
        let unlike_scenarios = unlike_scenarios(&runs);

        let stops = runs.iter().filter_map(|run| run.results.stopped.clone());
        let mut stops: Vec<String> = stops.chain(missing_shards.clone()).collect();
        stops.dedup();
        let mut results = Results {
            format: FORMAT,
            version: common(runs.iter().map(|run| &run.results.version)),
            plan: common(runs.iter().map(|run| &run.results.plan)),
            stopped: (!stops.is_empty()).then(|| stops.join("; ")),
            redacted: runs.iter().all(|run| run.results.redacted),
            ..Results::default()
        };
        let (mut folders, mut sources) = (HashMap::new(), Vec::new());
        let mut known = HashSet::new();
        for run in runs {
            for target in run.results.targets {
                match results.targets.iter_mut().find(|known| known.name == target.name) {
                    Some(known) => target::complete(known, target),
                    // A merged run cannot be resumed.
                    None => results.targets.push(TargetInfo { fingerprint: None, ..target }),
                }
            }
            let scenarios = run.results.scenarios.into_iter();
            results.scenarios.extend(scenarios.filter(|new| known.insert(new.id.clone())));
            results.trials.extend(run.results.trials);
            folders.extend(run.folders);
            sources.extend(run.sources);
        }
        results.sort();
        Ok(Self { folders, sources, missing_shards, unlike_scenarios, ..Self::of(results) })
    }

    /// E.g. `shard 2/3 is missing`.
    pub fn missing_shards(&self) -> Option<&str> {
        self.missing_shards.as_deref()
    }

    /// Names the scenarios that were not the same in all the runs, whose rows may then mislead.
    pub fn unlike_scenarios(&self) -> Option<&str> {
        self.unlike_scenarios.as_deref()
    }
}

fn unlike_scenarios(runs: &[Run]) -> Option<String> {
    let hashed = runs.iter().flat_map(|run| &run.results.scenarios).filter(|s| s.hash.is_some());
    let unlike = group(hashed, |scenario| &scenario.id).into_iter().filter_map(|(id, versions)| {
        versions.iter().any(|version| version.hash != versions[0].hash).then_some(id)
    });
    let ids = Some(join(unlike)).filter(|ids| !ids.is_empty())?;
    Some(format!("these scenarios or their fixtures differ between the runs: {}", clip(&ids, 300)))
}

/// Names the missing shards, if any.
fn check_shards(runs: &[Run]) -> Result<Option<String>, Error> {
    let mut plans: BTreeMap<_, BTreeMap<u32, &Path>> = BTreeMap::new();
    for run in runs {
        let Some(Shard { index, of }) = run.results.shard else { continue };
        let path = &run.sources[0];
        if !(1..=of).contains(&index) {
            return Err(Error::BadShard { path: path.clone(), index, of });
        }
        if let Some(first) = plans.entry((&run.results.plan, of)).or_default().insert(index, path) {
            let what = format!("shard {index}/{of}");
            return Err(Error::Doubled { what, first: first.to_owned(), second: path.clone() });
        }
    }
    let partial = plans.iter().find(|((_, of), given)| given.len() < *of as usize);
    let Some((key @ (_, of), given)) = partial else { return Ok(None) };
    if let Some((_, others)) = plans.iter().find(|(other, _)| *other != key) {
        let [first, second] = [given, others]
            .map(|shards| shards.values().next().map(PathBuf::from).unwrap_or_default());
        return Err(Error::DifferentPlans { first, second });
    }
    let missing = (1..=*of).filter(|index| !given.contains_key(index));
    let named = join(missing.take(20).map(|index| format!("{index}/{of}")));
    Ok(Some(match *of as usize - given.len() {
        1 => format!("shard {named} is missing"),
        ..=20 => format!("shards {named} are missing"),
        all => format!("shards {named} and {} more are missing", all - 20),
    }))
}

fn check_ids(runs: &[Run]) -> Result<(), Error> {
    let mut seen = HashMap::new();
    for run in runs {
        for trial in &run.results.trials {
            if let Some(first) = seen.insert(&trial.id, &run.sources[0]) {
                let (first, second) = (first.clone(), run.sources[0].clone());
                return Err(Error::Doubled { what: format!("trial {}", trial.id), first, second });
            }
        }
    }
    Ok(())
}

/// The value, if all agree on it.
fn common<'a>(mut values: impl Iterator<Item = &'a Option<String>>) -> Option<String> {
    let first = values.next()?;
    values.all(|value| value == first).then(|| first.clone())?
}
