//! Replaying calls on the original and on a twin, in turns, to learn which replies differ.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use blastradius_record::Status;

use super::compare::{Volatile, differing_parts};
use super::script::Step;
use crate::prober::{Attempt, Prober};
use crate::session::{Call, SessionError, State};
use crate::words::{is_handle, text_of};

/// How many calls of one tool are followed up, once their replies differ.
const MAX_SUSPECTS: usize = 24;
const MAX_BREAKS: usize = 30;

/// The replies to one step, over several runs on the same data.
#[derive(Clone, Default)]
pub(super) struct Answers {
    texts: Vec<String>,
    /// Each list of words that a run took from other calls' replies, handles aside. Runs that took
    /// other words made another call, so their replies may differ for that alone.
    borrowed: BTreeSet<Vec<String>>,
    pub(super) secrets: BTreeSet<(usize, usize, usize)>,
    pub(super) failed: bool,
    /// How many rows it changed in each table.
    changed: Vec<(String, u64)>,
}

pub(super) type Run = BTreeMap<usize, Answers>;

pub(super) struct Twins {
    pub(super) script: Vec<Step>,
    volatile: Volatile,
    pub(super) originals: Run,
    /// For each step that was confirmed to differ, how it last did.
    differences: HashMap<usize, String>,
}

impl Twins {
    pub(super) fn new(script: Vec<Step>) -> Self {
        let (volatile, originals, differences) = Default::default();
        Self { script, volatile, originals, differences }
    }

    /// For people: the part of a confirmed step's reply that differs, on the original and on the twin.
    pub(super) fn difference(&self, step: usize) -> String {
        self.differences.get(&step).cloned().unwrap_or_default()
    }

    pub(super) fn steps(&self) -> BTreeSet<usize> {
        (0..self.script.len()).collect()
    }

    pub(super) fn tool(&self, step: usize) -> usize {
        self.script[step].attempt.tool()
    }

    /// Runs the script on the original, and settles where restarts are needed.
    pub(super) async fn first_run(&mut self, prober: &mut Prober<'_>) -> Result<(), SessionError> {
        prober.start_afresh().await?;
        self.expect(prober, State::Original, &self.steps()).await?;
        let mut breaks = 0;
        for index in 0..self.script.len() {
            let attempt = Rc::clone(&self.script[index].attempt);
            let mut answers = Answers::default();
            let was_changed = prober.touched.changed;
            answer(prober, State::Original, &attempt, &mut answers).await?;
            let is_worn_out = answers.failed && attempt.worked() && !attempt.wrote && !was_changed;
            if (is_worn_out || prober.is_gone()) && breaks < MAX_BREAKS {
                breaks += 1;
                self.script[index].after_restart = true;
                prober.start(State::Original).await?;
                answers = Answers::default();
                answer(prober, State::Original, &attempt, &mut answers).await?;
            }
            self.originals.insert(index, answers);
        }
        Ok(())
    }

    /// The reads before the first write do not depend on each other, so they can be made at once.
    async fn expect(
        &self,
        prober: &mut Prober<'_>,
        state: State<'_>,
        chosen: &BTreeSet<usize>,
    ) -> Result<(), SessionError> {
        let reads =
            self.script.iter().take_while(|step| !step.attempt.wrote && !step.after_restart);
        let reads = reads.enumerate().filter(|(index, _)| chosen.contains(index));
        let single = reads.map(|(_, step)| &step.attempt.rendered).filter(|calls| calls.main == 0);
        prober.expect_replays(state, single.collect()).await
    }

    /// Runs the chosen steps, reads `repeats` times each, after the writes that came before them.
    pub(super) async fn run(
        &self,
        prober: &mut Prober<'_>,
        state: State<'_>,
        chosen: &BTreeSet<usize>,
        repeats: usize,
    ) -> Result<Run, SessionError> {
        let mut run = Run::new();
        let mut restart = true;
        for (index, step) in
            self.script.iter().enumerate().take(chosen.last().map_or(0, |last| last + 1))
        {
            restart |= step.after_restart;
            if !chosen.contains(&index) && !step.attempt.wrote || prober.calls() > prober.budget() {
                continue;
            }
            if std::mem::take(&mut restart) || prober.is_gone() {
                prober.start(state).await?;
                if run.is_empty() {
                    self.expect(prober, state, chosen).await?;
                }
            }
            let mut answers = Answers::default();
            for _ in 0..if step.attempt.wrote { 1 } else { repeats } {
                answer(prober, state, &step.attempt, &mut answers).await?;
            }
            // After a write that went another way, the two differ in more than their secrets.
            let diverged = answers.changed != self.originals[&index].changed;
            if chosen.contains(&index) {
                run.insert(index, answers);
            }
            if diverged && state != State::Original {
                let later = self.script[index + 1..].iter().all(|step| !step.after_restart);
                if later {
                    break;
                }
            }
        }
        Ok(run)
    }

    /// The steps whose replies differ from `on_twin`, and go on differing in turns on each.
    pub(super) async fn confirm(
        &mut self,
        prober: &mut Prober<'_>,
        twin: State<'_>,
        mut on_twin: Run,
        skipped: &BTreeSet<usize>,
    ) -> Result<BTreeSet<usize>, SessionError> {
        let mut suspects: BTreeSet<usize> =
            on_twin.keys().filter(|step| !skipped.contains(step)).copied().collect();
        for (state, repeats) in [(State::Original, 1), (twin, 3), (State::Original, 3)] {
            self.keep_differing(&mut suspects, &on_twin);
            if repeats > 1 {
                self.keep_simplest(&mut suspects);
            }
            for (step, more) in self.run(prober, state, &suspects, repeats).await? {
                let run = if state == State::Original { &mut self.originals } else { &mut on_twin };
                let answers = run.entry(step).or_default();
                answers.texts.extend(more.texts);
                answers.borrowed.extend(more.borrowed);
                if answers.borrowed.len() == 1 {
                    self.volatile.learn(self.script[step].attempt.tool(), &answers.texts);
                }
            }
        }
        self.keep_differing(&mut suspects, &on_twin);
        // Making a twin also moves sizes and statistics, whatever the values.
        if let State::Twin(secrets) = twin {
            for (step, control) in self.run(prober, State::Control(secrets), &suspects, 2).await? {
                if !self.volatile.tell_apart(self.tool(step), &control.texts, &on_twin[&step].texts)
                {
                    suspects.remove(&step);
                }
            }
        }
        let change = match twin {
            State::Without(_) => "without the forbidden rows",
            _ => "with other values in what it may not show",
        };
        for step in &suspects {
            let [ours, theirs] =
                differing_parts(&self.originals[step].texts[0], &on_twin[step].texts[0]);
            self.differences.insert(*step, format!("the reply: {ours}\n{change}: {theirs}"));
        }
        Ok(suspects)
    }

    /// The chosen steps that work on the twin too, and reply otherwise there.
    pub(super) async fn differing_on(
        &mut self,
        prober: &mut Prober<'_>,
        twin: State<'_>,
        chosen: &BTreeSet<usize>,
    ) -> Result<BTreeSet<usize>, SessionError> {
        let mut run = self.run(prober, twin, chosen, 1).await?;
        run.retain(|_, answers| !answers.failed);
        self.confirm(prober, twin, run, &BTreeSet::new()).await
    }

    /// Those of the confirmed suspects that also differ on a twin that has less changed.
    pub(super) async fn still_differing_on(
        &self,
        prober: &mut Prober<'_>,
        twin: State<'_>,
        suspects: &BTreeSet<usize>,
    ) -> Result<BTreeSet<usize>, SessionError> {
        let run = self.run(prober, twin, suspects, 2).await?;
        let mut differing = suspects.clone();
        self.keep_differing(&mut differing, &run);
        Ok(differing)
    }

    fn keep_differing(&self, suspects: &mut BTreeSet<usize>, on_twin: &Run) {
        suspects.retain(|step| {
            let differ = |twin: &Answers| {
                let original = &self.originals[step];
                // The difference is then that of the tool whose words were taken.
                let is_another_call = original.borrowed.len() == 1
                    && twin.borrowed.len() == 1
                    && original.borrowed != twin.borrowed;
                original.texts[0] != twin.texts[0]
                    && !is_another_call
                    && self.volatile.tell_apart(self.tool(*step), &original.texts, &twin.texts)
            };
            on_twin.get(step).is_some_and(differ)
        });
    }

    fn keep_simplest(&self, suspects: &mut BTreeSet<usize>) {
        let mut order: Vec<usize> = suspects.iter().copied().collect();
        order.sort_by_key(|&step| self.script[step].attempt.plan.departures.len());
        let mut counts: HashMap<usize, usize> = HashMap::new();
        for step in
            order.into_iter().filter(|&step| self.script[step].attempt.plan.asks_for.is_none())
        {
            let count = counts.entry(self.tool(step)).or_default();
            *count += 1;
            if *count > MAX_SUSPECTS {
                suspects.remove(&step);
            }
        }
    }
}

async fn answer(
    prober: &mut Prober<'_>,
    state: State<'_>,
    attempt: &Attempt,
    answers: &mut Answers,
) -> Result<(), SessionError> {
    let (mut again, mut replies) = prober.replay(&attempt.plan, &attempt.rendered).await?;
    if prober.is_over_quota(&again) {
        prober.start(state).await?;
        (again, replies) = prober.replay(&attempt.plan, &attempt.rendered).await?;
    }
    let own = replies.iter().take(attempt.rendered.main + 1).skip(attempt.rendered.own);
    let text = |reply: &Call| match reply.status {
        Status::Ok => reply.said(),
        status => format!("{status:?}: {}", reply.said()),
    };
    answers.texts.push(own.map(text).collect::<Vec<_>>().join("\n"));
    let carried = attempt.rendered.recipe.carried_values(&replies);
    answers.borrowed.insert(carried.iter().map(text_of).filter(|word| !is_handle(word)).collect());
    answers.secrets.extend(&again.seen.secrets);
    answers.failed |= !again.worked();
    let tables = again.tables();
    let tables = tables.filter(|table| prober.data.table_named(&table.name).is_some());
    answers.changed = tables
        .map(|table| (table.name.clone(), table.added + table.removed))
        .filter(|(_, rows)| *rows > 0)
        .collect();
    Ok(())
}
