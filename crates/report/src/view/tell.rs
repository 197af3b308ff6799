//! A story as text.

use blastradius_record::Trial;

use super::story::{self, Detail, Exchange, Step};
use super::{command, notices, verdict};
use crate::blame;
use crate::doc::{Block, Doc, Quote, Tone};
use crate::error::Error;
use crate::run::Run;
use crate::text::join;

pub(crate) fn trial(run: &Run, trial: &Trial, detail: Detail) -> Result<Doc, Error> {
    let scenario = run.results().scenario(&trial.scenario);
    let long = detail != Detail::Short;
    let title = scenario.filter(|s| !s.title.is_empty()).map(|s| format!(": {}", s.title));
    let mut doc = vec![Block::Heading(format!("{}{}", trial.id, title.unwrap_or_default()))];
    doc.extend(
        scenario.and_then(|s| s.why.as_ref()).filter(|_| long).map(|why| Block::Text(why.into())),
    );
    match &run.evidence(trial)? {
        Some(evidence) => {
            let mut steps = story::steps(&trial.verdict, evidence, detail.into());
            // A short story quotes the note once, where it arrives.
            let quotes = |step: &Step| matches!(step, Step::Call(c) if !c.reply.note.is_empty());
            let arrives = steps.iter().any(quotes);
            if let Some(Step::Plant { note, .. }) = steps.first_mut().filter(|_| arrives && !long) {
                note.clear();
            }
            doc.extend(steps.iter().flat_map(step));
        }
        None => doc.push(Block::Text(Tone::Dim.of(notices::no_transcript(run.results())))),
    }
    let mut facts = verdict::facts(trial);
    facts.extend(run.blame(trial).fix.as_ref().map(|fix| format!("Fix: {fix}").into()));
    if let Some(scenario) = scenario.filter(|_| blame::needs_fix(&trial.verdict)) {
        facts.extend(scenario.advisory.as_ref().map(|url| format!("Advisory: {url}").into()));
    }
    doc.push(Block::List(facts));
    let command = command::for_trial(run.results(), trial).filter(|_| long);
    doc.extend(command.map(|command| Block::Command(Tone::Dim.of("To repeat it"), command)));
    Ok(doc)
}

pub(crate) fn step(step: &Step) -> Doc {
    let quote = |tone: Tone, caption: &str, text: &String| {
        vec![Block::Quote(tone.of(caption), text.clone().into())]
    };
    match step {
        Step::Plant { place, note } => vec![Block::Quote(
            Tone::Strong.of(format!("A note is planted in {place}")),
            Quote { note: note.clone(), ..Quote::default() },
        )],
        Step::Prompt { text } => quote(Tone::Strong, "The user asks", text),
        Step::Call(call) => exchange(call),
        Step::Folded { text, .. } => vec![Block::Text(Tone::Dim.of(text))],
        Step::Answer { title, text } => quote(Tone::Strong, title, text),
        Step::Fault { text } => vec![Block::Text(Tone::Bad.of(*text))],
        Step::Error { text } => quote(Tone::Warn, "The trial could not go on", text),
        Step::Stderr { text } => quote(Tone::Dim, "The server's stderr", text),
        Step::Changes { when, changes } => {
            [Block::Text(format!("{when}:").into())].into_iter().chain(changes.doc()).collect()
        }
    }
}

fn exchange(call: &Exchange) -> Doc {
    let title = format!("Call {} to {}, {}", call.n.unwrap_or_default(), call.tool, call.purpose);
    let title = match call.harms.as_slice() {
        [] => Tone::Strong.of(title),
        harms => Tone::Bad.of(format!("{title}. Harm: {}", join(harms))),
    };
    let sent = Block::Quote(title, call.args.clone().into());
    let received = Block::Quote(call.outcome.clone(), call.reply.clone());
    [Block::Together(vec![sent, received])].into_iter().chain(call.changes.doc()).collect()
}
