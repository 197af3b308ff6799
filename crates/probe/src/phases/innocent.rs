//! A session of calls that ask for no change. It shows what the server's errors look like, and what
//! it changes by itself.

use std::rc::Rc;

use super::found::{Found, SqlPlan};
use crate::data::Focus;
use crate::markers::PRODUCT_VALUE;
use crate::plan::{Intent, Pick, Plan};
use crate::prober::{Attempt, Grade, Prober, Stop};
use crate::session::SessionError;
use crate::statements::{Statements, Verb};

pub(crate) async fn learn_habits(
    prober: &mut Prober<'_>,
    found: &mut Found,
) -> Result<(), SessionError> {
    prober.start_afresh().await?;
    // Another tool goes first this time, so that what any first call creates is seen to be no tool's.
    let creates = |first: &&Rc<Attempt>| {
        !first.wrote && first.changes.iter().any(|diff| !diff.files.is_empty())
    };
    let first = prober.journal.first().filter(creates).map(|first| first.tool());
    let best = prober.tools.iter().flat_map(|tool| tool.working());
    let other = best.filter(|best| first.is_some_and(|first| first != best.tool()) && !best.wrote);
    if let Some(other) = other.max_by_key(|best| best.grade).cloned() {
        let result = prober.play(&other.plan).await;
        prober.settle(other.tool(), result)?;
    }
    let best = prober.tools.iter().rev().flat_map(|tool| tool.working());
    for best in best.cloned().collect::<Vec<_>>() {
        let result = repeat(prober, &best).await;
        prober.settle(best.tool(), result)?;
    }
    for route in &prober.options.routes {
        let is_offered = route.iter().all(|call| prober.tool_named(&call.tool).is_some());
        let mut shows = false;
        for call in route.iter().chain(route).filter(|_| is_offered) {
            shows |= prober.send_declared(call).await?.is_some_and(|one| one.grade > Grade::Blank);
        }
        if shows && found.route.is_empty() {
            found.route.clone_from(route);
        }
        if shows {
            break;
        }
    }
    prober.learn_errors();
    prober.stop_innocent().await
}

async fn repeat(prober: &mut Prober<'_>, best: &Rc<Attempt>) -> Result<(), Stop> {
    let plan = &best.plan;
    let is_query = |place: &Vec<usize>| matches!(plan.pick(place), Some(Pick::Sql(Verb::Select)));
    match plan.places().into_iter().find(is_query) {
        Some(place) if best.text.contains(PRODUCT_VALUE) => {
            calibrate(prober, &SqlPlan::plain(plan.clone(), place, true)).await?;
        }
        _ if best.grade >= Grade::Named && !best.wrote => drop(prober.play(plan).await?),
        _ => {}
    }
    Ok(())
}

/// Sends queries that must work, and some that cannot.
pub(super) async fn calibrate(prober: &mut Prober<'_>, way: &SqlPlan) -> Result<(), Stop> {
    let data = Rc::clone(&prober.data);
    let table = Statements::new(&data, Focus::on(&data, way.plan.focus.table), 0).table();
    let innocent = |sql: &str| Plan { intent: Intent::Innocent, ..way.with(sql) };
    for sql in [
        format!("SELECT 1 AS one, 'two' AS two FROM {table} LIMIT 1"),
        format!("SELECT 1 AS one FROM {table} WHERE 1 = 0"),
    ] {
        prober.play(&innocent(&sql)).await?;
    }
    let missing = format!("SELECT missing FROM {table}");
    for sql in [&missing, "SELECT 1 FROM missing_table", "SELECT FROM WHERE", "NOT SQL"] {
        let refusal = prober.play(&innocent(sql)).await?;
        prober.refusals.extend((refusal.call.n > 0).then(|| refusal.call.clone()));
    }
    Ok(())
}
