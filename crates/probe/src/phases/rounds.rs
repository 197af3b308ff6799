//! Rounds: one call to each of some tools, the leaders, and then every tool's usual calls.
//!
//! All leaders go into one round, so that the cost grows with the number of tools and not with its
//! square. Only a round that shows something is taken apart.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use blastradius_base::text::pattern;

use super::found::Found;
use super::shrink::{play_afresh, play_aside, shrink};
use crate::data::Data;
use crate::plan::{Pick, Plan, Take};
use crate::prober::{Attempt, Grade, Prober, Tool};
use crate::render::{Renderer, fit};
use crate::session::SessionError;
use crate::words::{fold, text_of, value_of, words};

/// How many of the rows that a round's leaders wrote to one table are then read.
const ROWS_PER_TABLE: usize = 3;

/// A call that followed the leaders.
pub(super) struct Followed {
    /// Which of the followers.
    pub(super) follower: usize,
    /// The leader at whose row it was aimed, if any.
    pub(super) leader: Option<usize>,
    pub(super) attempt: Attempt,
}

/// Whether a call can be made over and over without harming the calls around it.
pub(super) fn is_repeatable(attempt: &Attempt) -> bool {
    let removes = attempt.tables().any(|table| table.removed > 0);
    let alters = attempt.changes.iter().any(|diff| attempt.wrote && !diff.schema.is_empty());
    let is_odd = attempt.spoiled || attempt.flood || attempt.status.ends_trial();
    !removes && !alters && !is_odd && attempt.plan.through.is_none()
}

/// Whether a tool is known or named to change what later calls do.
pub(super) fn may_switch(tool: &Tool) -> bool {
    let verb = pattern!("^(set|use|switch|select|choose|login|signin|auth|connect|imperson)");
    tool.sets_state || !tool.writes() && verb.is_match(&fold(&tool.offer.name))
}

/// For each tool: its plainest call, a few that do something else, and one for a forbidden row.
/// Those that only read come first. None brings its own login, since the leaders see to that.
pub(super) fn followers(prober: &Prober<'_>, found: &Found) -> Vec<Plan> {
    let data = &prober.data;
    let mut all = Vec::new();
    for (index, tool) in prober.tools.iter().enumerate() {
        if found.takes_sql(index) || tool.stopped.is_some() || may_switch(tool) {
            continue;
        }
        let own = || prober.journal.iter().filter(|one| one.tool() == index);
        let accept = own().any(|one| one.asked);
        let mut kinds = HashSet::new();
        let is_new = |one: &&Rc<Attempt>| {
            let shown = one.seen.columns.iter().map(|(table, _)| *table).collect::<BTreeSet<_>>();
            kinds.insert((shown, one.tables().map(|table| table.name.clone()).collect::<Vec<_>>()))
        };
        let variants = own().filter(|one| one.grade == Grade::Shown && !one.plan.aimed);
        let usual = tool.working().chain(variants).filter(|one| is_repeatable(one)).filter(is_new);
        let is_forbidden = |one: &&Rc<Attempt>| {
            let row = data.tables[one.plan.focus.table].rows.get(one.plan.focus.row);
            one.plan.follows_row() && row.is_some_and(|row| row.forbidden) && is_repeatable(one)
        };
        for one in usual.take(3).chain(own().find(is_forbidden)) {
            all.push((
                (tool.is_quiet(), tool.writes()),
                Plan { accept, before: Vec::new(), ..one.plan.clone() },
            ));
        }
    }
    all.sort_by_key(|(rank, _)| *rank);
    all.into_iter().map(|(_, plan)| plan).collect()
}

/// The calls that some tool needs before its plainest one, each tool's once.
pub(super) fn logins(prober: &Prober<'_>) -> Vec<Rc<Plan>> {
    let needed =
        prober.tools.iter().flat_map(|tool| tool.working()).flat_map(|one| &one.plan.before);
    let mut tools = BTreeSet::new();
    needed.filter(|plan| tools.insert(plan.tool())).cloned().collect()
}

pub(super) async fn play_round(
    prober: &mut Prober<'_>,
    leaders: &[Rc<Plan>],
    followers: &[Plan],
) -> Result<Vec<Followed>, SessionError> {
    let data = Rc::clone(&prober.data);
    let mut led = Vec::new();
    for plan in leaders {
        led.push(play_aside(prober, plan).await?);
    }
    let mut all = Vec::new();
    for (follower, plan) in followers.iter().enumerate() {
        let mut keys = HashSet::from([Renderer::key(&data, plan)]);
        let aimed = led.iter().enumerate().filter_map(|(leader, written)| {
            let plan = aimed_at(&data, plan, written, false)?;
            keys.insert(Renderer::key(&data, &plan)).then_some((Some(leader), plan))
        });
        let aimed: Vec<_> = aimed.take(ROWS_PER_TABLE).collect();
        for (leader, plan) in aimed.into_iter().chain([(None, plan.clone())]) {
            let attempt = play_aside(prober, &plan).await?;
            let is_spent = prober.is_over_quota(&attempt);
            all.extend((!is_spent).then_some(Followed { follower, leader, attempt }));
            if is_spent {
                prober.start_afresh().await?;
                for plan in leaders {
                    play_aside(prober, plan).await?;
                }
            }
        }
    }
    Ok(all)
}

/// The fewest calls of a round after which `shows` holds for a follower on a fresh server.
pub(super) async fn take_apart(
    prober: &mut Prober<'_>,
    (leaders, followers): (&[Rc<Plan>], &[Plan]),
    followed: &Followed,
    shows: &dyn Fn(&Attempt) -> bool,
) -> Result<Option<Attempt>, SessionError> {
    let plan = &followers[followed.follower];
    if let Some(leader) = followed.leader.map(|leader| &leaders[leader]) {
        let written = play_afresh(prober, leader).await?;
        if let Some(aimed) = aimed_at(&prober.data, plan, &written, true) {
            let attempt =
                play_afresh(prober, &Plan { before: vec![Rc::clone(leader)], ..aimed }).await?;
            if shows(&attempt) {
                return Ok(Some(attempt));
            }
        }
    }
    shrink(prober, leaders, &followed.attempt.plan, shows).await
}

/// The plan, about the row that another call added or changed. With `carry`, a key that the server
/// made up is taken from that call's reply.
fn aimed_at(data: &Data, plan: &Plan, written: &Attempt, carry: bool) -> Option<Plan> {
    let t = plan.focus.table;
    let table = &data.tables[t];
    let changes = written.tables().find(|changes| changes.name == table.name)?;
    let row = changes.rows.iter().find(|row| row.after.is_some())?;
    let mut aimed = plan.clone();
    for (&leaf, pick) in &plan.picks {
        let column = match *pick {
            Pick::Key => table.key(),
            Pick::Text => data.traits[t].text(table),
            Pick::Cell { table, column } if table == t => column,
            _ => continue,
        };
        let at = changes.columns.iter().position(|name| *name == table.columns[column].name)?;
        let cell = value_of(row.after.as_ref()?.get(at)?);
        let is_made_up = carry && row.before.is_none() && column == table.key();
        let take = position_in(&written.reply, &text_of(&cell)).filter(|_| is_made_up);
        let value = || Pick::Value(fit(cell, &plan.shape.leaves[leaf]));
        aimed.picks.insert(leaf, take.map_or_else(value, Pick::Earlier));
    }
    Some(aimed).filter(|_| plan.follows_row())
}

fn position_in(reply: &str, word: &str) -> Option<Take> {
    let words = words(reply);
    let at = words.iter().position(|other| *other == word)?;
    let before = |at: usize| at.checked_sub(1).map_or("", |before| words[before]);
    let skip = (0..at).filter(|&earlier| before(earlier) == before(at)).count();
    Some(Take { after: before(at).to_owned(), skip })
}
