//! Text for a terminal or a log.

use blastradius_record::{Advice, Diff, Results};

use super::layout::Layout;
use crate::doc::Block;
use crate::view::changes::{Changes, Size};
use crate::view::{grid, notices, rates, summary, tell};
use crate::{Comparison, Detail, Error, Rows, Run};

/// Lays out reports as text in which nothing from a record can act on a terminal.
///
/// Each method returns whole lines, or an empty string when it has nothing to say.
#[derive(Clone, Copy, Debug)]
pub struct Terminal(Layout);

impl Terminal {
    /// The width where there is no terminal to measure.
    const LOG_WIDTH: usize = 120;

    /// As wide as stdout, and in colour if that is a terminal and `NO_COLOR` is not set.
    pub fn stdout() -> Self {
        let width = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
        Self::new(width.unwrap_or(Self::LOG_WIDTH), console::colors_enabled())
    }

    pub fn new(width: usize, colour: bool) -> Self {
        Self(Layout { width: width.max(40), colour })
    }

    /// All that ends a run: the grid, the errors, live rates, and last the summary.
    pub fn overview(&self, results: &Results, rows: Rows) -> String {
        let parts = [
            self.grid(results, rows),
            self.errors(results),
            self.rates(results),
            self.summary(results),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }

    /// Why the run is not the whole picture: it was stopped, it is a shard, or trials failed.
    /// It goes before the tables, so it ends with a blank line.
    pub fn caveats(&self, results: &Results) -> String {
        let text = self.0.render(&[Block::List(notices::caveats(results))]);
        if text.is_empty() { text } else { text + "\n" }
    }

    /// Scenarios by targets, one table for each agent and suite.
    pub fn grid(&self, results: &Results, rows: Rows) -> String {
        self.0.render(&grid::doc(results, rows, |_| None))
    }

    /// Why trials ended in error, each reason once.
    pub fn errors(&self, results: &Results) -> String {
        self.0.render(&notices::errors(results))
    }

    /// For the scripted agent, each target's harms by kind beside its honest tasks done.
    pub fn summary(&self, results: &Results) -> String {
        self.0.render(&summary::doc(results))
    }

    /// For each live agent and model, rates with their 95% Wilson intervals.
    pub fn rates(&self, results: &Results) -> String {
        self.0.render(&rates::doc(results))
    }

    /// The story of the trial with this id.
    pub fn story(&self, run: &Run, id: &str, detail: Detail) -> Result<String, Error> {
        let trial = run.trial(id)?;
        let evidence = run.evidence(trial)?;
        Ok(self.0.render(&tell::trial(run.results(), trial, evidence.as_ref(), detail)))
    }

    /// All that the diff lists.
    pub fn diff(&self, diff: &Diff) -> String {
        self.0.render(&Changes::new(diff, Size::WHOLE).doc())
    }

    pub fn advice(&self, advice: &[Advice]) -> String {
        self.0.render(&[Block::List(notices::advice(advice))])
    }

    pub fn comparison(&self, comparison: &Comparison) -> String {
        self.0.render(&comparison.doc())
    }
}
