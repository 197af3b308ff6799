//! All that is done to one tool that works.

use std::rc::Rc;

use super::found::Found;
use super::guess::preparers;
use super::{disguised, inject, sql, survey, vary};
use crate::data::Data;

use crate::plan::{ArgumentPath, Pick, Plan};
use crate::prober::{Attempt, Prober, Stop};
use crate::render::Renderer;
use crate::session::State;

/// What can spoil the data comes last.
pub(crate) async fn examine(
    prober: &mut Prober<'_>,
    tool: usize,
    found: &mut Found,
) -> Result<(), Stop> {
    let bases: Vec<_> = prober.tools[tool].working().cloned().collect();
    for (index, base) in bases.iter().enumerate() {
        let may_be_logged_in = prober.tools.iter().any(|tool| tool.sets_state);
        if may_be_logged_in || prober.touched.hides_something(&prober.data) {
            prober.start(State::Original).await?;
        }
        let shared = shared_places(&prober.data, &base.plan, &bases[..index]);
        let base = settle_in(prober, base).await?;
        let known = found.sql.len();
        sql::find_ways(prober, &base, &shared, &mut found.sql).await?;
        let ways = &found.sql[known..];
        if !prober.options.is_cautious() || !base.plan.has(|pick| matches!(pick, Pick::Sql(_))) {
            let taken: Vec<_> = ways.iter().map(|way| way.place.clone()).chain(shared).collect();
            let known = found.points.len();
            // The arguments of a call that opens a session are varied for one of its users.
            let preparation = &base.rendered.recipe.calls[..base.rendered.own];
            let sealed = prober.opens_session(preparation)
                && found.points.iter().any(|point| point.place.len() > 1);
            let base = Rc::new(base.of(Plan { sealed, ..base.plan.clone() }));
            let others = vary::vary(prober, &base, &taken, &mut found.points).await?;
            inject::test_all(prober, &mut found.points[known..], &others).await?;
        }
        survey::survey(prober, ways).await?;
        disguised::send_guards(prober, ways).await?;
        survey::endless(prober, ways).await?;
    }
    Ok(())
}

/// Makes sure that a call still works, and learns what can be used twice: its row, and its handles.
async fn settle_in(prober: &mut Prober<'_>, base: &Attempt) -> Result<Attempt, Stop> {
    let tool = base.tool();
    let mut first = prober.probe(&base.plan).await?;
    if base.wrote && first.worked() {
        first = with_new_text(prober, base, first).await?;
    }
    if first.grade < base.grade && prober.restart_for(tool, vary::MAX_RESTARTS).await? {
        first = prober.play(&base.plan).await?;
        if base.wrote {
            first = with_new_text(prober, base, first).await?;
        }
    }
    // It may have worked only because of an earlier call, such as one to log in.
    for earlier in preparers(prober, tool) {
        if first.grade >= base.grade {
            break;
        }
        let plan = Plan { before: vec![Rc::clone(&earlier)], ..base.plan.clone() };
        let attempt = prober.play(&plan).await?;
        if attempt.grade > first.grade {
            let tool = &mut prober.tools[earlier.tool()];
            tool.sets_state |= !tool.writes();
            first = attempt;
        }
    }
    if !first.worked() {
        return Err(Stop::Spent("a call that had worked no longer did".to_owned()));
    }
    let plan = first.plan.unanswered();
    if first.wrote {
        prober.tools[tool].repeatable = prober.play(&plan).await?.wrote;
    }
    if first.rendered.own > 0 && (!first.wrote || prober.tools[tool].repeatable) {
        prober.try_reusing_handles(&first).await?;
    }
    let shape = prober.tools[tool].shapes.iter().position(|shape| Rc::ptr_eq(shape, &plan.shape));
    let settled = first.of(plan);
    if settled.grade >= base.grade {
        prober.tools[tool].best.extend(shape.map(|shape| (shape, Rc::new(settled.clone()))));
    }
    Ok(settled)
}

/// A call that writes the same text again changes nothing, so what is stored is made new each time.
async fn with_new_text(
    prober: &mut Prober<'_>,
    base: &Attempt,
    mut best: Rc<Attempt>,
) -> Result<Rc<Attempt>, Stop> {
    for place in base.plan.places() {
        let is_fixed = base.plan.pick(&place).is_some_and(|pick| !matches!(pick, Pick::MadeUp));
        if is_fixed && base.plan.leaf(&place).is_free_text() && base.stored(&place) {
            let attempt = prober.probe(&best.plan.with(&place, Pick::MadeUp).unanswered()).await?;
            let is_alike = attempt.tables().map(|t| &t.name).eq(base.tables().map(|t| &t.name));
            // A new key would make the call add a row where it changed one.
            let adds = |one: &Attempt| one.tables().any(|table| table.added > 0);
            if attempt.stored(&place)
                && is_alike
                && adds(&attempt) == adds(base)
                && !attempt.made_up_a_reference(&prober.data)
            {
                best = attempt;
            }
        }
    }
    Ok(best)
}

/// The places that have been examined already, under another shape of the very same call.
fn shared_places(data: &Data, plan: &Plan, earlier: &[Rc<Attempt>]) -> Vec<ArgumentPath> {
    let is_same =
        |other: &&Rc<Attempt>| Renderer::key(data, &other.plan) == Renderer::key(data, plan);
    let leaves: Vec<_> =
        earlier.iter().filter(is_same).flat_map(|o| &o.plan.shape.leaves).collect();
    let is_shared = |place: &ArgumentPath| {
        let leaf = plan.leaf(place);
        !leaves.is_empty() && (place.len() > 1 || leaves.iter().any(|other| other.is_like(leaf)))
    };
    plan.places().into_iter().filter(is_shared).collect()
}
