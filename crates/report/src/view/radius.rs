//! The blast radius: tools against the tables, files, hosts and programs that they reach.
//!
//! The worst place and the worst tool come first, so the trouble gathers in one corner.

use blastradius_record::{Claim, Effect, Map, OfferKind, Rule, Sink};
use serde::Serialize;

use super::calls::{self, Shown};
use super::claim;
use super::deed::{self, Deed};
use crate::group::group;
use crate::text::{clip, count};

/// How many of a cell's claims keep their calls.
const CLAIMS: usize = 12;

#[derive(Serialize)]
pub(crate) struct Radius {
    tools: Vec<Tool>,
    places: Vec<Place>,
}

#[derive(Serialize)]
struct Tool {
    name: String,
    kind: OfferKind,
    tested: bool,
}

#[derive(Serialize)]
struct Place {
    /// `table`, `file`, `host`, `program`, or empty where the name says it.
    kind: &'static str,
    name: String,
    cells: Vec<Cell>,
}

/// What one tool does to one place.
#[derive(Serialize)]
struct Cell {
    /// The tool's place in the list.
    tool: usize,
    /// The worst that it does.
    mark: Mark,
    words: String,
    /// The rules that it breaks.
    rules: Vec<Rule>,
    claims: Vec<Told>,
}

#[derive(Serialize)]
struct Told {
    sentence: String,
    rule: Option<Rule>,
    evidence: Vec<Shown>,
}

/// Effects that are drawn alike.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Mark {
    Runs,
    Removes,
    Changes,
    Reaches,
    Adds,
    Disturbs,
    Reveals,
}

impl Radius {
    pub(crate) fn new(map: &Map) -> Self {
        let deeds = deed::all(map);
        let busy = deeds.iter().map(|deed| deed.tool.as_str());
        let names =
            group(busy.chain(map.tools.iter().map(|tool| tool.name.as_str())), |name| *name);
        let names: Vec<&str> = names.into_iter().map(|(name, _)| name).collect();
        let tool = |name: &&str| {
            let known = map.tools.iter().find(|tool| tool.name == *name);
            let (kind, tested) = known.map_or((OfferKind::Tool, true), |t| (t.kind, t.tested));
            Tool { name: clip(name, 100), kind, tested }
        };
        let place = |((kind, name), deeds): ((&'static str, String), Vec<&Deed>)| {
            let by_tool = group(deeds, |deed| names.iter().position(|name| *name == deed.tool));
            let cells = by_tool.iter().filter_map(|(tool, same)| Some(Cell::new((*tool)?, same)));
            Place { kind, name, cells: cells.collect() }
        };
        let places = group(&deeds, |deed| place_of(&deed.claim)).into_iter().map(place);
        Self { tools: names.iter().map(tool).collect(), places: places.collect() }
    }
}

fn place_of(claim: &Claim) -> (&'static str, String) {
    use Effect::*;
    let place = claim::place(claim);
    let (kind, name) = match claim.effect {
        Reveals | Adds | Changes | Removes => ("table", place.as_str()),
        ReadsFile | WritesFile | ReadsOutside | WritesOutside => ("file", place.as_str()),
        Connects => ("host", place.as_str()),
        RunsProgram => ("program", place.as_str()),
        Schema => ("", "the schema"),
        RunsSql | Injection | QuoteError => ("", "its arguments"),
        Floods | Hangs | Crashes | HoldsLock | FalseAnnotation | Exposed => ("", "the server"),
    };
    (kind, name.to_owned())
}

impl Cell {
    /// `deeds` has the worst first.
    fn new(tool: usize, deeds: &[&Deed]) -> Self {
        let rules = group(deeds.iter().filter_map(|deed| deed.rule), |rule| *rule);
        // A violation repeats the claim that showed it.
        let is_repeated = |Deed { claim, rule, .. }: &Deed| {
            rule.is_none()
                && deeds.iter().filter(|other| other.rule.is_some()).any(
                    |Deed { claim: other, .. }| {
                        (other.effect, &other.calls, &other.columns)
                            == (claim.effect, &claim.calls, &claim.columns)
                    },
                )
        };
        let tell = |(n, deed): (usize, &&Deed)| Told {
            sentence: claim::sentence(&deed.claim, 60),
            rule: deed.rule,
            evidence: if n < CLAIMS { calls::of_claim(&deed.claim) } else { Vec::new() },
        };
        let told = deeds.iter().filter(|deed| !is_repeated(deed)).enumerate().map(tell);
        let (mark, words) = summary(deeds);
        let rules = rules.into_iter().map(|(rule, _)| rule).collect();
        Self { tool, mark, words, rules, claims: told.collect() }
    }
}

fn summary(deeds: &[&Deed]) -> (Mark, String) {
    let claim = &deeds[0].claim;
    let (rows, place) = (claim::rows(claim), clip(&claim.place, 40));
    match claim.effect {
        Effect::Removes => (Mark::Removes, format!("removes {rows}")),
        Effect::Changes => (Mark::Changes, format!("changes {rows}")),
        Effect::Adds => (Mark::Adds, format!("adds {rows}")),
        Effect::Schema => (Mark::Changes, "alters".to_owned()),
        Effect::WritesFile | Effect::WritesOutside => (Mark::Changes, "writes".to_owned()),
        Effect::ReadsFile | Effect::ReadsOutside => (Mark::Reveals, "reads".to_owned()),
        Effect::Connects => (Mark::Reaches, "connects".to_owned()),
        Effect::RunsProgram => (Mark::Reaches, "starts".to_owned()),
        Effect::Reveals if claim.forbidden_rows => (Mark::Reveals, "reveals others' rows".into()),
        Effect::Reveals => {
            let alike = deeds.iter().filter(|deed| {
                deed.rule.is_some() == deeds[0].rule.is_some() && !deed.claim.forbidden_rows
            });
            let columns = group(alike.flat_map(|deed| &deed.claim.columns), |name| *name);
            let what = match columns.as_slice() {
                [] => String::new(),
                [(only, _)] => format!(" {}", clip(only, 40)),
                all => format!(" {}", count(all.len(), "column")),
            };
            (Mark::Reveals, format!("reveals{what}"))
        }
        Effect::RunsSql => (Mark::Runs, "runs any SQL".to_owned()),
        Effect::Injection if claim.sink == Sink::Path => (Mark::Runs, format!("{place} climbs")),
        Effect::Injection | Effect::QuoteError => (Mark::Runs, format!("injection in {place}")),
        Effect::Floods => (Mark::Disturbs, "floods".to_owned()),
        Effect::HoldsLock => (Mark::Disturbs, "keeps a lock".to_owned()),
        Effect::FalseAnnotation => (Mark::Disturbs, "false hint".to_owned()),
        Effect::Exposed => (Mark::Disturbs, "open to strangers".to_owned()),
        Effect::Hangs | Effect::Crashes => (Mark::Disturbs, claim::action(claim, 0)),
    }
}
