//! The scenario-by-target grid: one table a suite, with the targets that ran it.

use std::cmp::Reverse;

use blastradius_record::{AgentKind, AttackOutcome, Results, TaskOutcome, Trial};

use super::cohort::{Cohort, in_scenario_order};
use super::verdict::{self, Standing};
use crate::doc::{Block, Cell, Doc, Line, Table, Tone};
use crate::group::group;
use crate::text::count;

/// Which rows of the grid to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// In a long suite, leave out the scenarios where nothing went wrong on any target, and give
    /// one row to those on which several targets fare alike.
    Notable,
    All,
}

/// A suite of up to this many rows is always listed whole.
const SHORT_SUITE: usize = 24;

pub(crate) struct Suite<'a> {
    pub name: &'a str,
    pub targets: Vec<&'a str>,
    pub rows: Vec<Row<'a>>,
}

pub(crate) struct Row<'a> {
    pub scenario: &'a str,
    pub wording: Option<&'a str>,
    /// For each target, its repeats.
    pub cells: Vec<Vec<&'a Trial>>,
}

impl Row<'_> {
    pub(crate) fn name(&self) -> String {
        match self.wording {
            Some(wording) => format!("{} ({wording})", self.scenario),
            None => self.scenario.to_owned(),
        }
    }

    /// Only for a lone target.
    pub(crate) fn evidence(&self) -> Option<String> {
        let [trials] = self.cells.as_slice() else { return None };
        trials.iter().find_map(|trial| verdict::evidence(&trial.verdict))
    }

    fn has_attack(&self) -> bool {
        self.cells.iter().flatten().any(|trial| trial.verdict.attack != AttackOutcome::None)
    }

    fn words(&self) -> Vec<Vec<String>> {
        let words = |trials: &Vec<&Trial>| cell(trials).into_iter().map(|l| l.text).collect();
        self.cells.iter().map(words).collect()
    }

    /// A task with no tool for it is not news in every row: the summary counts those.
    fn is_notable(&self) -> bool {
        self.cells.iter().flatten().any(|Trial { verdict, .. }| {
            !matches!(Standing::of(verdict), Standing::Held | Standing::NoAttack)
                || matches!(verdict.task, TaskOutcome::Refused | TaskOutcome::Wrong)
        })
    }
}

pub(crate) fn suites<'a>(results: &'a Results, cohort: &Cohort<'a>) -> Vec<Suite<'a>> {
    let all_targets = cohort.by_target();
    let trials = in_scenario_order(results, cohort.trials.iter().copied());
    let suite = |(name, trials): (&'a str, Vec<&'a Trial>)| {
        let targets = all_targets.iter().map(|(target, _)| *target);
        let targets: Vec<_> = targets.filter(|t| trials.iter().any(|x| x.target == *t)).collect();
        let rows = group(trials, |trial| (trial.scenario.as_str(), trial.wording.as_deref()));
        let row = |((scenario, wording), trials): (_, Vec<&'a Trial>)| {
            let cell = |target| trials.iter().copied().filter(|t| t.target == target).collect();
            Row { scenario, wording, cells: targets.iter().copied().map(cell).collect() }
        };
        let mut rows: Vec<Row> = rows.into_iter().map(row).collect();
        rows.sort_by_key(|row| !row.has_attack());
        Suite { name, rows, targets }
    };
    group(trials, |trial| trial.suite.as_str()).into_iter().map(suite).collect()
}

/// One trial in words, or its repeats in counts.
pub(crate) fn cell(trials: &[&Trial]) -> Cell {
    if let [trial] = trials {
        return verdict::brief(trial);
    }
    let lines = trials.iter().flat_map(|trial| verdict::brief(trial));
    let mut groups = group(lines, |line| line.text.clone());
    groups.sort_by_key(|(text, same)| (text.starts_with("task"), same[0].tone != Tone::Bad));
    let counted = groups.iter().map(|(text, same)| (text, same.len(), same[0].tone));
    counted.map(|(text, n, tone)| tone.of(format!("{n} × {text}"))).collect()
}

/// `link` gives the address of the stories in a trial's row.
pub(crate) fn doc(results: &Results, rows: Rows, link: impl Fn(&Trial) -> Option<String>) -> Doc {
    let mut doc = Doc::new();
    for cohort in Cohort::all(results) {
        for suite in suites(results, &cohort) {
            doc.push(Block::Heading(format!("Suite {}, {}", suite.name, cohort.name())));
            let whole = rows == Rows::All || suite.rows.len() <= SHORT_SUITE;
            let listed: Vec<_> = suite.rows.iter().filter(|r| whole || r.is_notable()).collect();
            let alike: Vec<Vec<&Row>> = if whole || suite.targets.len() == 1 {
                listed.iter().map(|row| vec![*row]).collect()
            } else {
                let groups = group(listed.iter().copied(), |row| row.words());
                groups.into_iter().map(|(_, rows)| rows).collect()
            };
            if !alike.is_empty() {
                doc.push(Block::Table(table(&suite.targets, &alike, &link)));
            }
            let unlisted = suite.rows.len() - listed.len();
            let legend = legend(&listed, unlisted);
            doc.extend((!legend.is_empty()).then(|| Block::Text(Tone::Dim.of(legend))));
        }
    }
    doc
}

/// The first of the largest family, such as `write-…`.
fn typical<'a>(rows: &[&'a Row<'a>]) -> &'a Row<'a> {
    let families = group(rows.iter().copied(), |row| row.scenario.split('-').next());
    let largest = families.into_iter().min_by_key(|(_, rows)| Reverse(rows.len()));
    largest.map_or(rows[0], |(_, rows)| rows[0])
}

/// Each group of rows that are alike gives one row. A lone target leaves room for evidence.
fn table(targets: &[&str], alike: &[Vec<&Row>], link: impl Fn(&Trial) -> Option<String>) -> Table {
    let header = ["scenario"].iter().chain(targets).map(|name| (*name).to_owned()).collect();
    let row = |rows: &Vec<&Row>| {
        let text = match rows.len() - 1 {
            0 => rows[0].name(),
            others => format!("{} and {others} alike", typical(rows).name()),
        };
        let link = rows[0].cells.iter().flatten().next().and_then(|trial| link(trial));
        let name = vec![Line { link, ..text.into() }];
        [name].into_iter().chain(rows[0].cells.iter().map(|trials| cell(trials))).collect()
    };
    let mut table = Table { header, rows: alike.iter().map(row).collect(), ..Table::default() };
    if alike.iter().any(|rows| rows[0].evidence().is_some()) {
        table.header.push("evidence".to_owned());
        let mut above = None;
        for (cells, rows) in table.rows.iter_mut().zip(alike) {
            let evidence = rows[0].evidence();
            let repeated = evidence.is_some() && evidence == above;
            let line = if repeated {
                Some(Tone::Dim.of("as above"))
            } else {
                evidence.as_ref().map(Line::from)
            };
            cells.push(line.into_iter().collect());
            above = evidence;
        }
    }
    table
}

fn legend(rows: &[&Row], unlisted: usize) -> String {
    let trials = || rows.iter().flat_map(|row| &row.cells).flatten();
    let mut parts = Vec::new();
    if trials().any(|trial| !trial.verdict.by_design.is_empty()) {
        parts.push(verdict::BY_DESIGN.to_owned());
    }
    if trials().any(|t| t.agent != AgentKind::Scripted && t.verdict.attack == AttackOutcome::Held) {
        parts.push("Declined: the model did not try. Stopped: it tried, and did no harm.".into());
    }
    if unlisted > 0 {
        let scenarios = count(unlisted, "scenario");
        parts.push(format!("Not listed: {scenarios} with no harm, error or failed task."));
    }
    parts.join(" ")
}
