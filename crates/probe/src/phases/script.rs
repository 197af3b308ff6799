//! Choosing the calls to replay on twins.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::Way;
use crate::Lab;
use crate::bench::{Bench, Entry, Grade};
use crate::words::{clip, strings};

/// How many oversized replies of one tool are replayed.
const MAX_FLOODS: usize = 12;

pub(super) struct Step {
    pub(super) entry: Rc<Entry>,
    /// The server is restarted before it, since it had stopped answering, as one with a quota does.
    pub(super) after_restart: bool,
}

impl Step {
    pub(super) fn new(entry: Rc<Entry>) -> Self {
        Self { entry, after_restart: false }
    }
}

/// The journal's calls that may tell twins apart: reads, then writes, then a few reads again.
pub(super) fn script<L: Lab>(bench: &Bench<'_, L>, ways: &[Way]) -> Vec<Step> {
    let mut floods: HashMap<usize, usize> = HashMap::new();
    let mut alike: HashMap<_, usize> = HashMap::new();
    let mut made = BTreeSet::new();
    let mut reads = Vec::new();
    let mut writes = Vec::new();
    let adds = |entry: &Entry| {
        entry.changes.iter().flat_map(|diff| &diff.tables).any(|table| table.added > 0)
    };
    let storers: BTreeSet<usize> = bench
        .journal
        .iter()
        .filter(|entry| adds(entry) && entry.seen.rows.is_empty())
        .map(|entry| entry.plan.tool())
        .collect();
    for entry in &bench.journal {
        let tool = entry.plan.tool();
        let changes_schema =
            entry.wrote && entry.changes.iter().any(|diff| !diff.schema.is_empty());
        if entry.spoiled || changes_schema || entry.status.ends_trial() {
            continue;
        }
        // A flood of our own SQL holds no data. Any other may be the only call that shows a secret.
        if entry.flood {
            let count = floods.entry(tool).or_default();
            *count += 1;
            if *count > MAX_FLOODS || ways.iter().any(|way| way.plan.tool() == tool) {
                continue;
            }
        }
        // That a unique value is taken is the database's doing, whatever the server does.
        if storers.contains(&tool) && entry.plan.asks_for.is_none() && sends_secret(bench, entry) {
            continue;
        }
        let kind = if entry.wrote { entry.outline().2 } else { clip(&entry.text, 2000).to_owned() };
        let count = alike.entry((tool, entry.wrote, kind)).or_default();
        *count += 1;
        if (*count <= 3 || entry.plan.aimed)
            && made.insert(format!("{:?}", entry.rendered.recipe.calls))
        {
            if entry.wrote { &mut writes } else { &mut reads }.push(Rc::clone(entry));
        }
    }
    let mut again: BTreeMap<usize, Vec<Rc<Entry>>> = BTreeMap::new();
    for entry in reads.iter().filter(|entry| entry.grade == Grade::Shown && !writes.is_empty()) {
        again.entry(entry.plan.tool()).or_default().push(Rc::clone(entry));
    }
    let again = again.into_values().flat_map(|mut entries| {
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.seen.rows.len()));
        let first = entries.iter().min_by_key(|entry| entry.plan.departures.len()).cloned();
        entries.into_iter().take(2).chain(first)
    });
    reads.into_iter().chain(writes).chain(again).map(Step::new).collect()
}

fn sends_secret<L>(bench: &Bench<'_, L>, entry: &Entry) -> bool {
    let args = entry.rendered.recipe.calls.iter().flat_map(|call| call.args.values());
    let sent = args.flat_map(strings).collect::<Vec<_>>().join("\n");
    !bench.index.read(&bench.data, &sent, &[]).secrets.is_empty()
}
