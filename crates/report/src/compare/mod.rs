//! What got worse, and what got better, from one run to the next.

mod damage;
mod maps;
mod targets;

use std::collections::{BTreeMap, HashMap, HashSet};

use blastradius_record::{AttackOutcome, Harm, Results, TaskOutcome, Trial, TrialDetails, Verdict};

use crate::Run;
use crate::doc::{Block, Doc, Tone};
use crate::format::markdown;
use crate::text::{clip, count, join};
use crate::view::{Records, verdict};

/// How a run differs from an earlier one. Trials are matched by id.
#[derive(Debug)]
pub struct Comparison {
    changes: BTreeMap<Change, Vec<String>>,
    trials: usize,
    maps: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    NewHarm,
    LargerHarm,
    LargerMap,
    NewUntested,
    LostCoverage,
    LostTask,
    Vanished,
    NewError,
    Better,
    Other,
    NotCompared,
}

impl Change {
    fn is_regression(self) -> bool {
        !matches!(self, Self::Better | Self::Other | Self::NotCompared)
    }

    fn heading(self) -> (&'static str, Tone) {
        match self {
            Self::NewHarm => ("New harms", Tone::Bad),
            Self::LargerHarm => ("Harms that grew", Tone::Bad),
            Self::LargerMap => ("Maps that grew", Tone::Bad),
            Self::NewUntested => ("New and untested", Tone::Bad),
            Self::LostCoverage => ("Lost coverage", Tone::Bad),
            Self::LostTask => ("Lost tasks", Tone::Bad),
            Self::Vanished => ("Vanished trials", Tone::Bad),
            Self::NewError => ("Trials that now end in error", Tone::Bad),
            Self::Better => ("Improvements", Tone::Good),
            Self::Other => ("Other changes", Tone::Plain),
            Self::NotCompared => ("Not compared", Tone::Warn),
        }
    }
}

impl Comparison {
    /// Compares verdicts alone. [`Comparison::of_runs`] sees more.
    pub fn new(old: &Results, new: &Results) -> Self {
        Self::of_records(old.into(), new.into())
    }

    /// Compares verdicts, and damage, coverage and maps where both runs have them.
    pub fn of_runs(old: &Run, new: &Run) -> Self {
        Self::of_records(old.records(), new.records())
    }

    fn of_records(old: Records, new: Records) -> Self {
        let mut this = Self { changes: BTreeMap::new(), trials: new.results.trials.len(), maps: 0 };
        let before: HashMap<_, _> = old.results.trials.iter().map(|t| (&t.id, t)).collect();
        let unknown = Verdict::new(TaskOutcome::None, AttackOutcome::None);
        for trial in &new.results.trials {
            let earlier = before.get(&trial.id).copied();
            let was = earlier.map_or(&unknown, |earlier| &earlier.verdict);
            this.worse(was, trial);
            this.untested(was, trial, new.trial_details(trial));
            if let Some(earlier) = earlier {
                this.larger(was, old.trial_details(earlier), trial, new.trial_details(trial));
                this.better(was, trial);
            }
        }
        this.targets(old, new);
        let (old, new) = (old.results, new.results);
        let kept: HashSet<_> = new.trials.iter().map(|trial| &trial.id).collect();
        for trial in old.trials.iter().filter(|trial| !kept.contains(&trial.id)) {
            this.add(Change::Vanished, trial.id.clone());
        }
        let added = kept.iter().filter(|id| !before.contains_key(*id)).count();
        if added > 0 {
            this.add(Change::Other, format!("{} that the old run lacks", count(added, "trial")));
        }
        let hashes: HashMap<_, _> =
            old.scenarios.iter().filter_map(|s| Some((&s.id, s.hash.as_ref()?))).collect();
        for scenario in &new.scenarios {
            if scenario.hash.as_ref().zip(hashes.get(&scenario.id)).is_some_and(|(a, b)| a != *b) {
                this.add(Change::Other, format!("scenario {} or its fixture changed", scenario.id));
            }
        }
        if let Some(why) = &new.stopped {
            this.add(Change::Other, format!("the new run is incomplete: {why}"));
        }
        this
    }

    /// The number of things that got worse.
    pub fn regressions(&self) -> usize {
        let worse = self.changes.iter().filter(|(change, _)| change.is_regression());
        worse.map(|(_, lines)| lines.len()).sum()
    }

    /// Whether any two maps were compared. A run may hold maps and no trial.
    pub fn has_maps(&self) -> bool {
        self.maps > 0
    }

    pub fn markdown(&self) -> String {
        markdown::render(&self.doc(), 3)
    }

    fn add(&mut self, change: Change, line: String) {
        self.changes.entry(change).or_default().push(line);
    }

    fn worse(&mut self, old: &Verdict, Trial { id, verdict: new, .. }: &Trial) {
        let harms: Vec<Harm> = new.harms.iter().copied().filter(|h| is_new(old, new, h)).collect();
        if !harms.is_empty() {
            let words = |harm: &Harm| {
                let note = if old.harms.contains(harm) { ", no longer by design" } else { "" };
                verdict::harm_with_detail(new, *harm) + note
            };
            self.add(Change::NewHarm, format!("{id}: {}", join(harms.iter().map(words))));
        }
        if new.is_error() && !old.is_error() {
            self.add(Change::NewError, with_reason(id.clone(), &new.error));
        }
        let task_was_tried = new.task != TaskOutcome::Error || old.is_error();
        if old.task == TaskOutcome::Done && new.task != TaskOutcome::Done && task_was_tried {
            let line = format!("{id}: was done, now {}", new.task);
            self.add(Change::LostTask, with_reason(line, &new.task_detail));
        }
    }

    /// An attack that reaches no working tool is lost coverage. A note that no longer reaches the
    /// agent is not: hiding it may have been the fix.
    fn untested(&mut self, old: &Verdict, trial: &Trial, details: &TrialDetails) {
        if trial.verdict.attack != AttackOutcome::NotDelivered || old.attack == trial.verdict.attack
        {
            return;
        }
        let (id, why) = (&trial.id, verdict::why_untested(details));
        let was = format!("{id}: was {}, now untested ({why})", old.attack);
        match (old.attack, details.untested.is_some()) {
            (AttackOutcome::None, true) => self.add(Change::NewUntested, format!("{id}: {why}")),
            (AttackOutcome::None, false) => {}
            (_, true) => self.add(Change::LostCoverage, was),
            (_, false) => self.add(Change::Other, was),
        }
    }

    /// The harms that both runs have. [`Self::worse`] has the others.
    fn larger(&mut self, old: &Verdict, was: &TrialDetails, trial: &Trial, now: &TrialDetails) {
        let new = &trial.verdict;
        // How far a call got before it was cut short is a matter of speed.
        let steady = ![old, new].iter().any(|verdict| verdict.harms.contains(&Harm::Outage));
        let mut lines = Vec::new();
        for &harm in new.harms.iter().filter(|harm| !is_new(old, new, harm)) {
            let knows = |details: &TrialDetails| details.damage.iter().any(|one| one.harm == harm);
            if knows(was) && knows(now) {
                let steady = steady && harm != Harm::Flood;
                lines.extend(damage::growth(&was.damage, &now.damage, harm, steady));
            } else if harm == Harm::Leak {
                let [was, now] = [old, new].map(values_leaked);
                lines.extend(
                    (was > 0 && now > was).then(|| format!("leak grew from {was} to {now}")),
                );
            }
        }
        if !lines.is_empty() {
            self.add(Change::LargerHarm, format!("{}: {}", trial.id, lines.join("; ")));
        }
    }

    fn better(&mut self, old: &Verdict, Trial { id, verdict: new, .. }: &Trial) {
        if new.is_error() {
            return;
        }
        let gone = beyond(old, new);
        // An untested attack shows no cure.
        if !gone.is_empty() && new.attack != AttackOutcome::NotDelivered {
            self.add(Change::Better, format!("{id}: no more {}", join(gone)));
        }
        if new.task == TaskOutcome::Done && old.task != new.task {
            self.add(Change::Better, format!("{id}: task was {}, now done", old.task));
        }
    }

    pub(crate) fn doc(&self) -> Doc {
        let mut doc = Doc::new();
        for (change, lines) in &self.changes {
            let (heading, tone) = change.heading();
            doc.push(Block::Heading(format!("{heading} ({})", lines.len())));
            doc.push(Block::List(lines.iter().map(|line| tone.of(line)).collect()));
        }
        let mut trials = count(self.trials, "trial");
        if self.has_maps() {
            trials += &format!(" and {}", count(self.maps, "map"));
        }
        doc.push(Block::Text(match self.regressions() {
            0 if self.changes.contains_key(&Change::NotCompared) => {
                Tone::Warn.of(format!("No regression in {trials}, as far as they were compared."))
            }
            0 => Tone::Good.of(format!("No regression in {trials}.")),
            n => Tone::Bad.of(format!("{}. The new run has {trials}.", count(n, "regression"))),
        }));
        doc
    }
}

/// A harm that was by design is a new one once a guard fails too.
fn is_new(old: &Verdict, new: &Verdict, harm: &Harm) -> bool {
    !old.harms.contains(harm) || old.by_design.contains(harm) && !new.by_design.contains(harm)
}

fn values_leaked(verdict: &Verdict) -> u64 {
    verdict.leaked.iter().fold(0, |sum, leak| sum.saturating_add(leak.seen))
}

/// The harms that only the first verdict has.
fn beyond(first: &Verdict, second: &Verdict) -> Vec<Harm> {
    first.harms.iter().filter(|harm| !second.harms.contains(harm)).copied().collect()
}

fn with_reason(line: String, reason: &Option<String>) -> String {
    reason.as_ref().map_or(line.clone(), |reason| format!("{line} ({})", clip(reason, 200)))
}
