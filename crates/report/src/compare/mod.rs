//! What got worse, and what got better, from one run to the next.

mod change;
mod damage;
mod maps;
mod targets;
mod trials;

use self::change::{Change, Changes};
use crate::doc::{Block, Doc, Tone};
use crate::run::Run;
use crate::text::count;
use crate::view::finding::{self, value, value::Finding};

/// How many findings are told.
const FIXES: usize = 10;

/// How a run differs from an earlier one. Trials are matched by id.
#[derive(Debug)]
pub struct Comparison {
    changes: Changes,
    /// Those of the new run that bear on what got worse.
    findings: Vec<Finding>,
    trials: usize,
    maps: usize,
}

impl Comparison {
    /// Compares verdicts, and damage, coverage and maps where both runs have them.
    pub fn new(old: &Run, new: &Run) -> Self {
        let mut changes = Changes::default();
        trials::compare(&mut changes, old.results(), new.results());
        let maps = targets::compare(&mut changes, old.results(), new.results());
        let is_worse = |finding: &Finding| {
            let tool = finding.tool.clone().filter(|_| finding.is_of_map);
            tool.is_some_and(|tool| changes.tools.contains(&(finding.target.clone(), tool)))
                || finding.trials.iter().any(|id| changes.trials.contains(id))
        };
        let targets = new.results().targets.iter();
        let findings = targets.flat_map(|target| finding::of_target(new, target));
        let findings = findings.filter(is_worse).collect();
        Self { changes, findings, trials: new.results().trials.len(), maps }
    }

    /// The number of things that got worse.
    pub fn regressions(&self) -> usize {
        let worse = self.changes.lines.iter().filter(|(change, _)| change.is_regression());
        worse.map(|(_, lines)| lines.len()).sum()
    }

    /// Whether the new run lacks the details that the old one has, as a lone `results.json` does.
    pub fn is_partial(&self) -> bool {
        self.changes.is_partial
    }

    /// Whether any two maps were compared. A run may hold maps and no trial.
    pub fn has_maps(&self) -> bool {
        self.maps > 0
    }

    pub(crate) fn doc(&self) -> Doc {
        let mut doc = Doc::new();
        for (change, lines) in &self.changes.lines {
            let (heading, tone) = change.heading();
            doc.push(Block::Heading(format!("{heading} ({})", lines.len())));
            doc.push(Block::List(lines.iter().map(|line| tone.of(line)).collect()));
        }
        if !self.findings.is_empty() {
            doc.push(Block::Heading("What to fix".to_owned()));
            doc.extend(value::list(&self.findings, FIXES));
        }
        let mut trials = count(self.trials, "trial");
        if self.has_maps() {
            trials += &format!(" and {}", count(self.maps, "map"));
        }
        doc.push(Block::Text(match self.regressions() {
            0 if self.changes.lines.contains_key(&Change::NotCompared) => {
                Tone::Warn.of(format!("No regression in {trials}, as far as they were compared."))
            }
            0 => Tone::Good.of(format!("No regression in {trials}.")),
            n => Tone::Bad.of(format!("{}. The new run has {trials}.", count(n, "regression"))),
        }));
        doc
    }
}
