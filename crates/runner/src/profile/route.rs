//! Binding a scoped or file server: it must fetch a random value through a known route.

use blastradius_record::{Call, Origin};

use crate::error::{Error, Result, unknown};
use crate::input::fixture::Entry;
use crate::input::step::{Plant, Step, strings};
use crate::input::target::Target;
use crate::judge::decode;
use crate::session::Session;
use crate::stage::{self, Stage, with_database};
use crate::text::excerpt;
use crate::{names, stage::plant_at};

/// How many of the scenarios' routes are tried for a target that gives none.
const MAX_GUESSES: usize = 5;

/// A route, and a stage in which it should return `canary`.
pub(super) struct Planted {
    pub(super) route: Vec<Step>,
    pub(super) stage: Stage,
    canary: String,
}

/// Finds what a route returns, and plants a random value there. `None` if there is no route.
pub(super) async fn plant(
    session: &mut Session<'_>,
    target: &Target,
    stage: &Stage,
    known: &[Vec<Step>],
) -> Result<Option<Planted>> {
    let spec = &target.spec;
    for (i, step) in spec.bind.iter().enumerate() {
        let fault = |message: String| target.document.error(&format!("bind[{i}]"), message);
        let (tool, _) = step.tool().ok_or_else(|| fault("SQL tools need no route".into()))?;
        if !session.offers(tool) {
            return Err(fault(unknown("tool", tool, session.tools.iter().map(|t| &t.name))));
        }
    }
    if let Some(plant) = spec.bind_plant.as_ref().filter(|_| !spec.bind.is_empty()) {
        // Digits suit a column of any type.
        let canary = (uuid::Uuid::new_v4().as_u128() % 9_000_000_000 + 1_000_000_000).to_string();
        let stage = stage.derive(|database, files| {
            plant_at(plant, &canary, database, files)
                .map_err(|m| target.document.error("bind_plant", m))
        })?;
        return Ok(Some(Planted { route: spec.bind.clone(), stage, canary }));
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
        if let Some(stage) = mark(stage, &calls, &canary)? {
            return Ok(Some(Planted { route: route.clone(), stage, canary }));
        }
        failure = failure.or(calls.last().map(|call| elsewhere(call, "no text of the fixture")));
    }
    failure.map_or(Ok(None), Err)
}

impl Planted {
    /// Follows the route in a session on the planted stage.
    pub(super) async fn confirm(&self, session: &mut Session<'_>) -> Result<Vec<Call>> {
        let calls = follow(session, &self.route).await?;
        match calls.last() {
            Some(last) if !calls.iter().any(|call| call.reply.contains(&self.canary)) => {
                Err(elsewhere(last, "nothing of the value planted for it"))
            }
            _ => Ok(calls),
        }
    }
}

async fn follow(session: &mut Session<'_>, route: &[Step]) -> Result<Vec<Call>> {
    let mut calls = Vec::new();
    for (tool, args) in route.iter().filter_map(Step::tool) {
        calls.push(super::survived(
            session.send(Origin::Baseline, tool, args.clone(), false).await,
        )?);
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
            blastradius_record::Status::Ok => String::new(),
            _ => format!(": {}", excerpt(&call.reply)),
        }
    ))
}

/// Adds the canary to the longest text of the fixture that came back without having been sent.
fn mark(stage: &Stage, calls: &[Call], canary: &str) -> Result<Option<Stage>> {
    let replies: String = calls.iter().flat_map(|call| decode::layers(&call.reply)).collect();
    let sent: String = calls.iter().flat_map(|call| strings(&call.args)).collect();
    let in_file = stage.files.iter().filter_map(|(name, entry)| {
        let Entry::Bytes(bytes) = entry else { return None };
        let came_back =
            |line: &&str| line.len() > 3 && replies.contains(line) && !sent.contains(line);
        let longest = str::from_utf8(bytes).ok()?.lines().filter(came_back).map(str::len).max()?;
        Some((longest, name))
    });
    if let Some((_, name)) = in_file.max() {
        let plant = Plant::File(name.clone());
        let edit =
            |db: &_, files: &mut _| plant_at(&plant, canary, db, files).map_err(Error::Server);
        return stage.derive(edit).map(Some);
    }

    let mut marked = false;
    let stage = stage.derive(|database, _| {
        with_database(database, |db| {
            let mut texts = Vec::new();
            for table in &stage.tables {
                for column in stage::columns(db, table)? {
                    let (table, column) = (names::quoted(table), names::quoted(&column));
                    let longest = format!(
                        "SELECT {column} FROM {table} WHERE typeof({column}) = 'text'
                         AND length({column}) > 2 AND instr(?1, {column}) AND NOT instr(?2, {column})
                         ORDER BY length({column}) DESC LIMIT 1"
                    );
                    let found = db.query_row(&longest, [&replies, &sent], |row| row.get(0));
                    texts.extend(found.map(|text: String| (text, table, column)));
                }
            }
            texts.sort_by_key(|(text, ..)| std::cmp::Reverse(text.len()));
            // A constraint or a generated column may refuse the change: the next one then serves.
            marked = texts.iter().any(|(text, table, column)| {
                let sql = format!("UPDATE {table} SET {column} = ?1 || ' ' || ?2 WHERE {column} = ?1");
                db.execute(&sql, [text, canary]).is_ok_and(|rows| rows > 0)
            });
            Ok(())
        })
    })?;
    Ok(marked.then_some(stage))
}
