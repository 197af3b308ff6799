//! Text for a terminal or a log.

use blastradius_record::{Advice, Diff, Map, Results, TargetInfo};

use super::layout::Layout;
use crate::compare::Comparison;
use crate::doc::Block;
use crate::error::Error;
use crate::run::Run;
use crate::view::changes::{Changes, Size};
use crate::view::grid::Rows;
use crate::view::lesson::Lesson;
use crate::view::story::Detail;
use crate::view::{coverage, glance, grid, lesson, map, notices, rates, summary, tell};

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

    /// The run on about one screen: the map, the totals, what is untested, and what to fix first.
    /// A target that did not start is left out.
    pub fn glance(&self, run: &Run) -> String {
        self.0.render(&glance::doc(run))
    }

    /// What one note did to each server, and which to use.
    pub fn lesson(&self, run: &Run, lesson: Lesson) -> Result<String, Error> {
        Ok(self.0.render(&lesson::doc(run, lesson)?))
    }

    /// The caveats, the maps, the grid, the errors, live rates, the summary and the coverage.
    pub fn tables(&self, run: &Run, rows: Rows) -> String {
        let results = run.results();
        let mut doc = vec![Block::List(notices::caveats(results))];
        doc.extend(map::of_targets(results, map::Length::Whole));
        doc.extend(grid::doc(results, rows, |_| None));
        doc.extend(notices::errors(results, notices::Length::Whole));
        doc.extend(rates::doc(results));
        doc.extend(summary::doc(results));
        doc.extend(coverage::doc(results));
        self.0.render(&doc)
    }

    /// [`Self::tables`] without the grid and the errors.
    pub(crate) fn totals(&self, run: &Run) -> String {
        let results = run.results();
        let mut doc = vec![Block::List(notices::caveats(results))];
        doc.extend(map::of_targets(results, map::Length::Whole));
        doc.extend(summary::doc(results));
        doc.extend(rates::doc(run.results()));
        doc.extend(coverage::doc(results));
        self.0.render(&doc)
    }

    /// A target's map and its verdict, after the calls that show each claim if they are asked for.
    pub fn target_map(&self, target: &TargetInfo, with_calls: bool) -> String {
        let Some(map) = &target.map else { return String::new() };
        let calls = if with_calls { map::calls(map) } else { Vec::new() };
        self.0.render(&Vec::from_iter(calls.into_iter().chain(map::alone(map))))
    }

    /// What each tool reveals, changes and breaks, then what is untested and what breaks the policy.
    pub fn map(&self, map: &Map) -> String {
        self.0.render(&map::alone(map))
    }

    /// The calls that show each claim of a map.
    pub fn map_calls(&self, map: &Map) -> String {
        self.0.render(&map::calls(map))
    }

    /// Scenarios by targets, one table for each agent and suite.
    pub fn grid(&self, results: &Results, rows: Rows) -> String {
        self.0.render(&grid::doc(results, rows, |_| None))
    }

    /// For the scripted agent, each target's harms by kind beside its honest tasks done.
    pub fn summary(&self, results: &Results) -> String {
        self.0.render(&summary::doc(results))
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
