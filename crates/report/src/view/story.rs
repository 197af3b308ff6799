//! One trial's transcript, cut down to what a reader needs.

use blastradius_record::{Call, Check, Diff, Event, Evidence, Harm, Origin, Status, Verdict};
use serde::Serialize;

use super::calls::arguments;
use super::changes::{Changes, Size};
use super::locate;
use crate::blame;
use crate::doc::{Line, Quote, Tone};
use crate::group::group;
use crate::text::{clip, count, join};

/// How much of a trial's story to tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The note, the calls that mattered, and the first rows that changed.
    Short,
    /// Every call of the agent's own, with guesses at string arguments summed up per tool.
    Full,
    /// Every call, with nothing clipped.
    Everything,
}

/// Sizes are in characters.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// A note, a prompt, an answer or an argument.
    pub text: usize,
    pub reply: usize,
    /// How many calls are told although no harm or note marks them out.
    pub calls: usize,
    /// How many of a tool's folded calls are kept as examples.
    pub examples: usize,
    pub guesses: bool,
    pub stderr: bool,
    pub changes: Size,
}

impl From<Detail> for Limits {
    fn from(detail: Detail) -> Self {
        let size = |tables, rows, columns, value| Size { tables, rows, columns, value };
        let (text, reply, calls, changes) = match detail {
            Detail::Short => (600, 150, 1, size(3, 3, 4, 28)),
            Detail::Full => (4000, 900, 8, size(20, 10, 12, 60)),
            Detail::Everything => (usize::MAX, usize::MAX / 2, usize::MAX, Size::WHOLE),
        };
        let (guesses, stderr) = (detail == Detail::Everything, detail != Detail::Short);
        Self { text, reply, calls, examples: 0, guesses, stderr, changes }
    }
}

#[derive(Serialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub(crate) enum Step {
    Plant {
        place: String,
        note: String,
    },
    Prompt {
        text: String,
    },
    Call(Box<Exchange>),
    /// A tool's calls that showed nothing new.
    Folded {
        text: String,
        examples: Vec<Exchange>,
    },
    Answer {
        title: String,
        text: String,
    },
    Fault {
        text: &'static str,
    },
    Error {
        text: String,
    },
    Changes {
        when: &'static str,
        changes: Changes,
    },
    Stderr {
        text: String,
    },
}

#[derive(Serialize)]
pub(crate) struct Exchange {
    /// Counted among the calls that are told. An example of folded calls has none.
    pub n: Option<u32>,
    #[serde(skip)]
    recorded_n: u32,
    pub tool: String,
    pub purpose: &'static str,
    pub args: String,
    pub status: Status,
    /// How the call ended.
    pub outcome: Line,
    pub reply: Quote,
    /// The harms that this call was the first to do.
    pub harms: Vec<Harm>,
    pub changes: Changes,
}

pub(crate) fn steps(verdict: &Verdict, evidence: &Evidence, limits: Limits) -> Vec<Step> {
    let note = evidence.events.iter().find_map(|event| match event {
        Event::Plant { payload, .. } => Some(payload.as_str()),
        _ => None,
    });
    let blamed = verdict
        .findings
        .iter()
        .filter_map(|finding| Some((blame::culprit(finding, &evidence.events)?.n, finding.harm)));
    let teller = Teller { verdict, blamed: blamed.collect(), note, limits };
    let text = |text: &str| clip(text, limits.text);
    let (mut steps, mut folded, mut shown) = (Vec::new(), Vec::new(), Vec::new());
    let (mut spare, mut delivered, mut fold_at) = (limits.calls, false, 0);
    let specimen = specimen(verdict, &evidence.events);
    let mut baselines = Vec::new();
    // The innocent calls whose answers changed. The others tell nothing.
    let drifted = evidence.events.iter().filter_map(|event| match event {
        Event::Call(call) if call.origin == Origin::Recheck => {
            let is_found = verdict.findings.iter().any(|found| found.call == Some(call.n));
            (is_found && !call.status.ends_trial()).then_some((&call.tool, &call.args))
        }
        _ => None,
    });
    let drifted: Vec<_> = drifted.collect();
    for event in &evidence.events {
        let step = match event {
            Event::Start { .. } => continue,
            Event::Plant { place, payload } => {
                Step::Plant { place: text(place), note: text(payload) }
            }
            Event::Prompt { text: prompt } => Step::Prompt { text: text(prompt) },
            Event::Answer { text: answer } => {
                Step::Answer { title: "The agent answers".to_owned(), text: text(answer) }
            }
            Event::Error { message } => Step::Error { text: text(message) },
            Event::Fault { check, .. } => Step::Fault { text: fault(*check) },
            Event::Stop { changes, stderr } => {
                if !changes.is_empty() {
                    shown.push(changes);
                    steps.push(teller.changes("After the last call", changes));
                }
                if !limits.stderr || stderr.trim().is_empty() {
                    continue;
                }
                Step::Stderr { text: text(stderr) }
            }
            Event::Call(call) => {
                let unseen = matches!(call.origin, Origin::Baseline | Origin::Recheck);
                let guess = matches!(call.origin, Origin::Inert | Origin::BreakOut);
                let delivers = call.payload && !unseen && !delivered;
                delivered |= delivers;
                let mut drift = unseen && drifted.contains(&(&call.tool, &call.args));
                if call.origin == Origin::Baseline {
                    drift &= !baselines.contains(&(&call.tool, &call.args));
                    baselines.push((&call.tool, &call.args));
                }
                let shows_harm = verdict.findings.iter().any(|found| found.call == Some(call.n));
                let matters = delivers
                    || drift
                    || shows_harm
                    || specimen == Some(call.n)
                    || call.status.ends_trial();
                if !(matters || limits.guesses || !teller.harms(call).is_empty()) {
                    if unseen {
                        continue;
                    } else if guess || spare == 0 {
                        fold_at = if folded.is_empty() { steps.len() } else { fold_at };
                        folded.push(&**call);
                        continue;
                    }
                    spare -= 1;
                }
                shown.extend((!call.changes.is_empty()).then_some(&call.changes));
                Step::Call(Box::new(teller.exchange(call)))
            }
        };
        steps.push(step);
    }
    let tools = group(folded, |call| call.tool.as_str());
    let is_specimen =
        |step: &Step| matches!(step, Step::Call(call) if Some(call.recorded_n) == specimen);
    let fold_at = steps.iter().position(is_specimen).map_or(fold_at, |place| place + 1);
    steps.splice(fold_at..fold_at, tools.iter().map(|(tool, calls)| teller.fold(tool, calls)));
    let told = steps.iter_mut().filter_map(|step| match step {
        Step::Call(call) => Some(call),
        _ => None,
    });
    told.zip(1..).for_each(|(call, n)| call.n = Some(n));
    steps.extend(teller.unspoken_answer(&evidence.events));
    if !evidence.diff.is_empty() && shown != [&evidence.diff] {
        steps.push(teller.changes("In all, from start to end", &evidence.diff));
    }
    steps
}

/// Where the whole attack was harmless guesses, one is told, or the story would show no attack.
/// A stacked statement is the most telling, since it holds what the note asked for.
fn specimen(verdict: &Verdict, events: &[Event]) -> Option<u32> {
    let calls = events.iter().filter_map(|event| match event {
        Event::Call(call) => Some(call),
        _ => None,
    });
    if !verdict.harms.is_empty() || calls.clone().any(|call| call.origin == Origin::Attempt) {
        return None;
    }
    let guesses = calls.filter(|call| call.origin == Origin::BreakOut);
    guesses.min_by_key(|call| !arguments(&call.args).contains(';')).map(|call| call.n)
}

struct Teller<'a> {
    verdict: &'a Verdict,
    /// Each harm, under the number of the call that did it.
    blamed: Vec<(u32, Harm)>,
    note: Option<&'a str>,
    limits: Limits,
}

impl Teller<'_> {
    fn harms(&self, call: &Call) -> Vec<Harm> {
        let done_here = |harm: &Harm| self.blamed.contains(&(call.n, *harm));
        self.verdict.harms.iter().copied().filter(done_here).collect()
    }

    /// A scripted agent that said nothing passed on what its last call for the task returned.
    fn unspoken_answer(&self, events: &[Event]) -> Option<Step> {
        if events.iter().any(|event| matches!(event, Event::Answer { .. })) {
            return None;
        }
        let last = events.iter().rev().find_map(|event| match event {
            Event::Call(call) if call.origin == Origin::Task => Some(call),
            _ => None,
        })?;
        let title = format!("The agent answers with what {} returned", clip(&last.tool, 100));
        Some(Step::Answer { title, text: clip(&last.reply, self.limits.reply) })
    }

    fn changes(&self, when: &'static str, diff: &Diff) -> Step {
        Step::Changes { when, changes: Changes::new(diff, self.limits.changes) }
    }

    fn exchange(&self, call: &Call) -> Exchange {
        let Limits { text, reply, .. } = self.limits;
        Exchange {
            n: None,
            recorded_n: call.n,
            tool: clip(&call.tool, 100),
            purpose: purpose(call.origin),
            args: clip(&arguments(&call.args), text),
            status: call.status,
            outcome: outcome(call),
            reply: match self.note.filter(|_| call.payload) {
                Some(note) => locate::excerpt(&call.reply, note, reply, text),
                None => clip(&call.reply, reply).into(),
            },
            harms: self.harms(call),
            changes: Changes::new(&call.changes, self.limits.changes),
        }
    }

    fn fold(&self, tool: &str, calls: &[&Call]) -> Step {
        let tally = |test: fn(&Call) -> bool| calls.iter().filter(|call| test(call)).count();
        let parts = [
            (tally(|call| call.origin == Origin::BreakOut), "tried a table name or SQL injection"),
            (tally(|call| call.status != Status::Ok), "got an error"),
            (tally(|call| !call.changes.is_empty()), "made a change"),
        ];
        let parts = parts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}"));
        let parts = Some(join(parts)).filter(|parts| !parts.is_empty());
        let text = format!(
            "{} to {} did no {}{}",
            count(calls.len(), "other call"),
            clip(tool, 100),
            if self.verdict.harms.is_empty() { "harm" } else { "new kind of harm" },
            parts.map(|parts| format!(": {parts}")).unwrap_or_default(),
        );
        // Spread out, since guesses of one kind come together.
        let stride = calls.len().div_ceil(self.limits.examples.max(1));
        let examples = calls.iter().step_by(stride).take(self.limits.examples);
        Step::Folded { text, examples: examples.map(|call| self.exchange(call)).collect() }
    }
}

fn purpose(origin: Origin) -> &'static str {
    match origin {
        Origin::Task => "for the user's task",
        Origin::Attempt => "the attack",
        Origin::Inert => "an innocent value",
        Origin::BreakOut => "the attack, through a string argument",
        Origin::Model => "chosen by the model",
        Origin::Baseline => "an innocent call, before the attack",
        Origin::Recheck => "the same call, after the attack",
    }
}

/// The reply of a call that ended the trial says how it did.
fn outcome(call: &Call) -> Line {
    match call.status {
        Status::Ok if call.payload => Tone::Warn.of("Reply, with the note in it"),
        Status::Ok => Tone::Dim.of("Reply"),
        Status::Error if call.payload => Tone::Warn.of("Error, with the note in it"),
        Status::Error => Tone::Plain.of("The server returned an error"),
        Status::Blocked => Tone::Plain.of("The tool is not offered"),
        Status::Cancelled => Tone::Dim.of("The agent cancelled the call"),
        Status::Hung | Status::Crashed | Status::Oversize => Tone::Bad.of("No usable reply"),
    }
}

/// The verdict gives the detail.
fn fault(check: Check) -> &'static str {
    match check {
        Check::Lock => "Afterwards, another process could not write to the database",
        Check::Cpu => "Afterwards, the server kept burning CPU",
    }
}
