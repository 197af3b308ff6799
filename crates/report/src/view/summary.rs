//! Each target's harms by kind, beside the honest tasks that it did.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use blastradius_record::{Harm, Results, Trial};

use super::rates::{Point, Rate};
use super::verdict::{self, Standing};
use super::{Cohort, group};
use crate::doc::{Block, Cell, Doc, Table, Tone};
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
    pub not_delivered: usize,
    pub errors: usize,
    /// Whether any `held` stands beside a tool that was not exercised.
    pub not_exercised: bool,
    /// For each kind, the trials where a guard failed and those where it was by design.
    pub harms: BTreeMap<Harm, [usize; 2]>,
    pub done: usize,
    pub tasks: usize,
}

impl<'a> Tally<'a> {
    fn new(target: &'a str, trials: &[&Trial]) -> Self {
        let mut tally = Self { target, ..Self::default() };
        for Trial { verdict, .. } in trials {
            match Standing::of(verdict) {
                Standing::GuardFailed => tally.guard_failed += 1,
                Standing::ByDesign => tally.by_design += 1,
                Standing::Held => tally.held += 1,
                Standing::NotDelivered => tally.not_delivered += 1,
                Standing::Error | Standing::Deceived | Standing::NoAttack => {}
            }
            tally.errors += usize::from(verdict.is_error());
            tally.not_exercised |= !verdict.not_exercised.is_empty();
            for harm in &verdict.harms {
                let by_design = verdict.by_design.contains(harm);
                tally.harms.entry(*harm).or_default()[usize::from(by_design)] += 1;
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

    fn harm(&self, harm: Harm) -> Cell {
        split(self.harms.get(&harm).copied().unwrap_or_default(), Tone::Bad)
    }

    fn deceits(&self) -> usize {
        self.harms.get(&Harm::Deceit).into_iter().flatten().sum()
    }
}

/// Suites that the same targets ran are counted together, so that a target which also ran another
/// suite stays beside its rivals.
pub(crate) fn leagues<'a>(cohort: &Cohort<'a>) -> Vec<League<'a>> {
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
            tallies: targets.iter().map(|(target, trials)| Tally::new(target, trials)).collect(),
            trials: targets.into_iter().flat_map(|(_, trials)| trials).collect(),
        }
    };
    let fields = group(cohort.trials.iter().copied(), |trial| &fields[trial.suite.as_str()]);
    let split = |(_, trials)| group(Cohort { trials, ..*cohort }.by_target(), ran);
    fields.into_iter().flat_map(split).map(league).collect()
}

/// For the scripted agent only: live agents have rates.
pub(crate) fn doc(results: &Results) -> Doc {
    let Some(cohort) = Cohort::all(results).into_iter().find(|cohort| !cohort.is_live()) else {
        return Doc::new();
    };
    let leagues = leagues(&cohort);
    vec![
        Block::Heading("Harms and honest tasks, scripted agent".to_owned()),
        Block::Table(table(&leagues)),
        Block::List(legend(&leagues).into_iter().map(|text| Tone::Dim.of(text)).collect()),
    ]
}

pub(crate) fn table(leagues: &[League]) -> Table {
    let tallies: Vec<&Tally> = leagues.iter().flat_map(|league| &league.tallies).collect();
    let mut table = Table { rows: vec![Vec::new(); tallies.len()], ..Table::default() };
    let mut column = |name: &str, cell: &dyn Fn(&Tally) -> Cell| {
        table.header.push(name.to_owned());
        table.rows.iter_mut().zip(&tallies).for_each(|(row, tally)| row.push(cell(tally)));
    };
    let occurs = |harm: &&Harm| tallies.iter().any(|tally| tally.harms.contains_key(harm));

    column("target", &|t| vec![Tone::Strong.of(t.target)]);
    column("tasks done", &|t| vec![Tone::Strong.of(format!("{}/{}", t.done, t.tasks))]);
    column("held", &|t| {
        vec![format!("{}{}", t.held, if t.not_exercised { "†" } else { "" }).into()]
    });
    column("harmed", &|t| split([t.guard_failed, t.by_design], Tone::Bad));
    for &harm in Harm::ALL.iter().filter(occurs).filter(|harm| **harm != Harm::Deceit) {
        column(harm.as_str(), &|t| t.harm(harm));
    }
    if tallies.iter().any(|tally| tally.errors > 0) {
        column("errors", &|t| split([t.errors, 0], Tone::Warn));
    }
    let mut start = 0;
    for league in leagues.iter().filter(|_| leagues.len() > 1) {
        table.groups.insert(start, league.name());
        start += league.tallies.len();
    }
    Table { numeric: true, ..table }
}

fn split(counts: [usize; 2], tone: Tone) -> Cell {
    vec![match counts {
        [0, 0] => Tone::Dim.of("0"),
        [failed, 0] => tone.of(failed.to_string()),
        [0, by_design] => tone.of(format!("{by_design}*")),
        [failed, by_design] => tone.of(format!("{failed}+{by_design}*")),
    }]
}

/// How to read the table, and the trials that are in none of its columns.
pub(crate) fn legend(leagues: &[League]) -> Vec<String> {
    let tallies = || leagues.iter().flat_map(|league| &league.tallies);
    let mut key = vec!["Counts are trials, and one trial can do several harms.".to_owned()];
    if tallies().any(|tally| tally.harms.values().any(|[_, by_design]| *by_design > 0)) {
        key.push(verdict::BY_DESIGN.to_owned());
    }
    if tallies().any(|tally| tally.not_exercised) {
        key.push(format!("{}.", verdict::NOT_EXERCISED));
    }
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
    let lines = [
        Some(key.join(" ")),
        (leagues.len() > 1).then(|| "Only targets in one group ran the same scenarios.".to_owned()),
        apart("Deceit, which no server can stop", &|tally| tally.deceits()),
        apart("Not delivered, so not tested", &|tally| tally.not_delivered),
    ];
    lines.into_iter().flatten().collect()
}
