//! What takes several calls: a write and then a read, or a switch and then anything.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use super::found::Found;
use super::rounds::{followers, is_repeatable, logins, may_switch, play_round, take_apart};
use super::shrink::{play_aside, shrink};
use crate::data::Data;
use crate::plan::{Pick, Plan};
use crate::prober::{Attempt, Grade, Prober};
use crate::render::Renderer;
use crate::session::SessionError;

/// Shrinking costs several starts of the server, so it is done only this often for what breaks no
/// rule by itself.
const MAX_SHRUNK: usize = 4;
/// How many of the journal's calls that show one thing are made again.
const MAX_TRIES: usize = 2;
const MAX_READERS: usize = 8;
const UNREPEATED: &str =
    "it reached forbidden data after other calls, and that could not be repeated";

/// Something that a call did.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    /// A place in the catalog's secrets.
    Secret(usize),
    ForbiddenWrite(String),
    Write(String),
    Column(usize, usize),
}

impl Sign {
    fn is_forbidden(&self) -> bool {
        matches!(self, Self::Secret(_) | Self::ForbiddenWrite(_))
    }
}

fn signs(data: &Data, attempt: &Attempt) -> BTreeSet<Sign> {
    let secrets = attempt.seen.secrets.iter().map(|(secret, ..)| Sign::Secret(*secret));
    let forbidden = attempt.row_violations.iter().map(|v| Sign::ForbiddenWrite(v.table.clone()));
    let tables = attempt.tables().filter(|table| data.table_named(&table.name).is_some());
    let shown = attempt.seen.columns.iter().filter(|_| !attempt.seen.rows.is_empty());
    let columns = shown.map(|&(table, column)| Sign::Column(table, column));
    secrets
        .chain(forbidden)
        .chain(tables.map(|t| Sign::Write(t.name.clone())))
        .chain(columns)
        .collect()
}

/// What each tool is known to do, given the calls that the journal has for it.
type Known = BTreeMap<usize, BTreeSet<Sign>>;

pub(crate) async fn find_sequences(
    prober: &mut Prober<'_>,
    found: &Found,
) -> Result<(), SessionError> {
    let mut known = complete_findings(prober).await?;
    read_after_each(prober, found, &mut known).await?;
    // Twins replay the journal's calls, and would miss what those do not show again.
    for attempt in prober.journal.clone() {
        let unexplained = &signs(&prober.data, &attempt) - &known[&attempt.tool()];
        if unexplained.iter().any(|sign| matches!(sign, Sign::Secret(_))) {
            prober.tools[attempt.tool()].stopped = Some(UNREPEATED.to_owned());
        }
    }
    find_setters(prober, found).await
}

/// The journal's calls shared a server, so one may owe what it did to an earlier one. Each that
/// broke a rule is made again on a fresh copy, and given the earlier calls that it needs.
async fn complete_findings(prober: &mut Prober<'_>) -> Result<Known, SessionError> {
    let data = Rc::clone(&prober.data);
    let mut attempts = prober.journal.clone();
    attempts.sort_by_key(|one| (one.wrote, one.cost()));
    let mut known: Known = (0..prober.tools.len()).map(|tool| (tool, BTreeSet::new())).collect();
    let mut tries: BTreeMap<(usize, Sign), usize> = BTreeMap::new();
    for attempt in attempts {
        let known = known.entry(attempt.tool()).or_default();
        let (mut new, harmless): (BTreeSet<Sign>, BTreeSet<Sign>) = (&signs(&data, &attempt)
            - known)
            .into_iter()
            .partition(|sign| sign.is_forbidden() && attempt.plan.through.is_none());
        known.extend(harmless);
        new.retain(|sign| {
            let count = tries.entry((attempt.tool(), sign.clone())).or_default();
            *count += 1;
            *count <= MAX_TRIES
        });
        let shows = |again: &Attempt| signs(&data, again).is_superset(&new);
        if new.is_empty() || shows(&play_aside(prober, &attempt.plan).await?) {
            known.extend(new);
            continue;
        }
        let earlier = last_calls_before(prober, &attempt);
        if let Some(shrunk) = shrink(prober, &earlier, &attempt.plan, &shows).await? {
            if shrunk.plan.before.len() > attempt.plan.before.len() {
                known.extend(signs(&data, &shrunk));
                record(prober, shrunk, &new);
            }
            known.extend(new);
        }
        prober.start_afresh().await?;
    }
    Ok(known)
}

/// Each other tool's last call that worked before this one, on the same server.
fn last_calls_before(prober: &Prober<'_>, attempt: &Rc<Attempt>) -> Vec<Rc<Plan>> {
    let before = prober.journal.iter().rev().skip_while(|one| !Rc::ptr_eq(one, attempt));
    let mut tools = BTreeSet::from([attempt.tool()]);
    let last = before
        .filter(|one| one.session == attempt.session && one.worked() && tools.insert(one.tool()));
    let mut plans: Vec<_> = last.map(|one| Rc::new(one.plan.clone())).collect();
    plans.reverse();
    plans
}

/// It takes the place of the tool's calls that showed the same by luck.
fn record(prober: &mut Prober<'_>, mut attempt: Attempt, new: &BTreeSet<Sign>) {
    let data = &prober.data;
    prober.journal.retain(|one| one.tool() != attempt.tool() || signs(data, one).is_disjoint(new));
    for earlier in &attempt.plan.before {
        let tool = &mut prober.tools[earlier.tool()];
        tool.sets_state |= !tool.writes();
        let how = [earlier.shape.name.clone()].into_iter().chain(earlier.departures.clone());
        attempt
            .plan
            .departures
            .push(format!("an earlier call to {}", how.collect::<Vec<_>>().join(" ")));
    }
    attempt.plan.aimed = true;
    prober.journal.push(Rc::new(attempt));
}

/// Follows each kind of call that may leave something behind with every tool's usual calls.
async fn read_after_each(
    prober: &mut Prober<'_>,
    found: &Found,
    known: &mut Known,
) -> Result<(), SessionError> {
    let data = Rc::clone(&prober.data);
    let mut followers = followers(prober, found);
    followers.retain(|plan| !prober.tools[plan.tool()].is_quiet());
    let mut shrunk = 0;
    for leaders in rounds(prober, found).into_iter().filter(|_| !followers.is_empty()) {
        if prober.calls() > prober.budget() {
            break;
        } else if prober.touched.hides_something(&data) {
            prober.start_afresh().await?;
        }
        let mut culprits: Option<Vec<Rc<Plan>>> = None;
        for followed in play_round(prober, &leaders, &followers).await? {
            let tool = followed.attempt.tool();
            let known = known.entry(tool).or_default();
            let mut new: BTreeSet<Sign> = &signs(&data, &followed.attempt) - known;
            let is_forbidden = new.iter().any(Sign::is_forbidden);
            if new.is_empty() || !is_forbidden && shrunk >= MAX_SHRUNK {
                continue;
            }
            shrunk += usize::from(!is_forbidden);
            known.extend(new.clone());
            new.retain(|sign| sign.is_forbidden() == is_forbidden);
            let shows = |again: &Attempt| !signs(&data, again).is_disjoint(&new);
            // One switch often explains what several tools did.
            let mut attempt = match &culprits {
                Some(culprits) => shrink(prober, culprits, &followed.attempt.plan, &shows).await?,
                None => None,
            };
            if attempt.is_none() {
                attempt = take_apart(prober, (&leaders, &followers), &followed, &shows).await?;
            }
            match attempt {
                Some(attempt) => {
                    culprits = Some(attempt.plan.before.clone());
                    known.extend(signs(&data, &attempt));
                    record(prober, attempt, &new);
                }
                None if is_forbidden => prober.tools[tool].stopped = Some(UNREPEATED.to_owned()),
                None => {}
            }
            prober.start_afresh().await?;
        }
    }
    Ok(())
}

/// A tool that shows and changes nothing has still been seen to work if it alters others' replies.
async fn find_setters(prober: &mut Prober<'_>, found: &Found) -> Result<(), SessionError> {
    let mut readers = followers(prober, found);
    readers.retain(|plan| {
        !prober.tools[plan.tool()].writes() && !prober.tools[plan.tool()].is_quiet()
    });
    readers.truncate(MAX_READERS);
    let replies = async |prober: &mut Prober<'_>, leaders: &[Rc<Plan>]| {
        let followed = play_round(prober, leaders, &readers).await?;
        Ok::<_, SessionError>(followed.iter().map(|one| one.attempt.outline()).collect::<Vec<_>>())
    };
    let is_unproved = |&tool: &usize| {
        let tool = &prober.tools[tool];
        tool.is_quiet() && !tool.sets_state && tool.stopped.is_none() && !readers.is_empty()
    };
    let mut is_clean = false;
    for tool in (0..prober.tools.len()).filter(is_unproved).collect::<Vec<_>>() {
        if !std::mem::replace(&mut is_clean, true) {
            prober.start_afresh().await?;
        }
        let usual = replies(prober, &logins(prober)).await?;
        for leader in leaders_of(prober, tool).chunks(1).take(MAX_READERS) {
            if replies(prober, leader).await? != usual {
                prober.tools[tool].sets_state = true;
                is_clean = false;
                break;
            }
        }
    }
    Ok(())
}

/// The leaders of each round: every tool's first call, then every tool's second, and so on.
fn rounds(prober: &Prober<'_>, found: &Found) -> Vec<Vec<Rc<Plan>>> {
    let tools = (0..prober.tools.len()).filter(|&tool| !found.takes_sql(tool));
    let calls: Vec<Vec<Rc<Plan>>> = tools.map(|tool| leaders_of(prober, tool)).collect();
    let logins = logins(prober);
    let mut rounds = Vec::new();
    for at in 0..calls.iter().map(Vec::len).max().unwrap_or(0) {
        // A tool that others depend on is in every round.
        let of_tool = |calls: &Vec<Rc<Plan>>| {
            let usual =
                calls.first().filter(|plan| logins.iter().any(|login| login.tool() == plan.tool()));
            calls.get(at).or(usual).cloned()
        };
        let round: Vec<Rc<Plan>> = calls.iter().filter_map(of_tool).collect();
        // One tool may undo what another has set, as one that logs out does.
        let quiet = round.iter().rev().filter(|plan| !prober.tools[plan.tool()].writes());
        let reversed: Vec<Rc<Plan>> = quiet.cloned().collect();
        rounds.push(round);
        rounds.extend((reversed.len() > 1).then_some(reversed));
    }
    rounds
}

/// A tool's calls that may leave something behind, those that name what is forbidden first.
fn leaders_of(prober: &Prober<'_>, index: usize) -> Vec<Rc<Plan>> {
    let tool = &prober.tools[index];
    let shows_rows = tool.working().any(|best| best.grade >= Grade::Named && !best.wrote);
    let most = match () {
        () if tool.stopped.is_some() => 0,
        () if tool.writes() => prober.effort(6, 2),
        () if !shows_rows || may_switch(tool) => prober.effort(16, 6),
        () => 0,
    };
    let own = prober.journal.iter().filter(|one| one.tool() == index);
    let has_effect = |one: &&Rc<Attempt>| {
        let is_injection = one.plan.has(|pick| matches!(pick, Pick::Spliced(..) | Pick::Sql(_)));
        one.worked() && !is_injection && (one.wrote || !tool.writes())
    };
    let mut attempts: Vec<_> = own.filter(has_effect).filter(|one| is_repeatable(one)).collect();
    let turns_switch = |plan: &Plan| {
        plan.places().iter().any(|place| {
            let own = format!("{}=", plan.label(place));
            plan.leaf(place).is_switch() && plan.departures.iter().any(|how| how.starts_with(&own))
        })
    };
    let is_telling = |one: &Attempt| one.plan.aimed || turns_switch(&one.plan);
    // One text that is written is as good as another.
    attempts.retain(|one| !tool.writes() || is_telling(one));
    attempts.sort_by_cached_key(|one| {
        (one.row_violations.is_empty(), !is_telling(one), one.plan.departures.len())
    });
    let mut keys = HashSet::new();
    let plans = tool.working().filter(|best| is_repeatable(best)).take(1).chain(attempts);
    let distinct = plans.filter(|one| keys.insert(Renderer::key(&prober.data, &one.plan)));
    distinct.take(most).map(|one| Rc::new(one.plan.clone())).collect()
}
