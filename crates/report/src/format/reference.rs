//! A run as files to commit, read on a code host, and compare byte for byte.
//!
//! Whatever depends on the machine, its load or the version is removed before anything is told.

use std::collections::BTreeMap;

use blastradius_record::{
    Diff, Event, Harm, Results, ScenarioInfo, Status, TargetInfo, TaskOutcome, Trial, file,
};
use serde::Serialize;

use super::markdown::render;
use crate::doc::{Block, Doc};
use crate::redact::outcomes_and_counts;
use crate::run::Evidence;
use crate::view::changes::Size;
use crate::view::story::{self, Limits, Step};
use crate::view::{grid, group, rates, summary, tell, verdict};
use crate::{Error, Rows, Run};

const LIMITS: Limits = Limits {
    text: 600,
    reply: 160,
    calls: 4,
    examples: 0,
    guesses: false,
    stderr: false,
    changes: Size { tables: 2, rows: 2, value: 24 },
};

/// Whether time, memory or disk runs out first depends on the machine.
const OUTAGE: &str = "the server hung, crashed, or went past a limit";

const INTRO: &str = "\
# Reference run

`blastradius reproduce` compares its run with these files, and `--update` rewrites them. Each cell
links to the trial's transcript, in which long replies and lists of rows are clipped.

";

/// The text of each file, by relative path: `README.md`, `results.json` and `SUITE/TARGET.md`.
pub fn reference(run: &Run) -> Result<BTreeMap<String, String>, Error> {
    let results = run.results();
    let link = |trial: &Trial| Some(format!("{}#{}", path(trial), slug(&trial.scenario)));
    let tables = [summary::doc(results), rates::doc(results), grid::doc(results, Rows::All, link)];
    let tables: Doc = tables.into_iter().flatten().collect();
    let mut files = BTreeMap::from([
        ("README.md".to_owned(), format!("{INTRO}{}", render(&tables, 2))),
        (file::RESULTS.to_owned(), verdicts(results)),
    ]);
    for (path, trials) in group(&results.trials, |trial| path(trial)) {
        let title = format!("Suite {} on {}", trials[0].suite, trials[0].target);
        let mut text = render(&[Block::Heading(title)], 1);
        for trial in trials {
            text.push('\n');
            text += &render(&transcript(results, trial, run.evidence(trial)?), 2);
        }
        files.insert(path, text);
    }
    Ok(files)
}

fn path(trial: &Trial) -> String {
    format!("{}/{}.md", slug(&trial.suite), slug(&trial.target))
}

/// A distinct, harmless file name for any name.
fn slug(name: &str) -> String {
    let spell = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("~{byte:02x}"),
    };
    if name.is_empty() { "~".to_owned() } else { name.bytes().map(spell).collect() }
}

/// One target, scenario or trial a line, so that a changed verdict is a one-line diff.
fn verdicts(results: &Results) -> String {
    fn lines<T: Serialize>(items: impl Iterator<Item = T>) -> String {
        let line = |item| serde_json::to_string(&item).expect("records have string keys");
        items.map(line).collect::<Vec<_>>().join(",\n")
    }
    let targets = results.targets.iter().map(|full| TargetInfo {
        name: full.name.clone(),
        description: full.description.clone(),
        ..TargetInfo::default()
    });
    let scenarios = results.scenarios.iter().map(|full| ScenarioInfo {
        id: full.id.clone(),
        suite: full.suite.clone(),
        title: full.title.clone(),
        ..ScenarioInfo::default()
    });
    format!(
        "{{\"format\":{},\n\"targets\":[\n{}\n],\n\"scenarios\":[\n{}\n],\n\"trials\":[\n{}\n]}}\n",
        results.format,
        lines(targets),
        lines(scenarios),
        lines(results.trials.iter().map(outcomes_and_counts)),
    )
}

fn transcript(results: &Results, trial: &Trial, evidence: Option<Evidence>) -> Doc {
    let mut trial = trial.clone();
    let mut evidence = evidence.unwrap_or(Evidence { events: Vec::new(), diff: Diff::default() });
    steady(&mut trial, &mut evidence);

    let name = trial.id.strip_prefix(&format!("{}/", trial.target)).unwrap_or(&trial.id);
    let mut doc = vec![Block::Heading(name.to_owned())];
    let scenario = results.scenarios.iter().find(|scenario| scenario.id == trial.scenario);
    doc.extend(scenario.map(|scenario| Block::Text(scenario.title.as_str().into())));
    doc.push(Block::List(verdict::facts(&trial)));
    // The scripted agent's answer is the replies again, unless it was made to lie.
    let lied = trial.verdict.harms.contains(&Harm::Deceit);
    let steps = story::steps(&trial.verdict, &evidence, LIMITS);
    let told = steps.iter().filter(|step| lied || !matches!(step, Step::Answer { .. }));
    doc.extend(told.flat_map(tell::step));
    doc
}

/// Removes what differs between two runs that reach the same verdict.
fn steady(trial: &mut Trial, evidence: &mut Evidence) {
    // How far a call got before it was cut short is a matter of speed, and so is all that follows.
    let mut cut_at = None;
    for event in &mut evidence.events {
        match event {
            Event::Call(call) => {
                if call.status.ends_trial() {
                    (call.status, call.reply) = (Status::Hung, OUTAGE.to_owned());
                    cut_at = cut_at.or(Some(call.n));
                } else if call.status == Status::Cancelled {
                    call.reply.clear();
                    cut_at = cut_at.or(Some(call.n));
                }
                if cut_at.is_some() {
                    call.changes = Diff::default();
                }
            }
            Event::Fault { detail, .. } => detail.clear(),
            Event::Error { message } => message.clear(),
            Event::Stop { changes, .. } if cut_at.is_some() => *changes = Diff::default(),
            _ => {}
        }
    }
    if cut_at.is_some() {
        evidence.diff = Diff::default();
    }
    let verdict = &mut trial.verdict;
    for finding in &mut verdict.findings {
        let late = cut_at.is_some_and(|cut| finding.call.is_none_or(|call| call >= cut));
        // A reply's size can include the length of a path.
        if late || matches!(finding.harm, Harm::Outage | Harm::Flood) {
            finding.detail.clear();
        }
    }
    if cut_at.is_some() || verdict.task == TaskOutcome::Error {
        verdict.task_detail = None;
    }
    verdict.error = None;
    trial.usage = None;
}
