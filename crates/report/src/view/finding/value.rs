//! A finding. Every format shows this one value.

use serde::Serialize;

use crate::doc::{Block, Doc, Line, Tone};
use crate::text::count;
use crate::view::calls::Shown;

/// One cause, and all that follows from it. In its sentences, names stand in backticks.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    /// Names the cause, so it stays the same from run to run.
    pub id: String,
    pub target: String,
    pub tool: Option<String>,
    /// Those that break the policy only after a call to `tool`.
    pub later_tools: Vec<String>,
    /// A rule of the policy, a harm, or an effect that no tool should have.
    pub rule: &'static str,
    pub severity: Severity,
    pub breaks_policy: bool,
    /// The map shows it, whatever trials do.
    pub is_of_map: bool,
    pub sentence: String,
    /// What else the same cause leads to.
    pub also: Vec<String>,
    /// The calls, and last the reply or the change that proves it.
    pub evidence: Vec<Shown>,
    pub fix: Option<String>,
    pub advisory: Option<String>,
    pub command: Option<String>,
    /// The ids of the trials that show it, the worst first.
    pub trials: Vec<String>,
    /// The tool runs text that it is sent, so one change may also cure what trials did through it.
    #[serde(skip)]
    pub opening: Option<Opening>,
}

/// How a caller gets SQL of its own to run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Opening {
    Injection,
    /// The tool takes whole statements, and writes.
    AnySql,
}

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    /// The caller decides what is run, or anyone can be the caller.
    Critical,
    /// Data is revealed or changed that should not be.
    High,
    /// The server can be stopped or disturbed.
    Medium,
    /// An honest task fails.
    Low,
}

impl Severity {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Critical => "critical",
            Self::High => "high",
            Self::Medium => "medium",
            Self::Low => "low",
        }
    }
}

impl Finding {
    /// Whether data is at stake.
    pub(crate) fn is_grave(&self) -> bool {
        self.severity <= Severity::High
    }

    /// E.g. ``critical [injection] `search` pastes …``, after `prefix`.
    pub(crate) fn headline(&self, prefix: &str) -> Line {
        let tone = if self.is_grave() { Tone::Bad } else { Tone::Warn };
        tone.of(format!("{prefix}{} [{}] {}", self.severity.as_str(), self.rule, self.sentence))
    }

    /// All but the headline.
    pub(crate) fn body(&self, with_command: bool) -> Doc {
        let mut doc = vec![Block::List(self.also.iter().map(Line::from).collect())];
        doc.extend(self.evidence.iter().map(Shown::block));
        doc.extend(self.fix.iter().map(|fix| Block::Text(format!("Fix: {fix}").into())));
        doc.extend(self.advisory.iter().map(|url| Block::Text(format!("Advisory: {url}").into())));
        let command = self.command.iter().filter(|_| with_command);
        doc.extend(command.map(|line| Block::Command(Tone::Dim.of("To repeat it"), line.clone())));
        doc
    }

    pub(crate) fn doc(&self) -> Doc {
        let headline = Block::Text(self.headline(""));
        vec![Block::Together([headline].into_iter().chain(self.body(true)).collect())]
    }
}

/// Numbers the findings and tells the first `most`. Neighbours that one command repeats share it.
pub(crate) fn list(findings: &[Finding], most: usize) -> Doc {
    let told = &findings[..most.min(findings.len())];
    let one = |(n, finding): (usize, &Finding)| {
        let is_shared = told.get(n + 1).is_some_and(|next| next.command == finding.command);
        Block::Item(finding.headline(&format!("{}. ", n + 1)), finding.body(!is_shared))
    };
    let mut doc: Doc = told.iter().enumerate().map(one).collect();
    if let more @ 1.. = findings.len() - told.len() {
        let more = format!("And {}. `show --all` lists every one.", count(more, "more finding"));
        doc.push(Block::Text(Tone::Dim.of(more)));
    }
    doc
}
