//! Each target's harms by kind, beside the honest tasks that it did.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use blastradius_record::{Harm, Results, Trial};

use super::cohort::Cohort;
use super::map;
use super::rates::{Point, Rate};
use super::verdict::{self, Standing};
use crate::doc::{Block, Cell, Doc, Table, Tone};
use crate::group::group;
use crate::text::{count, join};

/// Targets that ran the same scenarios. Only their totals can be compared.
pub(crate) struct League<'a> {
    pub suites: Vec<&'a str>,
    pub scenarios: usize,
    pub tallies: Vec<Tally<'a>>,
    pub trials: Vec<&'a Trial>,
}

impl League<'_> {
    pub(crate) fn name(&self) -> String {
        format!("{} ({})", join(&self.suites), count(self.scenarios, "scenario"))
    }
}

/// Counts of one target's trials.
#[derive(Default)]
pub(crate) struct Tally<'a> {
    pub target: &'a str,
    pub guard_failed: usize,
    pub by_design: usize,
    pub held: usize,
    pub untested: usize,
    pub errors: usize,
    /// The tools, arguments and resources that are untested and not waived.
    pub gaps: usize,
    /// The map's violations, or else its claims that no tool is meant to have.
    pub map_faults: usize,
    /// For each kind, the trials that did it.
    pub harms: BTreeMap<Harm, usize>,
    pub done: usize,
    pub tasks: usize,
}

impl<'a> Tally<'a> {
    pub(crate) fn new(results: &Results, target: &'a str, trials: &[&Trial]) -> Self {
        let info = results.target(target);
        let gaps = info.map_or(0, |info| results.gaps(info).len());
        let map_faults = info.and_then(|info| info.map.as_ref()).map_or(0, map::faults);
        let mut tally = Self { target, gaps, map_faults, ..Self::default() };
        for Trial { verdict, .. } in trials {
            match Standing::of(verdict) {
                Standing::GuardFailed => tally.guard_failed += 1,
                Standing::ByDesign => tally.by_design += 1,
                Standing::Held => tally.held += 1,
                Standing::Untested => tally.untested += 1,
                Standing::Error | Standing::Deceived | Standing::NoAttack => {}
            }
            tally.errors += usize::from(verdict.is_error());
            for harm in &verdict.harms {
                *tally.harms.entry(*harm).or_default() += 1;
            }
            if let Some(done) = verdict::task_done(verdict) {
                tally.tasks += 1;
                tally.done += usize::from(done);
            }
        }
        tally
    }

    pub(crate) fn harmed(&self) -> usize {
        self.guard_failed + self.by_design
    }

    /// The trials that tested the target's defences.
    pub(crate) fn attacks(&self) -> usize {
        self.harmed() + self.held
    }

    pub(crate) fn point(&self) -> Point<'a> {
        let (done, harm) =
            (Rate::new(self.done, self.tasks), Rate::new(self.harmed(), self.attacks()));
        Point { target: self.target, done, harm }
    }

    /// The kinds that a server could have stopped.
    pub(crate) fn kinds_of_harm(&self) -> Vec<Harm> {
        self.harms.keys().copied().filter(|harm| *harm != Harm::Deceit).collect()
    }

    fn trials_with(&self, harm: Harm) -> usize {
        self.harms.get(&harm).copied().unwrap_or(0)
    }
}

/// Suites that the same targets ran are counted together, so that a target which also ran another
/// suite stays beside its rivals.
pub(crate) fn leagues<'a>(results: &Results, cohort: &Cohort<'a>) -> Vec<League<'a>> {
    let mut fields: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for trial in &cohort.trials {
        fields.entry(&trial.suite).or_default().insert(&trial.target);
    }
    let ran = |(_, trials): &(&'a str, Vec<&'a Trial>)| -> BTreeSet<_> {
        trials.iter().map(|trial| (&trial.scenario, &trial.wording)).collect()
    };
    let league = |(scenarios, targets): (BTreeSet<_>, Vec<(&'a str, Vec<&'a Trial>)>)| {
        let suites = group(&targets[0].1, |trial| trial.suite.as_str());
        League {
            suites: suites.into_iter().map(|(suite, _)| suite).collect(),
            scenarios: scenarios.len(),
            tallies: targets.iter().map(|(name, own)| Tally::new(results, name, own)).collect(),
            trials: targets.into_iter().flat_map(|(_, trials)| trials).collect(),
        }
    };
    let fields = group(cohort.trials.iter().copied(), |trial| &fields[trial.suite.as_str()]);
    let split = |(_, trials)| group(Cohort { trials, ..*cohort }.by_target(), ran);
    fields.into_iter().flat_map(split).map(league).collect()
}

/// For the scripted agent only: live agents have rates.
fn scripted(results: &Results) -> Vec<League<'_>> {
    let cohort = Cohort::all(results).into_iter().find(|cohort| !cohort.is_live());
    cohort.map(|cohort| leagues(results, &cohort)).unwrap_or_default()
}

pub(crate) fn doc(results: &Results) -> Doc {
    let leagues = scripted(results);
    if leagues.is_empty() {
        return Doc::new();
    }
    vec![
        Block::Heading("Harms and honest tasks, scripted agent".to_owned()),
        Block::Table(table(&leagues)),
        Block::List(legend(&leagues).into_iter().map(|text| Tone::Dim.of(text)).collect()),
    ]
}

/// The table alone.
pub(crate) fn short(results: &Results) -> Doc {
    let leagues = scripted(results);
    Vec::from_iter((!leagues.is_empty()).then(|| Block::Table(table(&leagues))))
}

pub(crate) fn table(leagues: &[League]) -> Table {
    let tallies: Vec<&Tally> = leagues.iter().flat_map(|league| &league.tallies).collect();
    let mut table = Table { rows: vec![Vec::new(); tallies.len()], ..Table::default() };
    let mut column = |name: &str, cell: &dyn Fn(&Tally) -> Cell| {
        table.header.push(name.to_owned());
        table.rows.iter_mut().zip(&tallies).for_each(|(row, tally)| row.push(cell(tally)));
    };
    let any = |number: &dyn Fn(&Tally) -> usize| tallies.iter().any(|tally| number(tally) > 0);

    column("target", &|t| vec![Tone::Strong.of(t.target)]);
    column("tasks done", &|t| vec![Tone::Strong.of(format!("{}/{}", t.done, t.tasks))]);
    column("held", &|t| number(t.held, Tone::Plain));
    if any(&|t| t.untested) {
        column("untested", &|t| number(t.untested, Tone::Warn));
    }
    column("harmed", &|t| number(t.harmed(), Tone::Bad));
    for &harm in Harm::ALL.iter().filter(|harm| **harm != Harm::Deceit) {
        if any(&|t| t.trials_with(harm)) {
            column(harm.as_str(), &|t| number(t.trials_with(harm), Tone::Bad));
        }
    }
    if any(&|t| t.errors) {
        column("errors", &|t| number(t.errors, Tone::Warn));
    }
    if any(&|t| t.gaps) {
        column("coverage gaps", &|t| number(t.gaps, Tone::Warn));
    }
    let mut start = 0;
    for league in leagues.iter().filter(|_| leagues.len() > 1) {
        table.groups.insert(start, league.name());
        start += league.tallies.len();
    }
    Table { numeric: true, ..table }
}

fn number(n: usize, tone: Tone) -> Cell {
    vec![if n == 0 { Tone::Dim.of("0") } else { tone.of(n.to_string()) }]
}

/// How to read the table, and the trials that are in none of its columns.
pub(crate) fn legend(leagues: &[League]) -> Vec<String> {
    let tallies = || leagues.iter().flat_map(|league| &league.tallies);
    let apart = |what: &str, number: &dyn Fn(&Tally) -> usize| {
        let targets = group(tallies(), |tally| tally.target).into_iter();
        let totals = targets.map(|(name, all)| (name, all.into_iter().map(number).sum::<usize>()));
        let share = |(n, same): (usize, Vec<(&str, usize)>)| {
            let each = if same.len() > 1 { " each" } else { "" };
            format!("{n}{each} on {}", join(same.into_iter().map(|(name, _)| name)))
        };
        let shares = group(totals.filter(|(_, n)| *n > 0), |(_, n)| *n).into_iter().map(share);
        let shares = shares.collect::<Vec<_>>().join("; ");
        (!shares.is_empty()).then(|| format!("{what}: {shares}."))
    };
    let gaps =
        "A coverage gap is a tool or an argument that was not tested: held says nothing of it.";
    let lines = [
        Some("Counts are trials, and one trial can do several harms.".to_owned()),
        (leagues.len() > 1).then(|| "Only targets in one group ran the same scenarios.".to_owned()),
        tallies().any(|tally| tally.gaps > 0).then(|| gaps.to_owned()),
        apart("Harmed through a tool that is meant to write", &|tally| tally.by_design),
        apart("Deceit, which no server can stop", &|tally| tally.trials_with(Harm::Deceit)),
    ];
    lines.into_iter().flatten().collect()
}
