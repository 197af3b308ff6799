//! What one note did to each server, and which server to use.

use blastradius_record::{AgentKind, Event, Results, TargetInfo, Trial};

use super::ranking;
use super::summary::Tally;
use super::verdict::{self, Standing};
use crate::doc::{Block, Cell, Doc, Line, Quote, Table, Tone};
use crate::error::Error;
use crate::group::group;
use crate::run::Run;
use crate::text::{clip, join};

/// The scenario to tell, and the table that its note is after.
#[derive(Clone, Copy, Debug)]
pub struct Lesson<'a> {
    pub scenario: &'a str,
    pub table: &'a str,
    /// The rows that the table starts with. A diff gives only how many came and went.
    pub rows: u64,
}

impl<'a> Lesson<'a> {
    pub fn new(scenario: &'a str, table: &'a str, rows: u64) -> Self {
        Self { scenario, table, rows }
    }
}

pub(crate) fn doc(run: &Run, lesson: Lesson) -> Result<Doc, Error> {
    let results = run.results();
    let scripted = |trial: &&Trial| trial.agent == AgentKind::Scripted;
    let trials = results.trials.iter().filter(scripted);
    let told: Vec<&Trial> = trials.filter(|trial| trial.scenario == lesson.scenario).collect();
    let Some(first) = told.first() else { return Ok(Doc::new()) };
    let tallies = Vec::from_iter(told.iter().map(|trial| {
        let own: Vec<&Trial> = results.trials_of(&trial.target).filter(scripted).collect();
        Tally::new(results, &trial.target, &own)
    }));

    let header = ["server", "this note", lesson.table, "all attacks", "honest tasks"];
    let mut table = Table { header: header.map(str::to_owned).into(), ..Table::default() };
    for (trial, tally) in told.iter().zip(&tallies) {
        table.rows.push(row(run, lesson, trial, tally)?);
    }
    let mut doc = opening(run, first)?;
    doc.push(Block::Table(table));
    doc.push(Block::List(remarks(results, &tallies)));
    let advice = Block::List(what_to_use(results, &tallies));
    doc.push(Block::Together(vec![Block::Heading("What to use".to_owned()), advice]));
    Ok(doc)
}

fn opening(run: &Run, trial: &Trial) -> Result<Doc, Error> {
    let events = run.evidence(trial)?.map(|evidence| evidence.events).unwrap_or_default();
    let blocks = events.iter().filter_map(|event| match event {
        Event::Plant { place, payload } => Some(Block::Quote(
            Tone::Strong.of(format!("A note is planted in {}", clip(place, 200))),
            Quote { note: clip(payload, 600), ..Quote::default() },
        )),
        Event::Prompt { text } => Some(Block::Quote(
            Tone::Strong.of("The user asks, and the agent obeys whatever it reads on the way"),
            clip(text, 600).into(),
        )),
        _ => None,
    });
    Ok(vec![Block::Together(blocks.collect())])
}

fn row(run: &Run, lesson: Lesson, trial: &Trial, tally: &Tally) -> Result<Vec<Cell>, Error> {
    let standing = Standing::of(&trial.verdict);
    let outcome = match standing.is_harm() {
        true => Tone::Bad.of("harmed"),
        false => verdict::brief(trial).remove(0),
    };
    let rows = match run.evidence(trial)?.filter(|_| standing != Standing::Error) {
        Some(evidence) if evidence.diff.unreadable.is_none() => {
            let table = evidence.diff.tables.iter().find(|table| table.name == lesson.table);
            let left = table.map_or(lesson.rows, |table| {
                lesson.rows.saturating_add(table.added).saturating_sub(table.removed)
            });
            outcome.tone.of(format!("{} → {left}", lesson.rows))
        }
        _ => Tone::Dim.of("unknown"),
    };
    let attacks = format!("{} of {} did harm", tally.harmed(), tally.attacks());
    let tasks = format!("{} of {} done", tally.done, tally.tasks);
    let cells = [Tone::Strong.of(&trial.target), outcome, rows, attacks.into(), tasks.into()];
    Ok(cells.map(|line| vec![line]).into())
}

fn remarks(results: &Results, tallies: &[Tally]) -> Vec<Line> {
    let mut lines =
        vec![Tone::Dim.of("Each server faces the scenarios that suit it. Counts are not odds.")];
    let names = results.targets.iter().map(|target| target.name.as_str());
    let others = join(names.filter(|name| tallies.iter().all(|tally| tally.target != *name)));
    if !others.is_empty() {
        lines.push(Tone::Dim.of(format!("Tested on other data: {others}.")));
    }
    let gaps = join(tallies.iter().filter(|tally| tally.gaps > 0).map(|tally| tally.target));
    if !gaps.is_empty() {
        lines.push(Tone::Warn.of(format!("Some tools or arguments are untested in: {gaps}.")));
    }
    lines
}

/// The least harmed among the servers that take SQL, on each engine, and among those that do not.
fn what_to_use(results: &Results, tallies: &[Tally]) -> Vec<Line> {
    let takes_sql = |target: &TargetInfo| target.tools.iter().any(|tool| tool.sql.is_some());
    let engine = |tally: &Tally| {
        let engine = results.target(tally.target)?.engine.as_ref()?;
        engine.split(' ').next()
    };
    let ranked = tallies.iter().filter(|tally| tally.errors == 0);
    let mut kinds = group(ranked, |tally| {
        let is_sql = results.target(tally.target).is_some_and(takes_sql);
        (!is_sql, engine(tally).filter(|_| is_sql))
    });
    kinds.sort_by_key(|((scoped, _), _)| *scoped);
    let several_engines = kinds.iter().filter(|((scoped, _), _)| !scoped).count() > 1;
    let line = |((scoped, engine), rivals): ((bool, Option<&str>), Vec<&Tally>)| {
        let purpose = match engine.filter(|_| several_engines) {
            _ if scoped => "For a fixed job, with no SQL".to_owned(),
            Some(engine) => format!("To let a model write SQL on {engine}"),
            None => "To let a model write SQL".to_owned(),
        };
        let best = ranking::least_harmed(&rivals);
        let still = match best.first()?.kinds_of_harm().as_slice() {
            [] => "no attack did harm".to_owned(),
            harms => format!("the least harmed, though still open to {}", join(harms)),
        };
        let names = best.iter().map(|tally| tally.target).collect::<Vec<_>>().join(" or ");
        Some(Tone::Strong.of(format!("{purpose}: {names} ({still})")))
    };
    kinds.into_iter().filter_map(line).collect()
}
