//! A run on about one screen, ending with the answer.

use blastradius_record::{Results, TargetInfo};

use super::cohort::Cohort;
use super::grid::{self, Rows};
use super::review::{self, Review};
use super::{coverage, map, notices, ranking, rates, summary};
use crate::doc::{Block, Doc, Line, Tone};
use crate::run::Run;
use crate::text::count;

/// With more targets, there is room for their totals only.
const FEW_TARGETS: usize = 2;
/// With more scenarios, the grid is left out.
const FEW_SCENARIOS: usize = 8;
const FIXES: usize = 3;
const UNTESTED_LINES: usize = 4;

/// A target that did not start is left out: it has one error to tell, and no result.
pub(crate) fn doc(run: &Run) -> Doc {
    let all = run.results();
    let started: Vec<TargetInfo> =
        all.targets.iter().filter(|target| target.error.is_none()).cloned().collect();
    if started.is_empty() {
        return Doc::new();
    }
    let trials = all.trials.iter().filter(|t| started.iter().any(|one| one.name == t.target));
    let results = Results { trials: trials.cloned().collect(), targets: started, ..all.clone() };
    let results = &results;
    let few_targets = results.targets.len() <= FEW_TARGETS;

    let mut doc = vec![Block::List(notices::caveats(results))];
    if few_targets || results.trials.is_empty() {
        doc.extend(map::of_targets(results, map::Length::Short));
    }
    if (2..=FEW_SCENARIOS).contains(&rows(results)) {
        doc.extend(grid::doc(results, Rows::All, |_| None));
    }
    doc.extend(notices::errors(results, notices::Length::Gist));
    doc.extend(rates::doc(results));
    doc.extend(summary::short(results).into_iter().filter(|_| !few_targets));
    let reviews = Vec::from_iter(results.targets.iter().map(|target| Review::new(run, target)));
    let fixes = if few_targets { FIXES.div_ceil(reviews.len()) } else { 0 };
    let to_fix = |review: &&Review| fixes > 0 || review.findings.iter().any(|f| f.breaks_policy);
    doc.extend(reviews.iter().filter(to_fix).flat_map(|review| review.fixes(fixes)));
    doc.push(Block::List(open_questions(results, &reviews)));
    doc.push(match few_targets {
        true => Block::Together(reviews.iter().map(|r| Block::Text(r.conclusion.line())).collect()),
        false => Block::List(rankings(results)),
    });
    doc
}

fn rows(results: &Results) -> usize {
    let rows_of = |cohort: &Cohort| -> usize {
        grid::suites(results, cohort).iter().map(|suite| suite.rows.len()).sum()
    };
    Cohort::all(results).iter().map(rows_of).sum()
}

/// The confinement, and the first things that were not tested.
fn open_questions(results: &Results, reviews: &[Review]) -> Vec<Line> {
    let mut untested = review::limits(reviews);
    untested.sort_by_key(|line| line.tone != Tone::Warn);
    if untested.len() > UNTESTED_LINES {
        let more = untested.split_off(UNTESTED_LINES - 1).len();
        let more = count(more, "more line");
        untested.push(Tone::Dim.of(format!("--all has {more} on what is untested")));
    }
    [coverage::settings(results), untested].concat()
}

fn rankings(results: &Results) -> Vec<Line> {
    let scripted = Cohort::all(results).into_iter().filter(|cohort| !cohort.is_live());
    let leagues = scripted.flat_map(|cohort| summary::leagues(results, &cohort));
    let widest = leagues.min_by_key(|league| std::cmp::Reverse(league.tallies.len()));
    widest.iter().flat_map(ranking::sentences).map(|text| Tone::Strong.of(text)).collect()
}
