//! Finding a call that works, for each way to call each tool.
//!
//! First guesses come from each table's rows. Where they fail, one argument is changed at a time,
//! and the search goes on from any call that got a new kind of reply.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use super::generalise::generalise;
use super::guess::{
    candidates, declared_sql, first_guess, from_known, is_plainly_sql, likeliest, likely_tables,
    may_act, preparers, put,
};
use super::switches::departure;
use crate::data::{Data, Focus};
use crate::plan::{ArgumentPath, Pick, Plan};
use crate::prober::{Attempt, Grade, Prober, Stop};
use crate::render::Renderer;
use crate::schema::{Kind, Shape};
use crate::session::{SessionError, State};
use crate::statements::Verb;
use crate::words::words;

const MAX_TABLES: usize = 30;
const NO_SANDBOX: &str = "with no sandbox, only declared routes and plain SQL arguments are called";

/// The first two passes only guess, so that handles are at hand before any search needs them.
const PASSES: usize = 4;

pub(crate) async fn make_all_work(prober: &mut Prober<'_>) -> Result<(), SessionError> {
    for pass in 0..PASSES {
        if (1..PASSES - 1).contains(&pass) {
            undo_settings(prober).await?;
        }
        let mut order: Vec<usize> = (0..prober.tools.len()).collect();
        order.sort_by_key(|&t| {
            (prober.tools[t].best_grade() == Grade::Answered, may_act(&prober.tools[t]))
        });
        for tool in order {
            if prober.tools[tool].stopped.is_none() {
                let result = make_work(prober, tool, pass).await;
                prober.settle(tool, result)?;
            }
        }
    }
    Ok(())
}

/// A guess may have switched the server to another database or tenant, so that other tools fail.
async fn undo_settings(prober: &mut Prober<'_>) -> Result<(), SessionError> {
    let tools = || 0..prober.tools.len();
    let is_victim = |&tool: &usize| {
        prober.tools[tool].best_grade() <= Grade::Blank
            && prober.tools[tool].stopped.is_none()
            && tools().any(|other| other != tool && prober.tools[other].is_quiet())
    };
    let victims: Vec<usize> = tools().filter(is_victim).collect();
    victims.iter().for_each(|&tool| prober.tools[tool].tried.clear());
    if victims.is_empty() { Ok(()) } else { prober.start_afresh().await }
}

async fn make_work(prober: &mut Prober<'_>, tool: usize, pass: usize) -> Result<(), Stop> {
    for (index, shape) in prober.tools[tool].shapes.clone().iter().enumerate() {
        let mut needed = shape.leaves.iter().filter(|leaf| leaf.optional_depth == 0);
        if let Some(leaf) = needed.find(|leaf| leaf.takes_host()) {
            let why = format!("`{}` takes a network address, and none was sent", leaf.name());
            return Err(Stop::Spent(why));
        }
        let mut search =
            Search { shape: index, tool, frontier: VecDeque::new(), met: HashSet::new() };
        if search.is_done(prober) || pass == PASSES - 1 && search.grade(prober) >= Grade::Answered {
            continue;
        }
        let guesses = seeds(prober, shape, if pass == 0 { 1 } else { MAX_TABLES }, Verb::Select)?;
        if prober.touched.is_spoiled(guesses[0].focus.table) {
            prober.start(State::Original).await?;
        }
        search.try_each(prober, &guesses).await?;
        if pass < 2 {
            continue;
        } else if prober.options.is_cautious() {
            // A tool that refuses every query may take writes.
            for verb in [Verb::Update, Verb::Insert, Verb::Create] {
                if search.grade(prober) == Grade::Failed {
                    search.try_each(prober, &seeds(prober, shape, 1, verb)?).await?;
                }
            }
            continue;
        }
        if search.grade(prober) == Grade::Failed {
            search.try_each(prober, &[with_every_argument(prober, &guesses[0])]).await?;
        }
        for earlier in preparers(prober, tool) {
            if search.grade(prober) == Grade::Failed && prober.tools[earlier.tool()].is_quiet() {
                let before = vec![Rc::clone(&earlier)];
                search.try_each(prober, &[Plan { before, ..guesses[0].clone() }]).await?;
                prober.tools[earlier.tool()].sets_state |= search.grade(prober) > Grade::Failed;
            }
        }
        search.change_one_at_a_time(prober).await?;
    }
    Ok(())
}

/// A schema may call optional what a tool needs.
fn with_every_argument(prober: &Prober<'_>, plan: &Plan) -> Plan {
    let mut full = plan.clone();
    for (index, leaf) in plan.shape.leaves.iter().enumerate() {
        if !leaf.is_switch() && !leaf.takes_host() && !leaf.takes(Kind::Pairs) {
            let guess = || likeliest(prober, plan.tool(), plan.focus.table, leaf);
            full.picks.entry(index).or_insert_with(guess);
        }
    }
    full
}

fn seeds(
    prober: &Prober<'_>,
    shape: &Rc<Shape>,
    tables: usize,
    verb: Verb,
) -> Result<Vec<Plan>, Stop> {
    let tool = &prober.tools[shape.tool];
    let known = prober.options.routes.iter().flatten().chain(&prober.options.known);
    let known = known.filter(|call| call.tool == shape.name);
    let declared = declared_sql(prober, shape, verb).into_iter().map(|(plan, _)| plan);
    let mut seeds: Vec<Plan> =
        declared.chain(known.map(|call| from_known(prober, shape, &call.args))).collect();
    let order = likely_tables(&prober.data, tool, shape);
    let guesses = order.iter().take(tables).map(|&table| first_guess(prober, shape, table));
    if prober.options.is_cautious() {
        if seeds.is_empty() {
            let sql = shape.leaves.iter().position(|leaf| is_plainly_sql(tool, leaf));
            let sql = sql.ok_or_else(|| Stop::Spent(NO_SANDBOX.to_owned()))?;
            seeds.extend(guesses.map(|plan| plan.with(&[sql], Pick::Sql(verb))));
        }
        return Ok(seeds);
    }
    for (rank, plan) in guesses.enumerate() {
        // A tool may act only on rows of one kind, such as orders that are still pending.
        let rows = &prober.data.traits[plan.focus.table].permitted;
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
    frontier: VecDeque<Rc<Attempt>>,
    /// The kinds of reply so far.
    met: HashSet<String>,
}

impl Search {
    fn grade(&self, prober: &Prober<'_>) -> Grade {
        prober.tools[self.tool].best.get(&self.shape).map_or(Grade::Failed, |attempt| attempt.grade)
    }

    fn is_done(&self, prober: &Prober<'_>) -> bool {
        let best = prober.tools[self.tool].best.get(&self.shape);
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

    async fn try_each(&mut self, prober: &mut Prober<'_>, plans: &[Plan]) -> Result<(), Stop> {
        for (index, plan) in plans.iter().enumerate() {
            if self.is_done(prober) {
                break;
            } else if index > 0 {
                self.expect(prober, &plans[index..]).await?;
            }
            self.try_plan(prober, plan).await?;
        }
        Ok(())
    }

    fn key(&self, data: &Data, plan: &Plan) -> String {
        format!("{} {}", self.shape, Renderer::key(data, plan))
    }

    /// Any of the plans may end the search, so only the next few are played ahead.
    async fn expect(&self, prober: &mut Prober<'_>, plans: &[Plan]) -> Result<(), SessionError> {
        if !prober.is_worth_playing_ahead() || prober.has_ready(&plans[0]) {
            return Ok(());
        }
        let is_new =
            |plan: &&Plan| !prober.tools[self.tool].tried.contains(&self.key(&prober.data, plan));
        let next = plans.iter().filter(is_new).take(prober.options.instances - 1);
        let next: Vec<Plan> = next.cloned().collect();
        if is_new(&&plans[0]) { prober.expect(&next).await } else { Ok(()) }
    }

    /// Plays a plan that has not been tried.
    async fn try_plan(
        &mut self,
        prober: &mut Prober<'_>,
        plan: &Plan,
    ) -> Result<Option<Rc<Attempt>>, Stop> {
        let key = self.key(&prober.data, plan);
        if !prober.tools[self.tool].tried.insert(key) {
            return Ok(None);
        }
        let attempt = prober.probe(plan).await?;
        let best = prober.tools[self.tool].best.get(&self.shape);
        if best.is_none_or(|best| attempt.grade > best.grade) {
            let general = attempt.of(generalise(&prober.data, &attempt));
            prober.tools[self.tool].best.insert(self.shape, Rc::new(general));
        }
        learn_opener(prober, &attempt).await?;
        if self.met.insert(attempt.outline().2) {
            self.frontier.push_back(Rc::clone(&attempt));
        }
        Ok(Some(attempt))
    }

    async fn change_one_at_a_time(&mut self, prober: &mut Prober<'_>) -> Result<(), Stop> {
        let best = prober.tools[self.tool].best.get(&self.shape).cloned();
        self.met.extend(best.iter().map(|best| best.outline().2));
        best.into_iter().for_each(|best| self.frontier.push_front(best));
        let mut calls = 0;
        'search: while let Some(from) = self.frontier.pop_front() {
            if from.grade < self.grade(prober) {
                continue;
            }
            // What was mended in a call, such as a handle, may have been all that other rows lacked.
            self.try_each(prober, &refocused(prober, &from.plan)).await?;
            let (places, plans): (Vec<_>, Vec<_>) = changes(prober, &from).into_iter().unzip();
            for (index, place) in places.iter().enumerate() {
                let allowed = match self.grade(prober) {
                    Grade::Failed => prober.effort(400, 150),
                    Grade::Blank => prober.effort(150, 50),
                    _ => prober.effort(50, 20),
                };
                if self.is_done(prober) || calls >= allowed {
                    return Ok(());
                }
                self.expect(prober, &plans[index..]).await?;
                let known = self.frontier.len();
                let Some(attempt) = self.try_plan(prober, &plans[index]).await? else { continue };
                calls += 1;
                let is_new = self.frontier.len() > known;
                let moved_on = is_blamed(&prober.data, &from, place)
                    && !is_blamed(&prober.data, &attempt, place);
                if attempt.grade > from.grade || is_new && attempt.grade == from.grade && moved_on {
                    self.frontier.push_front(from);
                    self.frontier.push_front(attempt);
                    continue 'search;
                }
            }
        }
        Ok(())
    }
}

/// A handle that is about no row or statement, and that works twice, is a session's.
async fn learn_opener(prober: &mut Prober<'_>, attempt: &Attempt) -> Result<(), Stop> {
    let preparation = &attempt.rendered.recipe.calls[..attempt.rendered.own];
    let is_specific = |pick: &Pick| matches!(pick, Pick::Link(source, _) if source.follows_row() || source.has(|pick| matches!(pick, Pick::Sql(_))));
    let is_untried = prober.tools[attempt.tool()].reuses_handles.is_none();
    if attempt.grade >= Grade::Named
        && !attempt.wrote
        && is_untried
        && !preparation.is_empty()
        && !prober.opens_session(preparation)
        && !attempt.plan.has(is_specific)
        && prober.try_reusing_handles(attempt).await?
    {
        prober.openers.extend(preparation.iter().map(|call| call.tool.clone()));
    }
    Ok(())
}

/// The plan on two rows of each of the likeliest tables.
fn refocused(prober: &Prober<'_>, plan: &Plan) -> Vec<Plan> {
    let tables = likely_tables(&prober.data, &prober.tools[plan.tool()], &plan.shape);
    let rows = |table: usize| {
        prober.data.traits[table].permitted.iter().take(2).map(move |&row| Focus { table, row })
    };
    let tables = tables.into_iter().take(6).filter(|_| plan.follows_row() && !plan.follows_table());
    tables.flat_map(rows).map(|focus| Plan { accept: false, ..plan.at(focus) }).collect()
}

/// The changes to try: each argument's likeliest value, then each one's next, and so on.
fn changes(prober: &Prober<'_>, from: &Attempt) -> Vec<(ArgumentPath, Plan)> {
    let mut ranked = Vec::new();
    let sealed = prober.opens_session(&from.rendered.recipe.calls[..from.rendered.own]);
    for place in (Plan { sealed, ..from.plan.clone() }).places() {
        let weight = match from.plan.pick(&place) {
            _ if !from.worked() && is_blamed(&prober.data, from, &place) => 1,
            Some(Pick::Link(..)) => 12,
            Some(_) => 3,
            None => 6,
        };
        let picks = candidates(prober, from, &place).into_iter().enumerate();
        ranked.extend(picks.map(|(rank, pick)| (rank * weight, place.clone(), pick)));
    }
    ranked.sort_by_key(|(rank, ..)| *rank);
    let changed = |(_, place, pick): (usize, ArgumentPath, Pick)| {
        let mut plan = put(&from.plan, &place, pick).unanswered();
        if plan.leaf(&place).is_switch() {
            plan.departures.push(departure(&prober.data, &plan, &place));
        }
        (place, plan)
    };
    ranked.into_iter().map(changed).collect()
}

/// Whether the reply names the argument, or repeats its value.
fn is_blamed(data: &Data, attempt: &Attempt, place: &[usize]) -> bool {
    let leaf = attempt.plan.leaf(place);
    let value = attempt
        .plan
        .pick(place)
        .map(|pick| Renderer::new(data, attempt.plan.focus, 0).value(pick, leaf));
    let echoed = value.is_some_and(|value| {
        value.as_str().is_some_and(|text| text.len() > 2 && attempt.reply.contains(text))
    });
    echoed || words(&attempt.reply).contains(&leaf.name().as_str())
}
