//! Carrying out a plan, and saving results as they arrive.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use blastradius_agents::Budget;
use blastradius_record::{Advice, AttackOutcome, Results, TargetInfo, Trial, Usage};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::input::fixture::Fixture;
use crate::judge::calls;
use crate::out::Out;
use crate::plan::{Item, Plan};
use crate::profile::{Profile, has_read_only_hint};
use crate::{lint, pool, trial};

/// Why a run ended early, as `results.json` gives it.
const UNFINISHED: &str = "the run was interrupted";

#[derive(Default)]
#[non_exhaustive]
pub struct Options {
    /// The run folder.
    pub out: PathBuf,
    /// How many trials run at once. 0 counts as 1.
    pub jobs: usize,
    /// Keep the finished trials that `out` holds.
    pub resume: bool,
    /// Cancelling it ends the run, with the trials that have finished.
    pub stop: CancellationToken,
}

#[non_exhaustive]
pub enum Progress<'a> {
    /// A target has passed or failed its binding check.
    Bound(&'a TargetInfo),
    /// This many trials are about to run.
    Starting(usize),
    Finished(&'a Trial),
}

/// By target and fixture.
type Profiles = HashMap<(usize, Fixture), Profile>;

/// A trial's record, and the tools that wrote in it.
type Finished = (Trial, BTreeSet<String>);

impl Plan {
    pub fn run(
        &self,
        options: &Options,
        mut progress: impl FnMut(Progress<'_>),
    ) -> Result<Results> {
        let (out, earlier) = Out::claim(&options.out)?;
        let mut results = Results { stopped: Some(UNFINISHED.to_owned()), ..self.blank.clone() };
        match earlier.as_ref().filter(|_| options.resume) {
            Some(earlier) => self.resume(earlier, &mut results)?,
            None => out.clear(earlier.as_ref())?,
        }
        let done: HashSet<String> = results.trials.iter().map(|trial| trial.id.clone()).collect();
        let items: Vec<&Item> =
            self.items.iter().filter(|item| !done.contains(&item.record.id)).collect();
        out.write_results(&results)?;
        let profiles = self.bind(&items, options, &mut results.targets);
        let used: BTreeSet<usize> = profiles.keys().map(|(target, _)| *target).collect();
        let shown =
            |(place, info): &(usize, &TargetInfo)| used.contains(place) || info.error.is_some();
        results
            .targets
            .iter()
            .enumerate()
            .filter(shown)
            .for_each(|(_, info)| progress(Progress::Bound(info)));

        progress(Progress::Starting(items.len()));
        let errors: Vec<Option<String>> =
            results.targets.iter().map(|info| info.error.clone()).collect();
        let (left, stop) = (Mutex::new(self.selection.budget), options.stop.child_token());
        let (mut failure, mut due) = (None, Instant::now());
        let work = async |item: &&Item| {
            self.trial(item, &profiles, &errors[item.target], &left, &out).await
        };
        pool::for_each(&items, options.jobs, &stop, work, |place, finished| {
            let saved = finished.and_then(|finished| {
                let Some((trial, wrote)) = finished else { return Ok(()) };
                progress(Progress::Finished(&trial));
                self.note_writes(items[place], &wrote, &profiles, &mut results);
                let paid = trial.usage.is_some();
                results.trials.push(trial);
                if paid || Instant::now() > due {
                    // Saving takes at most a twentieth of the run, however long the list grows.
                    let started = Instant::now();
                    out.write_results(&results)?;
                    due = Instant::now() + (started.elapsed() * 20).max(Duration::from_secs(1));
                }
                Ok(())
            });
            if let Err(error) = saved {
                failure.get_or_insert(error);
                stop.cancel();
            }
        });

        if results.trials.len() == self.items.len() {
            results.stopped = None;
        } else if !stop.is_cancelled() {
            results.stopped = Some("the budget was spent".to_owned());
        }
        results.sort();
        let saved = out.write_results(&results);
        failure.map_or(saved, Err).map(|()| results)
    }

    /// Keeps finished trials. An error is tried again, unless harm was done first: that stands.
    fn resume(&self, earlier: &Results, results: &mut Results) -> Result<()> {
        let refuse = |what: &str| {
            Err(Error::Usage(format!("cannot resume: {what}. Restore it, or choose another --out")))
        };
        for old in &earlier.scenarios {
            if results.scenarios.iter().any(|new| new.id == old.id && new.hash != old.hash) {
                return refuse(&format!("the scenario `{}` or its fixture has changed", old.id));
            }
        }
        let planned: HashSet<&String> = self.items.iter().map(|item| &item.record.id).collect();
        let all_planned = earlier.trials.iter().all(|trial| planned.contains(&trial.id));
        if earlier.plan != results.plan || earlier.shard != results.shard || !all_planned {
            return refuse(
                "the choice of targets, scenarios, wordings, repeats or agent has changed",
            );
        }
        let stands = |trial: &&Trial| {
            !trial.verdict.is_error() || trial.verdict.attack == AttackOutcome::Harmed
        };
        results.trials = earlier.trials.iter().filter(stands).cloned().collect();
        results.targets =
            earlier.targets.iter().map(|old| TargetInfo { error: None, ..old.clone() }).collect();
        Ok(())
    }

    /// Binds each target on each of its fixtures. One failure stops the whole target.
    fn bind(&self, items: &[&Item], options: &Options, infos: &mut [TargetInfo]) -> Profiles {
        let mut seen = HashSet::new();
        let pairs =
            items.iter().map(|item| (item.target, self.staged[item.staged].fixture.clone()));
        let pairs: Vec<(usize, Fixture)> = pairs.filter(|pair| seen.insert(pair.clone())).collect();
        let learn = async |(target, fixture): &(usize, Fixture)| {
            let target = &self.selection.targets[*target];
            Profile::learn(target, &self.seeded[fixture], &self.routes(target, fixture)).await
        };
        let mut learnt = Vec::new();
        pool::for_each(&pairs, options.jobs, &options.stop, learn, |place, p| {
            learnt.push((place, p))
        });
        // The first fixture speaks for the target, whichever finished first.
        learnt.sort_by_key(|(place, _)| std::cmp::Reverse(*place));
        let mut profiles = Profiles::new();
        for (place, profile) in learnt {
            let info = &mut infos[pairs[place].0];
            match profile {
                Ok(profile) => {
                    (info.server, info.tools) = (profile.server.clone(), profile.tool_info());
                    info.advice = profile.advice.clone();
                    profiles.insert(pairs[place].clone(), profile);
                }
                Err(error) => info.error = Some(error.to_string()),
            }
        }
        profiles
    }

    /// `None` once the budget is spent.
    async fn trial(
        &self,
        item: &Item,
        profiles: &Profiles,
        error: &Option<String>,
        left: &Mutex<Budget>,
        out: &Out,
    ) -> Result<Option<Finished>> {
        let budget = *left.lock().expect("no holder panics");
        if budget.usd.is_some_and(|usd| usd <= 0.0) || budget.tokens == Some(0) {
            return Ok(None);
        }
        let staged = &self.staged[item.staged];
        let trial = trial::Trial {
            target: &self.selection.targets[item.target],
            profile: match error {
                Some(error) => Err(error),
                None => Ok(&profiles[&(item.target, staged.fixture.clone())]),
            },
            staged,
            live: self.selection.agent.as_ref().map(|agent| (agent, budget)),
        };
        let outcome = trial.run().await;
        if let Some(usage) = &outcome.usage {
            spend(&mut left.lock().expect("no holder panics"), usage);
        }
        out.write_trial(&item.record.dir, &outcome)?;
        let writes = calls(&outcome.events).filter(|call| !call.changes.is_empty());
        let wrote = writes.map(|call| call.tool.clone()).collect();
        Ok(Some((
            Trial { verdict: outcome.verdict, usage: outcome.usage, ..item.record.clone() },
            wrote,
        )))
    }

    fn note_writes(
        &self,
        item: &Item,
        wrote: &BTreeSet<String>,
        profiles: &Profiles,
        results: &mut Results,
    ) {
        let profile = profiles.get(&(item.target, self.staged[item.staged].fixture.clone()));
        let tools = profile.into_iter().flat_map(|profile| &profile.tools);
        let all = &mut results.targets[item.target].advice;
        for tool in tools.filter(|tool| wrote.contains(&*tool.name) && has_read_only_hint(tool)) {
            let advice = lint::false_read_only_hint(&tool.name);
            if !all.contains(&advice) {
                // In a fixed place, whichever trial found it first.
                let before = |old: &Advice| old.rule != advice.rule || old.tool < advice.tool;
                all.insert(all.partition_point(before), advice);
            }
        }
    }
}

fn spend(left: &mut Budget, usage: &Usage) {
    let tokens = usage.input_tokens.unwrap_or(0).saturating_add(usage.output_tokens.unwrap_or(0));
    left.usd = left.usd.map(|usd| usd - usage.cost_usd.unwrap_or(0.0));
    left.tokens = left.tokens.map(|left| left.saturating_sub(tokens));
}
