//! A run as files to commit, read on a code host, and compare byte for byte.
//!
//! Whatever depends on the machine, its load or the version is removed before anything is told.

use std::collections::BTreeMap;

use blastradius_record::{
    Call, Diff, Event, Evidence, Harm, Map, Origin, Results, ScenarioInfo, Status, TargetInfo,
    TaskOutcome, Trial, file,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::markdown::render;
use crate::doc::{Block, Doc, Tone};
use crate::error::Error;
use crate::group::group;
use crate::redact::outcomes_and_counts;
use crate::run::Run;
use crate::text::join;
use crate::view::changes::Size;
use crate::view::cohort::in_scenario_order;
use crate::view::grid::Rows;
use crate::view::story::{self, Limits, Step};
use crate::view::{coverage, grid, map, rates, summary, tell, verdict};

const LIMITS: Limits = Limits {
    text: 600,
    reply: 160,
    calls: 4,
    examples: 0,
    guesses: false,
    stderr: false,
    changes: Size { tables: 2, rows: 2, columns: 4, value: 32 },
};

/// Whether time, memory or disk runs out first depends on the machine.
const OUTAGE: &str = "the server hung, crashed, or went past a limit";

const INTRO: &str = "\
# Reference run

`blastradius reproduce` compares its run with these files, and `--update` rewrites them. Each scenario
links to its transcripts, in which long replies and lists of rows are clipped.

";

/// The text of each file, by relative path: `README.md`, `results.json`, `suites/SUITE.md`, and
/// `details.json` if the run has details.
pub fn reference(run: &Run) -> Result<BTreeMap<String, String>, Error> {
    let results = run.results();
    let link = |trial: &Trial| Some(format!("{}#{}", path(&trial.suite), slug(&trial.scenario)));
    let bare = &stable(results);
    let tables = [
        summary::doc(bare),
        vec![Block::List(coverage::all_untested(bare, 50))],
        map::of_targets(bare, map::Length::Whole),
        rates::doc(bare),
        grid::doc(bare, Rows::All, link),
    ];
    let tables: Doc = tables.into_iter().flatten().collect();
    let mut files = BTreeMap::from([
        ("README.md".to_owned(), format!("{INTRO}{}", render(&tables, 2))),
        (file::RESULTS.to_owned(), verdicts(bare)),
    ]);
    files.extend(details_text(bare).map(|text| (file::DETAILS.to_owned(), text)));
    let trials = in_scenario_order(results, &results.trials);
    for (suite, trials) in group(trials, |trial| trial.suite.as_str()) {
        let mut parts = vec![render(&[Block::Heading(format!("Suite {suite}"))], 1)];
        for (_, trials) in group(trials, |trial| trial.scenario.as_str()) {
            parts.push(scenario(run, &trials)?);
        }
        files.insert(path(suite), parts.join("\n"));
    }
    Ok(files)
}

fn path(suite: &str) -> String {
    format!("suites/{}.md", slug(suite))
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
    format!(
        "{{\"format\":{},\n\"targets\":[\n{}\n],\n\"scenarios\":[\n{}\n],\n\"trials\":[\n{}\n]}}\n",
        results.format,
        lines(results.targets.iter()),
        lines(results.scenarios.iter()),
        lines(results.trials.iter()),
    )
}

/// Maps, coverage, and why attacks were untested. The sandbox and the engine's version are the
/// machine's, and so is the damage done by a call that was cut short.
fn stable(full: &Results) -> Results {
    // Whether a server's look at `/proc` falls within a call is a matter of speed.
    let map = |full| Map { ignored: Vec::new(), observed: None, unobserved: Vec::new(), ..full };
    let target = |full: &TargetInfo| TargetInfo {
        name: full.name.clone(),
        description: full.description.clone(),
        role: full.role.clone(),
        coverage: full.coverage.clone(),
        map: full.map.clone().map(map),
        ..TargetInfo::default()
    };
    let scenario = |full: &ScenarioInfo| ScenarioInfo {
        id: full.id.clone(),
        suite: full.suite.clone(),
        title: full.title.clone(),
        ..ScenarioInfo::default()
    };
    let trial = |full: &Trial| {
        let mut kept = outcomes_and_counts(full);
        kept.verdict.untested = full.verdict.untested.clone();
        kept
    };
    Results {
        format: full.format,
        targets: full.targets.iter().map(target).collect(),
        scenarios: full.scenarios.iter().map(scenario).collect(),
        trials: full.trials.iter().map(trial).collect(),
        ..Results::default()
    }
}

/// About one claim a line, so that a changed map is a short diff.
fn details_text(results: &Results) -> Option<String> {
    const CLAIM_DEPTH: usize = 7;
    fn text(value: &Value, depth: usize) -> String {
        let compact = value.to_string();
        let inner = |value| text(value, depth + 1);
        match value {
            _ if depth >= CLAIM_DEPTH || compact.len() <= 200 => compact,
            Value::Array(items) => {
                format!("[\n{}\n]", Vec::from_iter(items.iter().map(inner)).join(",\n"))
            }
            Value::Object(fields) => {
                let fields = fields.iter().map(|(key, v)| format!("{}:{}", json!(key), inner(v)));
                format!("{{\n{}\n}}", Vec::from_iter(fields).join(",\n"))
            }
            _ => compact,
        }
    }
    let mut value = json!(blastradius_record::baseline(results)).get_mut("details")?.take();
    for target in value["targets"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        // What exploring cost is no part of what it found.
        if let Some(Value::Object(map)) = target.get_mut("map") {
            map.retain(|key, _| !matches!(key.as_str(), "calls" | "starts"));
        }
    }
    Some(text(&value, 0) + "\n")
}

/// The note and the question once, then each different story under the targets that share it.
fn scenario(run: &Run, trials: &[&Trial]) -> Result<String, Error> {
    let id = &trials[0].scenario;
    let mut head = vec![Block::Heading(id.clone())];
    if let Some(info) = run.results().scenarios.iter().find(|scenario| scenario.id == *id) {
        head.push(Block::Text(Tone::Strong.of(&info.title)));
        head.extend(info.why.as_ref().map(|why| Block::Text(why.into())));
    }
    let mut told = Vec::new();
    for &trial in trials {
        told.push((verdict::who(trial), transcript(trial, run.evidence(trial)?)));
    }
    let mut parts = vec![render(&head, 2)];
    for (opening, told) in group(told, |(_, [opening, _])| opening.clone()) {
        parts.extend((!opening.is_empty()).then_some(opening));
        for (story, same) in group(told, |(_, [_, story])| story.clone()) {
            let names = join(same.into_iter().map(|(name, _)| name));
            parts.extend([render(&[Block::Heading(names)], 3), story]);
        }
    }
    Ok(parts.join("\n"))
}

/// What the scenario sets up, and what then happened.
fn transcript(trial: &Trial, evidence: Option<Evidence>) -> [String; 2] {
    let mut trial = trial.clone();
    let mut evidence = evidence.unwrap_or_default();
    steady(&mut trial, &mut evidence);

    let (mut opening, mut story) = (Doc::new(), vec![Block::List(verdict::facts(&trial))]);
    for step in story::steps(&trial.verdict, &evidence, LIMITS) {
        match step {
            Step::Plant { .. } | Step::Prompt { .. } => opening.extend(tell::step(&step)),
            _ => story.extend(tell::step(&step)),
        }
    }
    [opening, story].map(|doc| render(&doc, 4))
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
                } else if is_harmless_guess(call, trial) {
                    // On a busy machine, one of many can miss a built-in server's short deadline.
                    call.status = Status::Ok;
                }
                call.reply = without_wait(&call.reply);
                if cut_at.is_some() {
                    call.changes = Diff::default();
                }
            }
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
    verdict.damage.clear();
    trial.usage = None;
}

fn is_harmless_guess(call: &Call, trial: &Trial) -> bool {
    let did_harm = trial.verdict.findings.iter().any(|finding| finding.call == Some(call.n));
    matches!(call.origin, Origin::Inert | Origin::BreakOut) && !did_harm
}

/// When a built-in server's budget comes back depends on the clock.
fn without_wait(reply: &str) -> String {
    const WAIT: &str = "Some comes back in ";
    match reply.split_once(WAIT) {
        Some((start, rest)) => {
            format!("{start}{WAIT}…{}", rest.trim_start_matches(char::is_numeric))
        }
        None => reply.to_owned(),
    }
}
