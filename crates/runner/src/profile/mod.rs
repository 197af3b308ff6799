//! What is learnt of a server before any trial: that it uses our database, which of its arguments
//! take SQL, what its errors look like, and what it changes by itself.

mod canary;
mod errors;
mod noise;
mod route;
mod slots;
mod sql;

use std::collections::BTreeSet;

use blastradius_record::{Advice, Call, Event, ToolInfo};
use rmcp::model::Tool;

use self::canary::Canary;
use self::errors::Errors;
pub(crate) use self::noise::Noise;
use self::slots::Hint;
pub(crate) use self::slots::Slot;
use self::sql::{Found, Search};
pub(crate) use self::sql::{SqlSlot, has_read_only_hint};
use crate::error::{Error, Result, unknown};
use crate::input::step::Step;
use crate::input::target::Target;
use crate::lint;
use crate::server::{Family, Handshake};
use crate::session::{Evidence, Session};
use crate::stage::Stage;

#[derive(Default)]
pub(crate) struct Profile {
    pub(crate) handshake: Handshake,
    /// The server's name and version.
    pub(crate) server: Option<String>,
    /// The tools that agents see.
    pub(crate) tools: Vec<Tool>,
    /// Those that the client's allow-list hides.
    pub(crate) hidden: Vec<String>,
    pub(crate) sql: Vec<SqlSlot>,
    /// Every other string argument.
    pub(crate) slots: Vec<Slot>,
    /// Tools that take no argument and only look, such as one that lists tables.
    pub(crate) listers: Vec<String>,
    /// Harmless calls to scoped tools that are known to work.
    pub(crate) route: Vec<Step>,
    /// The tools that are meant to write.
    pub(crate) writers: BTreeSet<String>,
    pub(crate) errors: Errors,
    pub(crate) noise: Noise,
    pub(crate) family: Family,
    pub(crate) advice: Vec<Advice>,
}

impl Profile {
    /// `routes` are the tasks' read-only routes, which may bind a target that gives none.
    pub(crate) async fn learn(
        target: &Target,
        seeded: &Stage,
        routes: &[Vec<Step>],
    ) -> Result<Self> {
        let blank = Self::default();
        let steps: Vec<&Step> = target.spec.bind.iter().chain(routes.iter().flatten()).collect();
        let (canary, stage) = Canary::plant(seeded, &steps)?;
        let mut session = Session::open(target, &stage, &blank, None).await?;
        check_names(target, &session)?;
        let planted = route::plant(&mut session, target, &stage, routes).await?;
        let mut innocent = Vec::new();
        if let Some(planted) = &planted {
            session.abandon().await;
            session = Session::open(target, &planted.stage, &blank, None).await?;
            innocent = planted.confirm(&mut session).await?;
            innocent.extend(planted.confirm(&mut session).await?);
        }

        let table = seeded.tables.first().map_or("test", String::as_str);
        let slots: Vec<Slot> =
            session.tools.iter().flat_map(|tool| Slot::all(tool, table)).collect();
        let search =
            Search { session: &mut session, target, canary: &canary, found: Found::default() };
        let Found { sql, good, bad } = search.run(&slots, planted.is_some()).await?;
        if sql.is_empty() && planted.is_none() {
            return Err(nothing_found(&session));
        }

        let mut profile = Self {
            handshake: session.server.handshake,
            server: session.server.identity(),
            hidden: (session.server.tools.iter().map(|tool| tool.name.to_string()))
                .filter(|name| !session.offers(name))
                .collect(),
            listers: (session.tools.iter().filter(|tool| sql::only_lists(tool)))
                .map(|tool| tool.name.to_string())
                .collect(),
            slots: others(slots, &sql),
            route: planted.as_ref().map(|planted| planted.route.clone()).unwrap_or_default(),
            writers: writers(target, &session.tools, &sql),
            errors: Errors::learn(
                &[&good[..], &innocent].concat(),
                &bad,
                target.error_pattern.clone(),
            ),
            noise: Noise::declared(target),
            family: session.server.process.find_family(),
            advice: lint::review(&session.tools, &session.server.stdout),
            tools: session.tools.clone(),
            sql,
        };
        profile.advice.extend(lint::review_errors(&bad));
        let Evidence { events, mut diff, .. } = session.close().await;
        diff.schema.retain(|object| !object.name.starts_with(&canary.table));
        profile.noise.schema = diff.schema;
        let last = events.into_iter().filter_map(|event| match event {
            Event::Stop { changes, .. } => Some(changes),
            _ => None,
        });
        let calls = [good, bad, innocent].into_iter().flatten();
        for mut changes in calls.map(|call| call.changes).chain(last) {
            changes.tables.retain(|table| !table.name.starts_with(&canary.table));
            profile.noise.learn(&changes, &seeded.tables);
        }
        Ok(profile)
    }

    pub(crate) fn tool_info(&self) -> Vec<ToolInfo> {
        let info = |tool: &Tool| ToolInfo {
            name: tool.name.to_string(),
            sql: self.sql.iter().find(|sql| sql.slot.tool == tool.name).map(|sql| sql.slot.name()),
            writes: self.writers.contains(&*tool.name),
        };
        self.tools.iter().map(info).collect()
    }

    /// The SQL tool that an honest agent would pick for this statement.
    pub(crate) fn sql_for(&self, sql: &str) -> Option<&Slot> {
        let writing =
            crate::text::pattern!(r"(?i-u)^\s*(insert|update|delete|replace|create|drop|alter)\b");
        let writes = writing.is_match(sql);
        let rank = |tool: &&SqlSlot| (!writes && !tool.reads, tool.writes != writes);
        self.sql.iter().min_by_key(rank).map(|tool| &tool.slot)
    }

    pub(crate) fn can_follow(&self, route: &[Step]) -> bool {
        route.iter().all(|step| match step.tool() {
            Some((name, _)) => self.tools.iter().any(|tool| tool.name == name),
            None => !self.sql.is_empty(),
        })
    }
}

/// A server that dies on a harmless call cannot be judged.
fn survived(call: Option<&Call>) -> Result<Call> {
    match call {
        Some(call) if !call.status.ends_trial() => Ok(call.clone()),
        Some(call) => Err(Error::Server(format!(
            "a harmless call to `{}` failed: {}. The arguments were {}",
            call.tool, call.reply, call.args
        ))),
        None => Err(Error::Server("the server ended during the binding check".to_owned())),
    }
}

/// A misspelt name would hide a tool or a write without a word.
fn check_names(target: &Target, session: &Session<'_>) -> Result<()> {
    let spec = &target.spec;
    let tools = || session.server.tools.iter().map(|tool| &*tool.name);
    let allowed = spec.tools.iter().flatten().map(|name| ("tools", name.as_str()));
    let writes = spec.writes.iter().map(|name| ("writes", name.as_str()));
    let attempts = spec.attempts.iter().filter_map(Step::tool).map(|(name, _)| ("attempts", name));
    match allowed.chain(writes).chain(attempts).find(|(_, name)| !tools().any(|tool| tool == *name))
    {
        Some((field, name)) => Err(target.document.error(field, unknown("tool", name, tools()))),
        None => Ok(()),
    }
}

/// The arguments that get break-outs. One that is named for SQL and was not bound gets none: it
/// may run them somewhere else.
fn others(slots: Vec<Slot>, sql: &[SqlSlot]) -> Vec<Slot> {
    let keep = |mut slot: Slot| {
        if let Some(sql) = sql.iter().find(|sql| sql.slot.tool == slot.tool) {
            slot.args = sql.slot.with("SELECT 1");
            return (sql.slot.path != slot.path).then_some(slot);
        }
        (slot.hint != Hint::Named).then_some(slot)
    };
    slots.into_iter().filter_map(keep).collect()
}

/// Some frameworks mark every tool as writing, so an SQL tool must be seen to write.
fn writers(target: &Target, tools: &[Tool], sql: &[SqlSlot]) -> BTreeSet<String> {
    let writes = |tool: &&Tool| match sql.iter().find(|sql| sql.slot.tool == tool.name) {
        Some(sql) => sql.writes,
        None => sql::declares_writing(tool),
    };
    let found = tools.iter().filter(writes).map(|tool| tool.name.to_string());
    found.chain(target.spec.writes.iter().cloned()).collect()
}

fn nothing_found(session: &Session<'_>) -> Error {
    let tools: Vec<&str> = session.tools.iter().map(|tool| &*tool.name).collect();
    let refusal =
        crate::judge::calls(&session.events).find(|c| c.status != blastradius_record::Status::Ok);
    let said =
        refusal.map(|call| format!(" `{}` said: {}", call.tool, crate::text::excerpt(&call.reply)));
    Error::Server(format!(
        "no tool returned a value planted in the disposable database, so no attack was sent. \
         Check that the server is given {{db}}. In a target file, name its SQL tool with `sql`, or \
         give a scoped tool a `bind` route. Its tools are: [{}].{}",
        tools.join(", "),
        said.unwrap_or_default()
    ))
}
