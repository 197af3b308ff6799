//! Text for a terminal or a log.

use blastradius_record::{Advice, Diff, Results, TargetInfo};

use super::layout::Layout;
use crate::compare::Comparison;
use crate::doc::{Block, Doc};
use crate::error::Error;
use crate::run::Run;
use crate::view::changes::{Changes, Size};
use crate::view::grid::Rows;
use crate::view::lesson::Lesson;
use crate::view::review::{self, Review};
use crate::view::story::Detail;
use crate::view::{glance, grid, lesson, map, notices, rates, summary, tell};

/// Lays out reports as text in which nothing from a record can act on a terminal.
///
/// Each method returns whole lines, or an empty string when it has nothing to say.
#[derive(Clone, Copy, Debug)]
pub struct Terminal(Layout);

impl Terminal {
    /// The width where there is no terminal to measure.
    const LOG_WIDTH: usize = 120;
    /// How many of a server's findings are told, unless all are asked for.
    const FIXES: usize = 3;

    /// As wide as stdout, and in colour if that is a terminal and `NO_COLOR` is not set.
    pub fn stdout() -> Self {
        let width = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
        Self::new(width.unwrap_or(Self::LOG_WIDTH), console::colors_enabled())
    }

    /// With no colour, for a log.
    pub fn log() -> Self {
        Self::new(Self::LOG_WIDTH, false)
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

    /// The caveats, the maps, the grid, the errors, the totals, the findings and the verdicts.
    pub fn tables(&self, run: &Run, rows: Rows) -> String {
        let (results, reviews) = (run.results(), Review::all(run));
        let mut doc = vec![Block::List(notices::caveats(results))];
        doc.extend(map::of_targets(results, map::Length::Whole));
        doc.extend(grid::doc(results, rows, |_| None));
        doc.extend(notices::errors(results, notices::Length::Whole));
        doc.extend(rates::doc(results));
        doc.extend(summary::doc(results));
        let most = if rows == Rows::All { usize::MAX } else { Self::FIXES };
        doc.extend(reviews.iter().flat_map(|review| review.fixes(most)));
        doc.extend(review::verdicts(results, &reviews));
        self.0.render(&doc)
    }

    /// What to fix first in each server that failed.
    pub fn findings(&self, run: &Run) -> String {
        self.0.render(&Doc::from_iter(Review::all(run).iter().flat_map(|r| r.fixes(Self::FIXES))))
    }

    /// What the page shows to a browser that runs no script.
    pub(super) fn totals(&self, results: &Results, reviews: &[Review]) -> String {
        let mut doc = vec![Block::List(notices::caveats(results))];
        doc.extend(review::verdicts(results, reviews));
        doc.extend(reviews.iter().flat_map(|review| review.fixes(Self::FIXES)));
        doc.extend(summary::doc(results));
        doc.extend(rates::doc(results));
        self.0.render(&doc)
    }

    /// A target's map, what to fix, and last its verdict. The calls that show each claim come first
    /// if they are asked for.
    pub fn target_map(&self, target: &TargetInfo, with_calls: bool) -> String {
        let Some(map) = &target.map else { return String::new() };
        let run = Run::of(Results { targets: vec![target.clone()], ..Results::default() });
        let review = Review::new(&run, target);
        let mut doc = if with_calls { map::evidence(map) } else { Doc::new() };
        doc.push(Block::Table(map::table(map, map::Length::Whole)));
        doc.push(Block::List(map::ignored(map)));
        doc.extend(review.fixes(usize::MAX));
        doc.extend(review::verdicts(run.results(), &[review]));
        self.0.render(&doc)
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
        Ok(self.0.render(&tell::trial(run, run.trial(id)?, detail)?))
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
