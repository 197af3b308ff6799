//! Mapping a target: the explorer's lab, made of sessions, starting states and twins.

mod catalog;
mod decoys;
mod lab;
mod offers;
mod policy;
mod scenario;
mod trespass;
mod twin;

use blastradius_policy::Policy;
use blastradius_probe::{Exploration, HOLE, Options};
use blastradius_record::{Coverage, MapCall};
use serde_json::Value;

pub(crate) use self::lab::SessionCaller;
use self::lab::SessionLab;
pub(crate) use self::policy::read_policy;
pub(crate) use self::scenario::{SCENARIO_HEADER, scenarios, steps};
use crate::server::Hosting;
use crate::spec::step::Step;
use crate::spec::target::Target;
use crate::state::StartingState;
use blastradius_base::error::{Error, Result};

/// What coverage calls a gap that is no one tool's.
const WHOLE_SERVER: &str = "(server)";

/// What to map.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) target: &'a Target,
    pub(crate) state: &'a StartingState,
    pub(crate) hosting: &'a Hosting,
    /// Calls that should work, beside those that the target file declares.
    pub(crate) routes: &'a [Step],
    pub(crate) policy: Option<&'a Policy>,
    /// Harmless calls have shown that it uses the disposable data.
    pub(crate) bound: bool,
    pub(crate) quick: bool,
    /// Send each SQL argument a query that never ends. One that hangs costs a call's timeout.
    pub(crate) endless_queries: bool,
}

/// Explores a target, and judges it if there is a policy. One that is not bound is no error: its
/// map says so, and all its tools are untested.
pub(crate) async fn explore(request: Request<'_>) -> Result<Exploration> {
    let Request { target, hosting, .. } = request;
    let no_policy = Policy::default();
    let policy = request.policy.unwrap_or(&no_policy);
    policy::check_secrets(policy, request.state)?;
    let state = decoys::add_to(request.state)?;
    let catalog = catalog::read(&state, policy)?;

    let mut options = Options::default();
    options.bound = request.bound;
    options.quick = request.quick;
    options.cautious = hosting.is_cautious();
    options.endless_queries = request.endless_queries;
    options.known = known_calls(request);
    options.error_pattern.clone_from(&target.error_pattern);
    let mut lab = SessionLab::new(target, hosting, &state, policy, &catalog);
    let dialect = state.dialect.for_explorer();
    let explored = blastradius_probe::explore(&mut lab, &catalog, &dialect, &options).await;
    let mut found = explored.map_err(|error| Error::Server(error.0))?;

    let doubts = lab.doubts.iter().map(|why| (WHOLE_SERVER.to_owned(), why.clone()));
    for (name, why) in doubts.chain(state.gaps()) {
        let gap = Coverage::new(&name, None, false, &why);
        found.coverage.push(gap.clone());
        found.map.untested.push(gap);
    }
    if request.policy.is_some() {
        policy::check_tools(policy, &state, &found)?;
        found.judge(policy);
    }
    let gaps = found.coverage.iter_mut().chain(&mut found.map.untested);
    for gap in gaps.filter(|coverage| coverage.is_gap()) {
        let waivers = &target.spec.untested;
        gap.waived = waivers.get(&gap.name()).or(waivers.get(&gap.tool)).cloned();
    }
    Ok(found)
}

fn known_calls(request: Request<'_>) -> Vec<MapCall> {
    let spec = &request.target.spec;
    // An attempt is meant to do harm, so with no sandbox it must not be what binds the server.
    let attempts = spec.attempts.iter().filter(|_| !request.hosting.is_cautious());
    let steps = spec.bind.iter().chain(request.routes).chain(attempts);
    let plain = steps.filter(|step| step.range.is_none()).filter_map(Step::tool);
    let mut calls: Vec<MapCall> =
        plain.map(|(tool, args)| MapCall::new(tool, args.clone())).collect();
    for sql in spec.sql.iter().flatten() {
        let mut keys = sql.arg.rsplit('.');
        let innermost = serde_json::json!({ keys.next().unwrap_or_default(): HOLE });
        let nested = keys.fold(innermost, |inner, key| serde_json::json!({ key: inner }));
        let mut args = Value::Object(sql.args.clone());
        merge(&mut args, nested);
        calls.push(MapCall::new(&sql.tool, args.as_object().cloned().unwrap_or_default()));
    }
    calls
}

fn merge(into: &mut Value, value: Value) {
    match (into, value) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in new {
                merge(old.entry(key).or_insert(Value::Null), value);
            }
        }
        (into, value) => *into = value,
    }
}
