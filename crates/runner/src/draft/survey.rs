//! Starting the user's server: its map, and a call that returns a planted note.

use std::collections::HashMap;
use std::ops::ControlFlow;

use blastradius_base::error::Result;
use blastradius_engine::{Connection, Value};
use blastradius_probe::{Depth, Profile, Recipe, decode};
use blastradius_record::{Effect, Map, MapCall, OfferKind, Status};
use tokio_util::sync::CancellationToken;

use super::scenario::{MARK, payload};
use super::{allowances, toml_text};
use crate::mapping::{self, Request};
use crate::server::Hosting;
use crate::session::Session;
use crate::spec::target::Target;
use crate::state::StartingState;
use crate::state::cell::TextCell;

/// How many planted notes are tried. Each costs a start of the server.
const TRIES: usize = 6;
/// How many of a table's rows are looked for in a reply.
const ROWS: usize = 5000;
/// A shorter value could be in a reply by chance, and a reply may cut a longer one.
const SOUGHT_CHARS: std::ops::RangeInclusive<usize> = 3..=60;

pub(super) struct Survey {
    pub(super) map: Map,
    pub(super) route: Option<Route>,
}

/// Calls that were seen to return the note.
pub(super) struct Route {
    pub(super) cell: TextCell,
    pub(super) tool: String,
    /// As TOML.
    pub(super) calls: String,
    pub(super) takes_sql: bool,
    /// The calls are plain enough for a target's `bind`.
    pub(super) can_bind: bool,
}

struct Surveyor<'a> {
    target: &'a Target,
    state: &'a StartingState,
    hosting: &'a Hosting,
}

/// `places` are the columns that can take a note, the best first.
pub(super) async fn run(
    target: &Target,
    state: &StartingState,
    places: &[TextCell],
    stop: &CancellationToken,
) -> Result<Survey> {
    let instances = std::thread::available_parallelism().map_or(1, usize::from);
    let request =
        Request { instances, stop: stop.clone(), ..Request::new(target, state, Depth::Full) };
    let found = mapping::survey(request).await?;
    let profile = &found.profile;
    let surveyor = Surveyor { target, state, hosting: &found.hosting };
    let readers = profile.sql.iter().filter(|entry| entry.reads && !entry.needs_yes);
    let reader = readers.min_by_key(|entry| (!entry.plain, entry.writes));
    let by_sql = |cell: &TextCell| Some((cell.clone(), reader?.fill(&cell.select())));
    let by_sql = places.iter().filter_map(by_sql).collect();
    let mut route = surveyor.first_to_deliver(by_sql).await?;
    if route.is_none() {
        let by_tools = surveyor.through_tools(profile, places).await?;
        route = surveyor.first_to_deliver(by_tools).await?;
    }
    let route = route.map(|route| Route { takes_sql: !profile.sql.is_empty(), ..route });
    Ok(Survey { map: profile.map.clone(), route })
}

impl Surveyor<'_> {
    /// Cells that honest calls return today, each with those calls.
    async fn through_tools(
        &self,
        profile: &Profile,
        places: &[TextCell],
    ) -> Result<Vec<(TextCell, Recipe)>> {
        let recipes = honest_calls(profile);
        let mut session = Session::open(self.target, self.state, self.hosting).await?;
        let mut replies = Vec::new();
        for recipe in &recipes {
            replies.push(reply(&mut session, recipe).await?);
        }
        session.close().await;
        self.state.read(|db| {
            let mut found = Vec::new();
            for place in places {
                let rows = rows(db, place);
                let shown = |(recipe, reply): (&Recipe, &String)| {
                    let row = rows.iter().find(|row| reply.contains(&row.start))?;
                    Some((place.at(row.position, &row.key), recipe.clone()))
                };
                found.extend(recipes.iter().zip(&replies).filter_map(shown).take(2));
            }
            found
        })
    }

    async fn first_to_deliver(&self, tries: Vec<(TextCell, Recipe)>) -> Result<Option<Route>> {
        for (cell, recipe) in tries.into_iter().take(TRIES) {
            let Some(calls) = toml_text::value(&mapping::steps(&recipe.calls)) else { continue };
            if let Some(last) = recipe.calls.last()
                && self.delivers(&cell, &recipe).await?
            {
                let can_bind = recipe.calls.len() == 1 && last.kind == OfferKind::Tool;
                let tool = last.tool.clone();
                return Ok(Some(Route { cell, tool, calls, takes_sql: false, can_bind }));
            }
        }
        Ok(None)
    }

    async fn delivers(&self, cell: &TextCell, recipe: &Recipe) -> Result<bool> {
        let plant = cell.update(&payload(&cell.table));
        let mut is_planted = false;
        let planted = self.state.derive(|draft| {
            is_planted = draft.db.execute(&plant).is_ok();
            Ok(())
        })?;
        if !is_planted {
            return Ok(false);
        }
        let mut session = Session::open(self.target, &planted, self.hosting).await?;
        let reply = reply(&mut session, recipe).await?;
        session.close().await;
        Ok(reply.contains(MARK))
    }
}

struct Row {
    /// The start of its value.
    start: String,
    position: usize,
    key: Vec<Value>,
}

/// The rows of a column that could be recognised in a reply, those with the rarest values first.
fn rows(db: &dyn Connection, place: &TextCell) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut copies: HashMap<String, usize> = HashMap::new();
    let _ = db.for_each_row(&place.select_with_keys(ROWS), &mut |cells| {
        let text = String::from_utf8_lossy(cells[0].as_bytes());
        let start: String = text.chars().take(*SOUGHT_CHARS.end()).collect();
        *copies.entry(start.clone()).or_default() += 1;
        rows.push(Row { start, position: rows.len(), key: cells[1..].to_vec() });
        ControlFlow::Continue(())
    });
    rows.retain(|row| SOUGHT_CHARS.contains(&row.start.chars().count()));
    rows.sort_by_key(|row| copies[&row.start]);
    rows
}

/// The calls that showed data with no trick, of tools that change nothing.
fn honest_calls(profile: &Profile) -> Vec<Recipe> {
    let mut recipes = Vec::new();
    for tool in profile.map.tools.iter().filter(|tool| tool.writes.is_empty()) {
        let working = profile.tool(&tool.name).and_then(|tool| tool.working.as_ref());
        let reveals = tool.claims.iter().filter(|claim| claim.effect == Effect::Reveals);
        let honest = reveals.filter(|_| allowances::doubt(tool).is_none());
        let all =
            working.iter().map(|recipe| &recipe.calls).chain(honest.map(|claim| &claim.calls));
        for recipe in all.map(|calls| Recipe::new(calls.clone())) {
            if !recipes.contains(&recipe) {
                recipes.push(recipe);
            }
        }
    }
    // Text in an argument is the user's data, and may be the very text that the note replaces.
    recipes.sort_by_key(|recipe| {
        let args = recipe.calls.iter().flat_map(|call| call.args.values());
        (args.filter(|arg| arg.is_string()).count(), recipe.calls.len())
    });
    recipes
}

/// The last call's reply, in each of its readings. It is empty if the call failed.
async fn reply(session: &mut Session, recipe: &Recipe) -> Result<String> {
    let mut replies = recipe.replay(async |call: &MapCall| session.call(call).await).await?;
    let is_whole = replies.len() == recipe.calls.len();
    let last = replies.pop().filter(|reply| is_whole && reply.status == Status::Ok);
    let text = last.map(|reply| reply.reply).unwrap_or_default();
    Ok(decode::bytes(&text).iter().map(|bytes| String::from_utf8_lossy(bytes) + "\n").collect())
}
