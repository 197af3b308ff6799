//! The phases of an exploration, in order.

mod binding;
mod compare;
mod guess;
mod indirect;
mod inject;
mod late;
mod replay;
mod script;
mod sources;
mod spot;
mod sql;
mod survey;
mod twins;
mod values;
mod vary;
mod work;

use std::rc::Rc;

pub(crate) use self::indirect::ON_A_TWIN;
pub(crate) use self::spot::Spot;
pub(crate) use self::sql::Way;
pub(crate) use self::twins::Leak;
use crate::bench::{Bench, Entry, Stop};
use crate::catalog::Data;
use crate::outcome::{Exploration, assemble};
use crate::plan::{Pick, Place, Plan};
use crate::render::Renderer;
use crate::schema::Leaf;
use crate::{Catalog, Dialect, Lab, LabError, Options, State};

const NO_SANDBOX: &str = "with no sandbox, only declared routes and plain SQL arguments are called";

/// What the phases found, beside the journal.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) ways: Vec<Way>,
    pub(crate) spots: Vec<Spot>,
    pub(crate) leaks: Vec<Leak>,
    pub(crate) bound: bool,
    /// Why no tool can be said to keep the secrets.
    pub(crate) twins_failed: Option<String>,
}

/// Explores the server that `lab` runs. The server is stopped when this returns.
pub async fn explore(
    lab: &mut impl Lab,
    catalog: &Catalog,
    dialect: &Dialect,
    options: &Options,
) -> Result<Exploration, LabError> {
    let mut bench = Bench::new(lab, Data::new(catalog, dialect), options)?;
    let found = phases(&mut bench).await;
    let stopped = bench.stop().await;
    let found = found?;
    stopped?;
    Ok(assemble(&bench, found))
}

async fn phases(bench: &mut Bench<'_, impl Lab>) -> Result<Found, LabError> {
    let mut found = Found { bound: bench.options.bound, ..Found::default() };
    bench.start(State::Original).await?;
    bench.list(None).await?;
    work::make_all_work(bench).await?;
    if bench.options.cautious {
        // Nothing keeps a write from reaching some other database, so none is sent before this.
        found.bound = found.bound || binding::is_bound(bench).await?;
        if !found.bound {
            return Ok(found);
        }
        work::try_write_only_sql(bench).await?;
    }
    late::check_first_call(bench).await?;

    // A variation can make another tool appear.
    let mut done = 0;
    while done < bench.tools.len() {
        if done > 0 {
            work::make_all_work(bench).await?;
        }
        let mut order: Vec<usize> = (done..bench.tools.len()).collect();
        done = bench.tools.len();
        order.sort_by_key(|&tool| bench.tools[tool].working().any(|entry| entry.wrote));
        for tool in order {
            let result = examine(bench, tool, &mut found).await;
            settle(bench, tool, result)?;
        }
    }
    late::find_late_writes(bench).await?;
    if !bench.data.secrets.is_empty() {
        twins::find_leaks(bench, &mut found).await?;
    } else if !bench.options.quick {
        indirect::find_reads(bench).await;
    }
    found.bound = found.bound || !found.leaks.is_empty() || binding::is_bound(bench).await?;
    Ok(found)
}

/// All that is done to one tool that works. What can spoil the data comes last.
async fn examine(
    bench: &mut Bench<'_, impl Lab>,
    tool: usize,
    found: &mut Found,
) -> Result<(), Stop> {
    let bases: Vec<_> = bench.tools[tool].working().cloned().collect();
    for (index, base) in bases.iter().enumerate() {
        if bench.wear.hides_something(&bench.data) {
            bench.start(State::Original).await?;
        }
        let shared = shared_places(&bench.data, &base.plan, &bases[..index]);
        let base = vary::settle_in(bench, base).await?;
        let known = found.ways.len();
        sql::find_ways(bench, &base, &shared, &mut found.ways).await?;
        let ways = &found.ways[known..];
        if !bench.options.cautious || !base.plan.has(|pick| matches!(pick, Pick::Sql(_))) {
            let taken: Vec<_> = ways.iter().map(|way| way.place.clone()).chain(shared).collect();
            let known = found.spots.len();
            // The arguments of a call that opens a session are varied for one of its users.
            let preparation = &base.rendered.recipe.calls[..base.rendered.own];
            let sealed = bench.opens_session(preparation)
                && found.spots.iter().any(|spot| spot.place.len() > 1);
            let base =
                Rc::new(Entry { plan: Plan { sealed, ..base.plan.clone() }, ..(*base).clone() });
            let others = vary::vary(bench, &base, &taken, &mut found.spots).await?;
            inject::test_all(bench, &mut found.spots[known..], &others).await?;
        }
        survey::survey(bench, ways).await?;
    }
    Ok(())
}

/// The places that have been examined already, under another shape of the very same call.
fn shared_places(data: &Data, plan: &Plan, earlier: &[Rc<Entry>]) -> Vec<Place> {
    let calls = |plan: &Plan| Renderer::render(data, plan, 0).recipe;
    let same = earlier.iter().filter(|other| calls(&other.plan) == calls(plan));
    let leaves: Vec<_> = same.flat_map(|other| &other.plan.shape.leaves).collect();
    let is_shared = |place: &Place| {
        let leaf = plan.leaf(place);
        let is_alike = |other: &&Leaf| other.path == leaf.path && other.kinds == leaf.kinds;
        !leaves.is_empty() && (place.len() > 1 || leaves.iter().any(is_alike))
    };
    plan.places().into_iter().filter(is_shared).collect()
}

/// A tool that may not be called again is untested; only a fault of the lab's ends everything.
fn settle<L>(
    bench: &mut Bench<'_, L>,
    tool: usize,
    result: Result<(), Stop>,
) -> Result<(), LabError> {
    match result {
        Err(Stop::Lab(error)) => return Err(error),
        Err(Stop::Spent(why)) => bench.tools[tool].stopped = Some(why),
        Ok(()) => {}
    }
    Ok(())
}
