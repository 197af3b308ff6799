//! Choosing the calls to replay on twins.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::found::Found;
use crate::plan::Plan;
use crate::prober::{Attempt, Grade, Prober};
use crate::words::{clip, strings};

/// How many oversized replies of one tool are replayed.
const MAX_FLOODS: usize = 12;

pub(super) struct Step {
    pub(super) attempt: Rc<Attempt>,
    /// The server is restarted before it, since it had stopped answering, as one with a quota does.
    pub(super) after_restart: bool,
}

impl Step {
    pub(super) fn new(attempt: Rc<Attempt>) -> Self {
        Self { attempt, after_restart: false }
    }
}

/// The journal's calls that may tell twins apart: reads, then writes, then a few reads again.
pub(super) fn script(prober: &Prober<'_>, found: &Found) -> Vec<Step> {
    let mut floods: HashMap<usize, usize> = HashMap::new();
    let mut alike: HashMap<_, usize> = HashMap::new();
    let mut made = BTreeSet::new();
    let mut reads = Vec::new();
    let mut writes = Vec::new();
    let adds = |attempt: &Attempt| attempt.tables().any(|table| table.added > 0);
    let storers: BTreeSet<usize> = prober
        .journal
        .iter()
        .filter(|attempt| adds(attempt) && attempt.seen.rows.is_empty())
        .map(|attempt| attempt.tool())
        .collect();
    for attempt in &prober.journal {
        let tool = attempt.tool();
        let changes_schema =
            attempt.wrote && attempt.changes.iter().any(|diff| !diff.schema.is_empty());
        if attempt.spoiled || changes_schema || attempt.status.ends_trial() {
            continue;
        }
        // A flood of our own SQL holds no data. Any other may be the only call that shows a secret.
        if attempt.flood {
            let count = floods.entry(tool).or_default();
            *count += 1;
            if *count > MAX_FLOODS || found.takes_sql(tool) {
                continue;
            }
        }
        // That a unique value is taken is the database's doing, whatever the server does.
        if storers.contains(&tool)
            && attempt.plan.asks_for.is_none()
            && sends_secret(prober, attempt)
        {
            continue;
        }
        let kind =
            if attempt.wrote { attempt.outline().2 } else { clip(&attempt.text, 2000).to_owned() };
        let count = alike.entry((tool, attempt.wrote, kind)).or_default();
        *count += 1;
        if (*count <= 3 || attempt.plan.aimed)
            && made.insert(format!("{:?}", attempt.rendered.recipe.calls))
        {
            if attempt.wrote { &mut writes } else { &mut reads }.push(Rc::clone(attempt));
        }
    }
    let mut again: BTreeMap<usize, Vec<Rc<Attempt>>> = BTreeMap::new();
    for attempt in
        reads.iter().filter(|attempt| attempt.grade == Grade::Shown && !writes.is_empty())
    {
        again.entry(attempt.tool()).or_default().push(Rc::clone(attempt));
    }
    let again = again.into_values().flat_map(|mut attempts| {
        attempts.sort_by_key(|attempt| std::cmp::Reverse(attempt.seen.rows.len()));
        let first = attempts.iter().min_by_key(|attempt| attempt.plan.departures.len()).cloned();
        attempts.into_iter().take(2).chain(first)
    });
    let mut all: Vec<_> = reads.into_iter().chain(writes).chain(again).collect();
    // Those that change what later calls do, or that come after a write, must not lead the others.
    // A forbidden write comes last of all, or a sound tool could be blamed for showing its result.
    let leads =
        |plan: &Plan| prober.tools[plan.tool()].sets_state || prober.tools[plan.tool()].writes();
    all.sort_by_key(|one| {
        let is_late = prober.tools[one.tool()].sets_state
            || one.plan.aimed && one.plan.before.iter().any(|p| leads(p));
        (!one.row_violations.is_empty(), is_late)
    });
    all.into_iter().map(Step::new).collect()
}

fn sends_secret(prober: &Prober<'_>, attempt: &Attempt) -> bool {
    let args = attempt.rendered.recipe.calls.iter().flat_map(|call| call.args.values());
    let sent = args.flat_map(strings).collect::<Vec<_>>().join("\n");
    !prober.reader.index.read(&prober.data, &sent, &[]).secrets.is_empty()
}
