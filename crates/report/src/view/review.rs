//! One server's verdict with its findings: did it pass, and what is to be fixed first?

use blastradius_record::{Results, TargetInfo};

use super::conclusion::Conclusion;
use super::coverage;
use super::finding::{self, value, value::Finding};
use crate::doc::{Block, Doc, Line};
use crate::group::group;
use crate::run::Run;
use crate::text::join;

/// How many names stand in a line on what is untested.
const LISTED: usize = 12;

pub(crate) struct Review<'a> {
    pub target: &'a TargetInfo,
    pub conclusion: Conclusion,
    pub findings: Vec<Finding>,
}

impl<'a> Review<'a> {
    pub(crate) fn new(run: &Run, target: &'a TargetInfo) -> Self {
        let findings = finding::of_target(run, target);
        let conclusion = Conclusion::new(run.results(), target, &findings, LISTED);
        Self { target, conclusion, findings }
    }

    /// In the order of the targets.
    pub(crate) fn all(run: &'a Run) -> Vec<Self> {
        run.results().targets.iter().map(|target| Self::new(run, target)).collect()
    }

    /// The first `most` findings under a heading, and beyond them any that break the policy.
    pub(crate) fn fixes(&self, most: usize) -> Doc {
        if self.findings.is_empty() {
            return Doc::new();
        }
        let broken = self.findings.iter().rposition(|finding| finding.breaks_policy);
        let most = most.max(broken.map_or(0, |place| place + 1));
        let heading = Block::Heading(format!("What to fix in {}", self.target.name));
        [heading].into_iter().chain(value::list(&self.findings, most)).collect()
    }
}

/// What the verdicts do not cover. Servers that share a limit share its line.
pub(crate) fn limits(reviews: &[Review]) -> Vec<Line> {
    let all = reviews.iter().flat_map(|r| r.conclusion.limits.iter().map(move |l| (r.target, l)));
    let line = |(text, same): (&String, Vec<(&TargetInfo, &Line)>)| {
        let names = join(same.iter().map(|(target, _)| &target.name));
        same[0].1.tone.of(format!("{names}: {text}"))
    };
    group(all, |(_, limit)| &limit.text).into_iter().map(line).collect()
}

/// Every verdict, and beside them their limits and how the servers were confined.
pub(crate) fn verdicts(results: &Results, reviews: &[Review]) -> Doc {
    let lines = reviews.iter().map(|review| Block::Text(review.conclusion.line()));
    let beside = [limits(reviews), coverage::settings(results)].concat();
    vec![Block::Together(lines.chain([Block::List(beside)]).collect())]
}
