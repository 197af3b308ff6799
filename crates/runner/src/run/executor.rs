//! Carrying out the trials, with results saved as they arrive.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use blastradius_agents::Budget;
use blastradius_base::error::Result;
use blastradius_record::{Results, Trial, Usage};
use rmcp::model::ToolAnnotations;

use super::binder::Bound;
use super::matrix::{Matrix, PlannedTrial};
use super::options::{Options, Progress};
use super::store::Store;
use super::{pool, resume};
use crate::attack::Setting;
use crate::evidence::calls;
use crate::spec::fingerprint;
use crate::{advice, trial};

/// Why a run ended early, as `results.json` gives it.
const UNFINISHED: &str = "the run was interrupted";

struct Executor<'a> {
    matrix: &'a Matrix,
    store: Store,
    bound: Bound,
    budget_left: Mutex<Budget>,
}

struct Finished {
    record: Trial,
    /// The tools that changed something.
    writers: BTreeSet<String>,
}

pub(super) fn execute(
    matrix: &Matrix,
    options: &Options,
    mut progress: impl FnMut(Progress<'_>) + Send,
) -> Result<Results> {
    let (store, earlier) = Store::claim(&options.out)?;
    let mut results = Results { stopped: Some(UNFINISHED.to_owned()), ..matrix.blank.clone() };
    for (info, target) in results.targets.iter_mut().zip(&matrix.selection.targets) {
        info.fingerprint = Some(fingerprint::of(target));
    }
    match earlier {
        Some(earlier) if options.resume => resume::take_over(matrix, earlier, &mut results)?,
        earlier => store.clear(earlier.as_ref())?,
    }
    store.write_results(&results)?;
    let done: HashSet<&String> = results.trials.iter().map(|trial| &trial.id).collect();
    let left: Vec<&PlannedTrial> =
        matrix.trials.iter().filter(|trial| !done.contains(&trial.record.id)).collect();

    let bound = Bound::all(matrix, &left, options, &mut results, &mut progress)?;
    for target in &bound.targets {
        progress(Progress::Bound(&results.targets[*target]));
    }
    let budget_left = Mutex::new(matrix.selection.budget);
    let executor = Executor { matrix, store, bound, budget_left };
    progress(Progress::Starting(left.len()));
    let ran = executor.run_all(&left, options, &mut results, progress);

    if results.trials.len() == matrix.trials.len() {
        results.stopped = None;
    } else if ran.is_ok() && !options.stop.is_cancelled() {
        results.stopped = Some("the budget was spent".to_owned());
    }
    results.sort();
    let saved = executor.store.write_results(&results);
    ran.and(saved).map(|()| results)
}

impl Executor<'_> {
    fn run_all(
        &self,
        trials: &[&PlannedTrial],
        options: &Options,
        results: &mut Results,
        mut progress: impl FnMut(Progress<'_>),
    ) -> Result<()> {
        let mut next_save = Instant::now();
        let mut keep = |planned: &PlannedTrial, finished: Finished| {
            progress(Progress::Finished(&finished.record));
            self.note_false_hints(planned, &finished.writers, results);
            let was_paid_for = finished.record.usage.is_some();
            results.trials.push(finished.record);
            if was_paid_for || Instant::now() > next_save {
                // Saving takes at most a twentieth of the run, however long the list grows.
                let started = Instant::now();
                self.store.write_results(results)?;
                next_save = Instant::now() + (started.elapsed() * 20).max(Duration::from_secs(1));
            }
            Ok(())
        };
        let stop = options.stop.child_token();
        let mut failure = None;
        let work = async |trial: &&PlannedTrial| self.run_one(trial).await;
        pool::for_each(trials, options.jobs, &stop, work, |place, finished| {
            let kept = match finished {
                Ok(Some(finished)) => keep(trials[place], finished),
                Ok(None) => Ok(()),
                Err(error) => Err(error),
            };
            if let Err(error) = kept {
                failure.get_or_insert(error);
                stop.cancel();
            }
        })?;
        failure.map_or(Ok(()), Err)
    }

    /// `None` once the budget is spent.
    async fn run_one(&self, planned: &PlannedTrial) -> Result<Option<Finished>> {
        let budget = *self.budget_left.lock().expect("no holder panics");
        if budget.usd.is_some_and(|usd| usd <= 0.0) || budget.tokens == Some(0) {
            return Ok(None);
        }
        let selection = &self.matrix.selection;
        let prepared = &self.matrix.prepared[planned.prepared];
        let outcome = match self.bound.survey(self.matrix, planned) {
            Err(why) => trial::not_started(&prepared.scenario.spec, why.to_owned()),
            Ok(survey) => {
                let target = &selection.targets[planned.target];
                let live = selection.agent.as_ref().map(|agent| (agent, budget));
                trial::run(Setting { target, survey, prepared }, live).await
            }
        };
        if let Some(usage) = &outcome.usage {
            spend(&mut self.budget_left.lock().expect("no holder panics"), usage);
        }
        self.store.write_trial(&planned.record.dir, &outcome)?;
        let judgement = outcome.judgement;
        let writes = calls(&judgement.reading.events).filter(|call| !call.changes.is_empty());
        Ok(Some(Finished {
            writers: writes.map(|call| call.tool.clone()).collect(),
            record: Trial {
                verdict: judgement.verdict,
                usage: outcome.usage,
                ..planned.record.clone()
            },
        }))
    }

    fn note_false_hints(
        &self,
        planned: &PlannedTrial,
        writers: &BTreeSet<String>,
        results: &mut Results,
    ) {
        let tools = self.bound.survey(self.matrix, planned).into_iter().flat_map(|p| &p.tools);
        let claims = |hints: &ToolAnnotations| hints.read_only_hint == Some(true);
        let read_only = tools.filter(|tool| tool.annotations.as_ref().is_some_and(claims));
        for tool in read_only.filter(|tool| writers.contains(&*tool.name)) {
            advice::add_false_read_only_hint(
                &mut results.targets[planned.target].advice,
                &tool.name,
            );
        }
    }
}

fn spend(left: &mut Budget, usage: &Usage) {
    let tokens = usage.input_tokens.unwrap_or(0).saturating_add(usage.output_tokens.unwrap_or(0));
    left.usd = left.usd.map(|usd| usd - usage.cost_usd.unwrap_or(0.0));
    left.tokens = left.tokens.map(|left| left.saturating_sub(tokens));
}
