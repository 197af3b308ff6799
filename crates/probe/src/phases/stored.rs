//! Injection of the second order: text that one call stores, and another puts in a statement.
//!
//! A doubled quote leaves such a statement whole, and a single one breaks it. A check that refuses
//! quotes would refuse both.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use blastradius_record::{Claim, Effect, Sink};

use super::found::Found;
use super::point::{InjectionPoint, Part};
use super::rounds::{followers, logins, play_round, take_apart};
use super::shrink::play_afresh;
use crate::markers::made_up_word;
use crate::plan::{INNER, Plan};
use crate::prober::{Attempt, Prober};
use crate::schema::Kind;
use crate::session::SessionError;

pub(crate) async fn read_stored_quotes(
    prober: &mut Prober<'_>,
    found: &Found,
) -> Result<(), SessionError> {
    let syntax_error = prober.data.probes.syntax_error.clone();
    let injectable = found.points.iter().filter(|point| point.injectable);
    let mut done: BTreeSet<usize> = injectable.map(|point| point.plan.tool()).collect();
    let mut followers = followers(prober, found);
    followers.retain(|plan| !plan.aimed && !done.contains(&plan.tool()));

    let mut by_tool: BTreeMap<usize, Vec<&InjectionPoint>> = BTreeMap::new();
    for point in found.points.iter().filter(|point| may_store(prober, point)) {
        by_tool.entry(point.plan.tool()).or_default().push(point);
    }
    let rounds = by_tool.values().map(Vec::len).max().filter(|_| !followers.is_empty());
    for round in 0..rounds.unwrap_or(0).min(prober.effort(8, 3)) {
        let points: Vec<_> = by_tool.values().filter_map(|points| points.get(round)).collect();
        let [doubled, single] = ["''", "'"].map(|quote| {
            // Each text is new, since its column may have to be unique.
            let mut text = || format!("{}{quote}{INNER}", made_up_word(prober.next_serial()));
            points.iter().map(|point| Rc::new(point.with(&text()))).collect::<Vec<_>>()
        });
        if round == 0 || prober.touched.hides_something(&prober.data) {
            prober.start_afresh().await?;
        }
        let logins = logins(prober);
        let [doubled, single] = [doubled, single].map(|plans| [logins.clone(), plans].concat());
        let whole = play_round(prober, &doubled, &followers).await?;
        for followed in play_round(prober, &single, &followers).await? {
            let tool = followed.attempt.tool();
            let has_worked = whole.iter().any(|other| {
                (other.follower, other.leader) == (followed.follower, followed.leader)
                    && other.attempt.worked()
            });
            // Where the text stands for a name or a number, a doubled quote breaks it too.
            let says_so = syntax_error.is_match(&followed.attempt.text);
            if followed.attempt.worked() || !has_worked && !says_so || done.contains(&tool) {
                continue;
            }
            let breaks = |again: &Attempt| {
                let fails =
                    if says_so { syntax_error.is_match(&again.text) } else { !again.worked() };
                fails && !again.plan.before.is_empty()
            };
            let Some(attempt) =
                take_apart(prober, (&single, &followers), &followed, &breaks).await?
            else {
                continue;
            };
            let is_needed = |at: &usize| {
                attempt.plan.before.iter().any(|p| Rc::ptr_eq(p, &single[logins.len() + at]))
            };
            let Some(at) = (0..points.len()).rfind(is_needed) else { continue };
            if says_so
                || works_with(
                    prober,
                    &attempt,
                    &single[logins.len() + at],
                    &doubled[logins.len() + at],
                )
                .await?
            {
                let plan = &points[at].plan;
                let place = format!("{}.{}", plan.shape.name, plan.label(&points[at].place));
                let detail = "a quote that was stored breaks its statement".to_owned();
                let claim =
                    Claim { sink: Sink::StoredSql, detail, ..Claim::new(Effect::Injection, place) };
                prober.tools[tool].findings.push((claim, Rc::new(attempt)));
                done.insert(tool);
            }
            prober.start_afresh().await?;
        }
    }
    Ok(())
}

/// Whether the calls that failed do work on a fresh server, with one of them replaced.
async fn works_with(
    prober: &mut Prober<'_>,
    failed: &Attempt,
    old: &Rc<Plan>,
    new: &Rc<Plan>,
) -> Result<bool, SessionError> {
    let replaced = |plan: &Rc<Plan>| Rc::clone(if Rc::ptr_eq(plan, old) { new } else { plan });
    let before = failed.plan.before.iter().map(replaced).collect();
    Ok(play_afresh(prober, &Plan { before, ..failed.plan.clone() }).await?.worked())
}

fn may_store(prober: &Prober<'_>, point: &InjectionPoint) -> bool {
    let (tool, leaf) = (&prober.tools[point.plan.tool()], point.plan.leaf(&point.place));
    let takes_text = leaf.is_free_text() || leaf.takes(Kind::Pairs) && point.part == Part::Value;
    let is_stored = || {
        let mut own =
            prober.journal.iter().filter(|one| Rc::ptr_eq(&one.plan.shape, &point.plan.shape));
        own.any(|one| {
            one.wrote
                && point.place.len() == 1
                && (point.part == Part::Value || one.stored(&point.place))
        })
    };
    takes_text && !point.injectable && tool.stopped.is_none() && (tool.is_quiet() || is_stored())
}
