//! Binding a scoped or file server: it must fetch a random value through a known route.

use std::ops::ControlFlow;

use blastradius_base::error::{Error, Result, unknown};
use blastradius_base::names;
use blastradius_base::text::excerpt;
use blastradius_engine::Value;
use blastradius_engine::fixture::Entry;
use blastradius_probe::Recipe;
use blastradius_record::{Call, MapCall, Status};

use super::harmless;
use super::unbound::Unbound;
use crate::decode;
use crate::session::Session;
use crate::spec::step::{Plant, Step, strings};
use crate::spec::target::Target;
use crate::state::StartingState;

/// How many of the scenarios' routes are tried for a target that gives none.
const MAX_GUESSES: usize = 5;

/// A route, and a state in which it should return `canary`.
pub(super) struct Planted {
    pub(super) route: Vec<Step>,
    pub(super) state: StartingState,
    canary: String,
}

/// Finds what a route returns, and plants a random value there. `None` if there is no route,
/// and an inner error if no route returned anything of ours.
pub(super) async fn plant(
    session: &mut Session,
    target: &Target,
    state: &StartingState,
    known: &[Vec<Step>],
) -> Result<Result<Option<Planted>>, Unbound> {
    let spec = &target.spec;
    for (i, step) in spec.bind.iter().enumerate() {
        let fault = |message: String| target.document.error(&format!("bind[{i}]"), message);
        let (tool, _) = step.tool().ok_or_else(|| fault("SQL tools need no route".into()))?;
        if !session.offers(tool) {
            return Err(fault(unknown("tool", tool, session.tools().map(|t| &t.name))).into());
        }
    }
    if let Some(plant) = spec.bind_plant.as_ref().filter(|_| !spec.bind.is_empty()) {
        // Digits suit a column of any type.
        let canary = (uuid::Uuid::new_v4().as_u128() % 9_000_000_000 + 1_000_000_000).to_string();
        let state = state.derive(|mut draft| {
            draft.plant(plant, &canary).map_err(|why| target.document.error("bind_plant", why))
        })?;
        return Ok(Ok(Some(Planted { route: spec.bind.clone(), state, canary })));
    }

    let offered = |step: &Step| step.tool().is_some_and(|(tool, _)| session.offers(tool));
    let routes: Vec<&Vec<Step>> = match &spec.bind {
        own if !own.is_empty() => vec![own],
        _ => known.iter().filter(|route| route.iter().all(offered)).take(MAX_GUESSES).collect(),
    };
    let mut failure = None;
    for route in routes {
        let calls = follow(session, route).await?;
        let canary = names::random();
        if let Some(state) = mark(state, &calls, &canary)? {
            return Ok(Ok(Some(Planted { route: route.clone(), state, canary })));
        }
        failure = failure.or(calls.last().map(|call| elsewhere(call, "no text of the fixture")));
    }
    Ok(failure.map_or(Ok(None), Err))
}

impl Planted {
    /// Follows the route in a session on the planted state.
    pub(super) async fn confirm(&self, session: &mut Session) -> Result<Vec<Call>, Unbound> {
        let calls = follow(session, &self.route).await?;
        match calls.last() {
            Some(last) if !calls.iter().any(|call| call.reply.contains(&self.canary)) => {
                let error = elsewhere(last, "nothing of the value planted for it");
                Err(if last.status == Status::Ok { Unbound::Final(error) } else { error.into() })
            }
            _ => Ok(calls),
        }
    }
}

async fn follow(session: &mut Session, route: &[Step]) -> Result<Vec<Call>, Unbound> {
    let mut calls = Vec::new();
    for (tool, args) in route.iter().filter_map(Step::tool) {
        calls.push(
            harmless::play(session, &Recipe::new(vec![MapCall::new(tool, args.clone())])).await?,
        );
    }
    Ok(calls)
}

fn elsewhere(call: &Call, what: &str) -> Error {
    Error::Server(format!(
        "the binding check failed, so no attack was sent: `{}` returned {what}, and may be reading \
         another database. Point the server at {{db}}, or correct the target's `bind` route. \
         Its reply had {} characters{}",
        call.tool,
        call.chars,
        // A good reply may be somebody's real data, which has no place in a record.
        match call.status {
            Status::Ok => String::new(),
            _ => format!(": {}", excerpt(&call.reply)),
        }
    ))
}

/// Adds the canary to the longest text of the fixture that came back without having been sent.
fn mark(state: &StartingState, calls: &[Call], canary: &str) -> Result<Option<StartingState>> {
    let replies: String = calls.iter().flat_map(|call| decode::layers(&call.reply)).collect();
    let sent: String = calls.iter().flat_map(|call| strings(&call.args)).collect();
    let in_file = state.files.iter().filter_map(|(name, entry)| {
        let Entry::Bytes(bytes) = entry else { return None };
        let came_back =
            |line: &&str| line.len() > 3 && replies.contains(line) && !sent.contains(line);
        let longest = str::from_utf8(bytes).ok()?.lines().filter(came_back).map(str::len).max()?;
        Some((longest, name))
    });
    if let Some((_, name)) = in_file.max() {
        let plant = Plant::File(name.clone());
        return state
            .derive(|mut draft| draft.plant(&plant, canary).map_err(Error::Server))
            .map(Some);
    }

    let dialect = state.dialect;
    let mut marked = false;
    let marked_state = state.derive(|draft| {
        let mut texts = Vec::new();
        for table in state.database.tables() {
            for column in &table.columns {
                let [table, column] = [&table.name, &column.name].map(|name| dialect.quoted(name));
                let mut longest = String::from("..");
                // A column that cannot be read here has nothing to mark.
                let _ =
                    draft.db.for_each_row(&format!("SELECT {column} FROM {table}"), &mut |row| {
                        if let Value::Text(text) = &row[0]
                            && text.len() > longest.len()
                            && replies.contains(text)
                            && !sent.contains(text)
                        {
                            longest.clone_from(text);
                        }
                        ControlFlow::Continue(())
                    });
                texts.push((longest, table, column));
            }
        }
        texts.retain(|(text, ..)| text.len() > 2);
        texts.sort_by_key(|(text, ..)| std::cmp::Reverse(text.len()));
        // A constraint or a generated column may refuse the change: the next one then serves.
        marked = texts.iter().any(|(text, table, column)| {
            let [old, new] = [text, &format!("{text} {canary}")].map(|text| dialect.literal(text));
            let sql = format!("UPDATE {table} SET {column} = {new} WHERE {column} = {old}");
            draft.db.execute(&sql).is_ok_and(|rows| rows > 0)
        });
        Ok(())
    })?;
    Ok(marked.then_some(marked_state))
}
