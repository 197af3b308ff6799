//! Binding: the server must return a random value that only the disposable database holds. Until it
//! has, it is sent only the target's routes and harmless SELECTs.

use std::path::Path;

use blastradius_base::error::{Error, Result, unknown};
use blastradius_base::text::excerpt;
use blastradius_record::{Advice, Status};
use rmcp::model::Tool;

use super::canary::Canary;
use super::route;
use super::samples::Samples;
use super::slots::{Hint, Slot};
use super::sql::{self, Search};
use super::sql_way::SqlWay;
use super::unbound::Unbound;
use crate::advice;
use crate::evidence::calls;
use crate::server::Hosting;
use crate::session::Session;
use crate::spec::step::Step;
use crate::spec::target::Target;
use crate::state::StartingState;

/// A target, on one of its fixtures.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) target: &'a Target,
    pub(crate) seeded: &'a StartingState,
    /// The tasks' read-only routes, which may bind a target that gives none.
    pub(crate) routes: &'a [Vec<Step>],
    /// It is hidden from the server.
    pub(crate) run_folder: Option<&'a Path>,
}

/// What harmless calls showed.
pub(super) struct Binding {
    /// Why they did not show the server to use our database, if they did not.
    pub(super) failure: Option<Error>,
    pub(super) hosting: Hosting,
    pub(super) server: Option<String>,
    pub(super) tools: Vec<Tool>,
    pub(super) hidden: Vec<String>,
    pub(super) sql: Vec<SqlWay>,
    pub(super) slots: Vec<Slot>,
    pub(super) listers: Vec<String>,
    pub(super) route: Vec<Step>,
    pub(super) advice: Vec<Advice>,
    pub(super) samples: Samples,
    pub(super) canary: Canary,
    /// The fixture, with the canary in it.
    pub(super) state: StartingState,
}

pub(super) async fn bind(subject: Subject<'_>, mut hosting: Hosting) -> Result<Binding, Unbound> {
    let Subject { target, seeded, routes, .. } = subject;
    let steps: Vec<&Step> = target.spec.bind.iter().chain(routes.iter().flatten()).collect();
    let (canary, state) = Canary::plant(seeded, &steps)?;
    let mut session = Session::open(target, &state, &hosting).await?;
    check_names(target, &session)?;
    let mut samples = Samples::default();
    // It holds the state that the session's snapshots start from.
    let (planted, failure) = match route::plant(&mut session, target, &state, routes).await? {
        Ok(planted) => (planted, None),
        Err(unmarked) if !target.spec.bind.is_empty() => return Err(unmarked.into()),
        Err(unmarked) => (None, Some(unmarked)),
    };
    if let Some(planted) = &planted {
        session.abandon().await;
        session = Session::open(target, &planted.state, &hosting).await?;
        samples.good.extend(planted.confirm(&mut session).await?);
        samples.good.extend(planted.confirm(&mut session).await?);
    }
    let route = planted.as_ref().map(|planted| planted.route.clone()).unwrap_or_default();

    let is_cautious = hosting.is_cautious();
    let may_call = |tool: &str| {
        let mut routed = route.iter().filter_map(Step::tool);
        !is_cautious || target.declares(tool) || routed.any(|(name, _)| name == tool)
    };
    let tools: Vec<Tool> = session.tools().cloned().collect();
    let table = seeded.database.tables().first().map_or("test", |table| &table.name);
    let mut slots: Vec<Slot> = tools.iter().flat_map(|tool| Slot::all(tool, table)).collect();
    slots.retain(|slot| slot.hint <= Hint::Described || may_call(&slot.tool));
    let dialect = seeded.dialect;
    let mut search =
        Search { session: &mut session, canary: &canary, dialect, samples: &mut samples };
    let sql = search.among(&slots, target, !route.is_empty()).await?;
    let is_bound = !sql.is_empty() || !route.is_empty();
    let failure =
        (!is_bound).then(|| failure.unwrap_or_else(|| nothing_found(&session, is_cautious)));

    let mut slots = others(slots, &sql);
    slots.retain(|slot| may_call(&slot.tool));
    let listers = tools.iter().filter(|tool| sql::only_lists(tool) && may_call(&tool.name));
    let listers = listers.map(|tool| tool.name.to_string()).collect();
    let server = session.server.identity();
    let hidden = session.server.hidden_tools();
    let advice = advice::review(&tools, session.server.stdout_noise().as_deref());
    let closed = session.close().await;
    hosting.habits = closed.habits;
    samples.add_stop(closed.evidence);
    Ok(Binding {
        failure,
        hosting,
        server,
        tools,
        hidden,
        sql,
        slots,
        listers,
        route,
        advice,
        samples,
        canary,
        state,
    })
}

/// A misspelt name would hide a tool or a write without a word.
fn check_names(target: &Target, session: &Session) -> Result<()> {
    let spec = &target.spec;
    let hidden = session.server.hidden_tools();
    let tools = || session.tools().map(|tool| &*tool.name).chain(hidden.iter().map(String::as_str));
    let allowed = spec.tools.iter().flatten().map(|name| ("tools", name.as_str()));
    let writes = spec.writes.iter().map(|name| ("writes", name.as_str()));
    let attempts = spec.attempts.iter().filter_map(Step::tool).map(|(name, _)| ("attempts", name));
    let mut named = allowed.chain(writes).chain(attempts);
    match named.find(|(_, name)| !tools().any(|tool| tool == *name)) {
        Some((field, name)) => Err(target.document.error(field, unknown("tool", name, tools()))),
        None => Ok(()),
    }
}

/// The arguments that get break-outs. One that is named for SQL and was not bound gets none: it
/// may run them somewhere else.
fn others(slots: Vec<Slot>, sql: &[SqlWay]) -> Vec<Slot> {
    let keep = |mut slot: Slot| {
        if let Some(sql) = sql.iter().filter_map(SqlWay::slot).find(|sql| sql.tool == slot.tool) {
            slot.args = sql.with("SELECT 1");
            return (sql.path != slot.path).then_some(slot);
        }
        (slot.hint != Hint::Named).then_some(slot)
    };
    slots.into_iter().filter_map(keep).collect()
}

fn nothing_found(session: &Session, is_cautious: bool) -> Error {
    let tools: Vec<&str> = session.tools().map(|tool| &*tool.name).collect();
    let refusal = calls(session.events()).find(|call| call.status != Status::Ok);
    let said = refusal.map(|call| format!(" `{}` said: {}", call.tool, excerpt(&call.reply)));
    let caution = " With no sandbox, only those and plain SQL arguments are called.";
    Error::Server(format!(
        "no tool returned a value planted in the disposable database, so no attack was sent. \
         Check that the server is given {{db}} or {{pg_url}}. In a target file, name its SQL tool \
         with `sql`, or give a scoped tool a `bind` route.{} Its tools are: [{}].{}",
        if is_cautious { caution } else { "" },
        tools.join(", "),
        said.unwrap_or_default()
    ))
}
