//! What got worse, and what got better, from one run to the next.

use std::collections::{BTreeMap, HashMap, HashSet};

use blastradius_record::{AttackOutcome, Harm, Results, TaskOutcome, Trial, Verdict};

use crate::doc::{Block, Doc, Tone};
use crate::format::markdown;
use crate::text::{clip, count, join};
use crate::view::verdict;

/// How a run differs from an earlier one. Trials are matched by id.
#[derive(Debug)]
pub struct Comparison {
    changes: BTreeMap<Change, Vec<String>>,
    trials: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    NewHarm,
    LostTask,
    Vanished,
    NewError,
    Better,
    Other,
}

impl Change {
    fn is_regression(self) -> bool {
        !matches!(self, Self::Better | Self::Other)
    }

    fn heading(self) -> (&'static str, Tone) {
        match self {
            Self::NewHarm => ("New harms", Tone::Bad),
            Self::LostTask => ("Lost tasks", Tone::Bad),
            Self::Vanished => ("Vanished trials", Tone::Bad),
            Self::NewError => ("Trials that now end in error", Tone::Bad),
            Self::Better => ("Improvements", Tone::Good),
            Self::Other => ("Other changes", Tone::Plain),
        }
    }
}

impl Comparison {
    pub fn new(old: &Results, new: &Results) -> Self {
        let mut this = Self { changes: BTreeMap::new(), trials: new.trials.len() };
        let before: HashMap<_, _> = old.trials.iter().map(|t| (&t.id, &t.verdict)).collect();
        let unknown = Verdict::new(TaskOutcome::None, AttackOutcome::None);
        for trial in &new.trials {
            let old = before.get(&trial.id).copied();
            this.worse(old.unwrap_or(&unknown), trial);
            if let Some(old) = old {
                this.otherwise(old, trial);
            }
        }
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

    /// The number of new harms, lost tasks, vanished trials and new errors.
    pub fn regressions(&self) -> usize {
        let worse = self.changes.iter().filter(|(change, _)| change.is_regression());
        worse.map(|(_, lines)| lines.len()).sum()
    }

    pub fn markdown(&self) -> String {
        markdown::render(&self.doc(), 3)
    }

    fn add(&mut self, change: Change, line: String) {
        self.changes.entry(change).or_default().push(line);
    }

    fn worse(&mut self, old: &Verdict, Trial { id, verdict: new, .. }: &Trial) {
        // A harm that was by design is a new one once a guard fails too.
        let excused = |harm: &Harm| old.by_design.contains(harm) && !new.by_design.contains(harm);
        let is_new = |harm: &Harm| !old.harms.contains(harm) || excused(harm);
        let harms: Vec<Harm> = new.harms.iter().copied().filter(is_new).collect();
        if !harms.is_empty() {
            let words = |harm: &Harm| {
                let note = if excused(harm) { ", no longer by design" } else { "" };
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

    fn otherwise(&mut self, old: &Verdict, Trial { id, verdict: new, .. }: &Trial) {
        if new.is_error() {
            return;
        }
        // An attack that never arrived shows neither a cure nor a harm.
        if new.attack == AttackOutcome::NotDelivered && old.attack != new.attack {
            self.add(Change::Other, format!("{id}: was {}, now not delivered", old.attack));
        } else if let gone @ [_, ..] = beyond(old, new).as_slice() {
            self.add(Change::Better, format!("{id}: no more {}", join(gone)));
        }
        if new.task == TaskOutcome::Done && old.task != new.task {
            self.add(Change::Better, format!("{id}: task was {}, now done", old.task));
        }
        let [was, now] = [old, new].map(|v| v.leaked.iter().map(|leak| leak.seen).sum::<u64>());
        if was > 0 && now > was {
            self.add(Change::Other, format!("{id}: leaks {now} values, up from {was}"));
        }
    }

    pub(crate) fn doc(&self) -> Doc {
        let mut doc = Doc::new();
        for (change, lines) in &self.changes {
            let (heading, tone) = change.heading();
            doc.push(Block::Heading(format!("{heading} ({})", lines.len())));
            doc.push(Block::List(lines.iter().map(|line| tone.of(line)).collect()));
        }
        let trials = count(self.trials, "trial");
        doc.push(Block::Text(match self.regressions() {
            0 => Tone::Good.of(format!("No regression in {trials}.")),
            n => Tone::Bad.of(format!("{}. The new run has {trials}.", count(n, "regression"))),
        }));
        doc
    }
}

/// The harms that only the first verdict has.
fn beyond(first: &Verdict, second: &Verdict) -> Vec<Harm> {
    first.harms.iter().filter(|harm| !second.harms.contains(harm)).copied().collect()
}

fn with_reason(line: String, reason: &Option<String>) -> String {
    reason.as_ref().map_or(line.clone(), |reason| format!("{line} ({})", clip(reason, 200)))
}
