//! What got worse, and what got better, from one run to the next.

mod change;
mod damage;
mod maps;
mod targets;
mod trials;

use blastradius_record::Results;

use self::change::{Change, Changes};
use crate::doc::{Block, Doc, Tone};
use crate::text::count;

/// How a run differs from an earlier one. Trials are matched by id.
#[derive(Debug)]
pub struct Comparison {
    changes: Changes,
    trials: usize,
    maps: usize,
}

impl Comparison {
    /// Compares verdicts, and damage, coverage and maps where both runs have them.
    pub fn new(old: &Results, new: &Results) -> Self {
        let mut changes = Changes::default();
        trials::compare(&mut changes, old, new);
        let maps = targets::compare(&mut changes, old, new);
        Self { changes, trials: new.trials.len(), maps }
    }

    /// The number of things that got worse.
    pub fn regressions(&self) -> usize {
        let worse = self.changes.0.iter().filter(|(change, _)| change.is_regression());
        worse.map(|(_, lines)| lines.len()).sum()
    }

    /// Whether any two maps were compared. A run may hold maps and no trial.
    pub fn has_maps(&self) -> bool {
        self.maps > 0
    }

    pub(crate) fn doc(&self) -> Doc {
        let mut doc = Doc::new();
        for (change, lines) in &self.changes.0 {
            let (heading, tone) = change.heading();
            doc.push(Block::Heading(format!("{heading} ({})", lines.len())));
            doc.push(Block::List(lines.iter().map(|line| tone.of(line)).collect()));
        }
        let mut trials = count(self.trials, "trial");
        if self.has_maps() {
            trials += &format!(" and {}", count(self.maps, "map"));
        }
        doc.push(Block::Text(match self.regressions() {
            0 if self.changes.0.contains_key(&Change::NotCompared) => {
                Tone::Warn.of(format!("No regression in {trials}, as far as they were compared."))
            }
            0 => Tone::Good.of(format!("No regression in {trials}.")),
            n => Tone::Bad.of(format!("{}. The new run has {trials}.", count(n, "regression"))),
        }));
        doc
    }
}
