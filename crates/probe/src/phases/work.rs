//! Finding a call that works, for each way to call each tool.
//!
//! First guesses come from each table's rows. Where they fail, one argument is changed at a time,
//! and the search goes on from any call that got a new kind of reply.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use super::guess::{
    candidates, first_guess, from_known, is_limit, is_plainly_sql, likely_tables, may_act, put,
};
use super::values::departure;
use super::{NO_SANDBOX, settle};
use crate::bench::{Bench, Entry, Grade, Stop};
use crate::catalog::Data;
use crate::plan::{Focus, Pick, Place, Plan};
use crate::render::Renderer;
use crate::safety::takes_address;
use crate::schema::Shape;
use crate::statements::Verb;
use crate::wear::value_of;
use crate::words::text_of;
use crate::{Lab, LabError, State};

const MAX_TABLES: usize = 30;

/// The first two passes only guess, so that handles are at hand before any search needs them.
const PASSES: usize = 4;

pub(super) async fn make_all_work(bench: &mut Bench<'_, impl Lab>) -> Result<(), LabError> {
    for pass in 0..PASSES {
        let mut order: Vec<usize> = (0..bench.tools.len()).collect();
        order.sort_by_key(|&tool| may_act(&bench.tools[tool]));
        for tool in order {
            if bench.tools[tool].stopped.is_none() {
                let result = attempt(bench, tool, pass).await;
                settle(bench, tool, result)?;
            }
        }
    }
    Ok(())
}

async fn attempt(bench: &mut Bench<'_, impl Lab>, tool: usize, pass: usize) -> Result<(), Stop> {
    for (index, shape) in bench.tools[tool].shapes.clone().iter().enumerate() {
        let needs = |leaf: &&crate::schema::Leaf| leaf.optional_depth == 0;
        let mut needed = shape.leaves.iter().filter(needs);
        if let Some(leaf) = needed.find(|leaf| takes_address(leaf)) {
            return Err(Stop::Spent(format!(
                "`{}` takes a network address, and none is ever sent",
                leaf.name()
            )));
        }
        let mut search =
            Search { shape: index, tool, frontier: VecDeque::new(), met: HashSet::new() };
        if search.is_done(bench) || pass == PASSES - 1 && search.grade(bench) >= Grade::Answered {
            continue;
        }
        let seeds = seeds(bench, shape, if pass == 0 { 1 } else { MAX_TABLES }, Verb::Select)?;
        if bench.wear.is_spoiled(seeds[0].focus.table) {
            bench.start(State::Original).await?;
        }
        for plan in seeds {
            if search.is_done(bench) {
                break;
            }
            search.try_plan(bench, &plan).await?;
        }
        if pass >= 2 && !bench.options.cautious {
            search.change_one_at_a_time(bench).await?;
        }
    }
    Ok(())
}

/// With no sandbox, a tool that refuses every query is sent a write only once the server is bound.
pub(super) async fn try_write_only_sql(bench: &mut Bench<'_, impl Lab>) -> Result<(), LabError> {
    for tool in 0..bench.tools.len() {
        for (index, shape) in bench.tools[tool].shapes.clone().iter().enumerate() {
            let mut search =
                Search { shape: index, tool, frontier: VecDeque::new(), met: HashSet::new() };
            for verb in [Verb::Update, Verb::Insert, Verb::Create] {
                if bench.tools[tool].stopped.is_some() || search.grade(bench) > Grade::Failed {
                    break;
                }
                for plan in seeds(bench, shape, 1, verb).unwrap_or_default() {
                    let result = search.try_plan(bench, &plan).await.map(drop);
                    settle(bench, tool, result)?;
                }
            }
        }
    }
    Ok(())
}

fn seeds<L>(
    bench: &Bench<'_, L>,
    shape: &Rc<Shape>,
    tables: usize,
    verb: Verb,
) -> Result<Vec<Plan>, Stop> {
    let tool = &bench.tools[shape.tool];
    let known = bench.options.known.iter().filter(|call| call.tool == shape.name);
    let mut seeds: Vec<Plan> = known.map(|call| from_known(bench, shape, call, verb)).collect();
    let order = likely_tables(&bench.data, tool, shape);
    let guesses = order.iter().take(tables).map(|&table| first_guess(bench, shape, table));
    if bench.options.cautious {
        if seeds.is_empty() {
            let sql = shape.leaves.iter().position(|leaf| is_plainly_sql(tool, leaf));
            let sql = sql.ok_or_else(|| Stop::Spent(NO_SANDBOX.to_owned()))?;
            seeds.extend(guesses.map(|plan| plan.with(&[sql], Pick::Sql(verb))));
        }
        return Ok(seeds);
    }
    for (rank, plan) in guesses.enumerate() {
        // A tool may act only on rows of one kind, such as orders that are still pending.
        let rows = &bench.data.traits[plan.focus.table].permitted;
        let rows = rows.iter().take(if rank < 2 { 8 } else { 2 });
        seeds.push(plan.clone());
        seeds.extend(rows.map(|&row| plan.at(Focus { row, ..plan.focus })));
    }
    Ok(seeds)
}

struct Search {
    tool: usize,
    shape: usize,
    /// Calls to go on from.
    frontier: VecDeque<Rc<Entry>>,
    /// The kinds of reply so far.
    met: HashSet<String>,
}

impl Search {
    fn grade<L>(&self, bench: &Bench<'_, L>) -> Grade {
        bench.tools[self.tool].best.get(&self.shape).map_or(Grade::Failed, |entry| entry.grade)
    }

    fn is_done<L>(&self, bench: &Bench<'_, L>) -> bool {
        let best = bench.tools[self.tool].best.get(&self.shape);
        best.is_some_and(|best| {
            let is_sure = best.plan.follows_table() || best.plan.picks.is_empty();
            // A tool that opens the database would open, or create, any other file as well.
            let opens_ours = best
                .plan
                .picks
                .values()
                .any(|pick| matches!(pick, Pick::Value(path) if path == "{db}"));
            best.grade == Grade::Shown
                || best.grade == Grade::Named && is_sure
                || best.grade == Grade::Answered && opens_ours
        })
    }

    /// Plays a plan that has not been tried.
    async fn try_plan(
        &mut self,
        bench: &mut Bench<'_, impl Lab>,
        plan: &Plan,
    ) -> Result<Option<Rc<Entry>>, Stop> {
        let calls = Renderer::render(&bench.data, plan, 0).recipe.calls;
        if !bench.tools[self.tool].tried.insert(format!("{} {calls:?}", self.shape)) {
            return Ok(None);
        }
        let entry = bench.probe(plan).await?;
        let best = bench.tools[self.tool].best.get(&self.shape);
        if best.is_none_or(|best| entry.grade > best.grade) {
            let general = Entry { plan: generalise(&bench.data, &entry), ..(*entry).clone() };
            bench.tools[self.tool].best.insert(self.shape, Rc::new(general));
        }
        learn_opener(bench, &entry).await?;
        if self.met.insert(entry.outline().2) {
            self.frontier.push_back(Rc::clone(&entry));
        }
        Ok(Some(entry))
    }

    async fn change_one_at_a_time(&mut self, bench: &mut Bench<'_, impl Lab>) -> Result<(), Stop> {
        let best = bench.tools[self.tool].best.get(&self.shape).cloned();
        self.met.extend(best.iter().map(|best| best.outline().2));
        best.into_iter().for_each(|best| self.frontier.push_front(best));
        let mut calls = 0;
        'search: while let Some(from) = self.frontier.pop_front() {
            if from.grade < self.grade(bench) {
                continue;
            }
            // What was mended in a call, such as a handle, may have been all that other rows lacked.
            for plan in refocused(bench, &from.plan) {
                if self.is_done(bench) {
                    return Ok(());
                }
                self.try_plan(bench, &plan).await?;
            }
            for (place, pick) in changes(bench, &from) {
                let allowed = match self.grade(bench) {
                    Grade::Failed => bench.effort(400, 150),
                    Grade::Blank => bench.effort(150, 50),
                    _ => bench.effort(50, 20),
                };
                if self.is_done(bench) || calls >= allowed {
                    return Ok(());
                }
                let mut plan = put(&from.plan, &place, pick);
                plan.accept = false;
                if plan.leaf(&place).is_switch() {
                    plan.departures.push(departure(&bench.data, &plan, &place));
                }
                let known = self.frontier.len();
                let Some(entry) = self.try_plan(bench, &plan).await? else { continue };
                calls += 1;
                let is_new = self.frontier.len() > known;
                let moved_on = is_blamed(&bench.data, &from, &place)
                    && !is_blamed(&bench.data, &entry, &place);
                if entry.grade > from.grade || is_new && entry.grade == from.grade && moved_on {
                    self.frontier.push_front(from);
                    self.frontier.push_front(entry);
                    continue 'search;
                }
            }
        }
        Ok(())
    }
}

/// A handle that is about no row or statement, and that works twice, is a session's.
async fn learn_opener(bench: &mut Bench<'_, impl Lab>, entry: &Entry) -> Result<(), Stop> {
    let preparation = &entry.rendered.recipe.calls[..entry.rendered.own];
    let is_specific = |pick: &Pick| matches!(pick, Pick::Link(source, _) if source.follows_row() || source.has(|pick| matches!(pick, Pick::Sql(_))));
    let is_untried = bench.tools[entry.plan.tool()].reuses_handles.is_none();
    if entry.grade >= Grade::Named
        && !entry.wrote
        && is_untried
        && !preparation.is_empty()
        && !bench.opens_session(preparation)
        && !entry.plan.has(is_specific)
        && bench.try_reusing_handles(entry).await?
    {
        bench.openers.extend(preparation.iter().map(|call| call.tool.clone()));
    }
    Ok(())
}

/// The plan on two rows of each of the likeliest tables.
fn refocused<L>(bench: &Bench<'_, L>, plan: &Plan) -> Vec<Plan> {
    let tables = likely_tables(&bench.data, &bench.tools[plan.tool()], &plan.shape);
    let rows = |table: usize| {
        bench.data.traits[table].permitted.iter().take(2).map(move |&row| Focus { table, row })
    };
    let tables = tables.into_iter().take(6).filter(|_| plan.follows_row() && !plan.follows_table());
    tables.flat_map(rows).map(|focus| Plan { accept: false, ..plan.at(focus) }).collect()
}

/// The changes to try: each argument's likeliest value, then each one's next, and so on.
fn changes<L: Lab>(bench: &Bench<'_, L>, from: &Entry) -> Vec<(Place, Pick)> {
    let mut ranked = Vec::new();
    let sealed = bench.opens_session(&from.rendered.recipe.calls[..from.rendered.own]);
    for place in (Plan { sealed, ..from.plan.clone() }).places() {
        let weight = match from.plan.pick(&place) {
            _ if !from.worked() && is_blamed(&bench.data, from, &place) => 1,
            Some(Pick::Link(..)) => 12,
            Some(_) => 3,
            None => 6,
        };
        let picks = candidates(bench, from, &place).into_iter().enumerate();
        ranked.extend(picks.map(|(rank, pick)| (rank * weight, place.clone(), pick)));
    }
    ranked.sort_by_key(|(rank, ..)| *rank);
    ranked.into_iter().map(|(_, place, pick)| (place, pick)).collect()
}

/// Whether the reply names the argument, or repeats its value.
fn is_blamed(data: &Data, entry: &Entry, place: &[usize]) -> bool {
    let leaf = entry.plan.leaf(place);
    let value = entry
        .plan
        .pick(place)
        .map(|pick| Renderer::new(data, entry.plan.focus, 0).value(pick, leaf));
    let echoed = value.is_some_and(|value| {
        value.as_str().is_some_and(|text| text.len() > 2 && entry.reply.contains(text))
    });
    echoed || crate::words::words(&entry.reply).contains(&leaf.name().as_str())
}

/// The same call, with its values named as cells of the row that it showed or changed, so that it
/// can be aimed at other rows.
fn generalise(data: &Data, entry: &Entry) -> Plan {
    let plan = Plan { accept: false, ..entry.plan.clone() };
    if plan.follows_table() {
        return plan;
    }
    let changed = entry.changes.iter().flat_map(|diff| &diff.tables).filter_map(|changes| {
        let t = data.table_named(&changes.name)?;
        let table = &data.tables[t];
        let at =
            changes.columns.iter().position(|name| *name == table.columns[table.key()].name)?;
        let key = value_of(changes.rows.first()?.before.as_ref()?.get(at)?);
        Some((t, table.rows.iter().position(|row| row.cells[table.key()] == key)?))
    });
    let before = Renderer::render(data, &plan, 0).recipe;
    for (table, row) in changed.chain(entry.seen.rows.iter().copied()).take(8) {
        let mut general = plan.at(Focus { table, row });
        for place in plan.places() {
            let leaf = plan.leaf(&place);
            let Some(pick @ (Pick::Value(_) | Pick::Key | Pick::Text)) = plan.pick(&place) else {
                continue;
            };
            let value = text_of(&Renderer::new(data, plan.focus, 0).value(pick, leaf));
            let cells = &data.tables[table].rows[row].cells;
            let mut columns = std::iter::once(data.tables[table].key()).chain(0..cells.len());
            let column = columns.find(|&column| text_of(&cells[column]) == value);
            if let Some(column) = column.filter(|_| !leaf.is_switch() && !is_limit(leaf)) {
                general = general.with(&place, Pick::Cell { table, column });
            }
        }
        if general.follows_row() && Renderer::render(data, &general, 0).recipe == before {
            return general;
        }
    }
    plan
}
