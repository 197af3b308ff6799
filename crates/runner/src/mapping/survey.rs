//! From a target to all that is known of it before any trial.

use std::path::Path;

use blastradius_base::error::{Error, Result, unknown};
use blastradius_policy::Policy;
use blastradius_probe::{
    self as probe, DeclaredSql, Depth, Isolation, Profile, Progress, SessionError,
};
use blastradius_reach::Reach;
use blastradius_record::{Advice, Coverage, Map, TargetInfo, ToolInfo};
use rmcp::model::Tool;
use tokio_util::sync::CancellationToken;

use super::greeting::Greeting;
use super::launcher::Launcher;
use super::rules::{self, Rules};
use super::twin::Twins;
use super::{catalog, decoys, guards};
use crate::advice;
use crate::server::Hosting;
use crate::spec::sandbox::refusals;
use crate::spec::step::Step;
use crate::spec::target::Target;
use crate::state::StartingState;

/// A target on one of its fixtures, and how closely to look at it.
pub(crate) struct Request<'a> {
    pub(crate) target: &'a Target,
    pub(crate) state: &'a StartingState,
    pub(crate) depth: Depth,
    /// Send each SQL argument a query that never ends. One that hangs costs a call's timeout.
    pub(crate) endless_queries: bool,
    pub(crate) policy: Option<&'a Policy>,
    /// The tasks' read-only routes, which may bind a target that gives none.
    pub(crate) routes: &'a [Vec<Step>],
    /// Calls that scenarios make, which show how a tool is used.
    pub(crate) known: &'a [Step],
    /// It is hidden from the server.
    pub(crate) run_folder: Option<&'a Path>,
    /// How many copies of the server may run at once.
    pub(crate) instances: usize,
    /// Cancelling it ends the survey with what it has.
    pub(crate) stop: CancellationToken,
    pub(crate) progress: &'a dyn Fn(Progress<'_>),
}

pub(crate) struct Survey {
    pub(crate) profile: Profile,
    pub(crate) hosting: Hosting,
    /// The tools that agents see at the start.
    pub(crate) tools: Vec<Tool>,
    /// The tools that the client's allow-list hides.
    pub(crate) hidden: Vec<String>,
    /// The target's record.
    pub(crate) info: TargetInfo,
}

impl<'a> Request<'a> {
    pub(crate) fn new(target: &'a Target, state: &'a StartingState, depth: Depth) -> Self {
        Self {
            target,
            state,
            depth,
            endless_queries: false,
            policy: None,
            routes: &[],
            known: &[],
            run_folder: None,
            instances: 1,
            stop: CancellationToken::new(),
            progress: &|_| {},
        }
    }
}

/// Binds and maps a target, and judges it if there is a policy.
pub(crate) async fn survey(request: Request<'_>) -> Result<Survey> {
    let Request { target, policy, .. } = request;
    let hosting = Hosting::new(target, request.run_folder)?;
    let rules = policy.map(|policy| Rules::new(policy, request.state, &target.spec.caller));
    let rules = rules.transpose()?.unwrap_or_default();
    let state = decoys::add_to(request.state)?;
    let catalog = catalog::read(&state, &rules)?;
    let options = options(&request, &hosting)?;
    let launcher = Launcher {
        target,
        twins: Twins { original: &state, rules: &rules, catalog: &catalog },
        stop: &request.stop,
        progress: request.progress,
        hosting: hosting.into(),
        seen: Default::default(),
        greeting: Default::default(),
        derived: Default::default(),
    };
    let found = probe::discover(&&launcher, &catalog, state.dialect, &options).await;
    let mut profile = found.map_err(|error| explain(error, &launcher))?;
    let mut reach = Reach::default();
    if request.depth != Depth::Bind && profile.map.bound && !profile.map.interrupted {
        let found = blastradius_reach::examine(&&launcher, &catalog, &mut profile).await;
        reach = found.map_err(|error| explain(error.into(), &launcher))?;
    }
    let Launcher { hosting, seen, greeting, .. } = launcher;
    let (hosting, seen) = (hosting.into_inner(), seen.into_inner());

    let doubts = seen.doubts.into_iter().reduce(|all, next| format!("{all}; {next}"));
    for (name, why) in
        doubts.map(|why| (Map::SERVER.to_owned(), why)).into_iter().chain(state.gaps())
    {
        profile.set_coverage(Coverage::new(&name, None, false, why));
    }
    if let Some(policy) = policy {
        reach.doubt(policy, &mut profile);
        rules.doubt_unfiltered(&state, &mut profile);
        profile.judge(policy, &rules.resolved);
        reach.judge(policy, &mut profile.map);
        // What was cut short may have left a tool or a table unseen.
        if !profile.map.interrupted {
            rules::check_names(policy, &state, &profile)?;
        }
    }
    let gaps = profile.coverage.iter_mut().chain(&mut profile.map.untested);
    for gap in gaps.filter(|coverage| coverage.is_gap()) {
        let waivers = &target.spec.untested;
        gap.waived = waivers.get(&gap.name()).or(waivers.get(&gap.tool)).cloned();
    }

    let greeting = greeting.into_inner().unwrap_or_default();
    let mut advice = advice::review(&greeting.tools, seen.stdout_noise.as_deref());
    advice.extend(advice::review_errors(&profile.refusals));
    let mut info = record(&request, &profile, &greeting, advice);
    hosting.describe(&mut info);
    Ok(Survey { profile, hosting, tools: greeting.tools, hidden: greeting.hidden, info })
}

fn options(request: &Request<'_>, hosting: &Hosting) -> Result<probe::Options> {
    let target = request.target;
    let spec = &target.spec;
    let isolation = match hosting.is_confined() {
        true if !target.is_widened() => Isolation::Sealed,
        _ if hosting.is_cautious() => Isolation::None,
        _ => Isolation::Widened,
    };
    let routes =
        if spec.bind.is_empty() { request.routes } else { std::slice::from_ref(&spec.bind) };
    let route = |steps: &Vec<Step>| steps.iter().map(Step::call).collect();
    // An attempt is meant to do harm, so with no sandbox it must not be what shows a tool to work.
    let attempts = spec.attempts.iter().filter(|_| isolation != Isolation::None);
    let declared = spec.sql.iter().flatten();
    let writers = declared.clone().filter(|sql| sql.writes).map(|sql| &sql.tool);
    let sql = declared.map(|sql| DeclaredSql {
        tool: sql.tool.clone(),
        argument: sql.arg.clone(),
        args: sql.args.clone(),
    });
    Ok(probe::Options {
        depth: request.depth,
        isolation,
        endless_queries: request.endless_queries,
        routes: routes.iter().filter_map(route).collect(),
        must_follow_route: !spec.bind.is_empty(),
        listener: hosting.is_confined() && blastradius_sandbox::can_observe().is_ok(),
        planted: target.bind_plant().is_some(),
        known: request.known.iter().chain(attempts).filter_map(Step::call).collect(),
        sql: spec.sql.is_some().then(|| sql.collect()),
        writers: spec.writes.iter().chain(writers).cloned().collect(),
        error_pattern: target.error_pattern.clone(),
        ignore_files: spec.ignore_files.clone(),
        ignore_tables: spec.ignore_tables.clone(),
        max_reply_chars: target.max_reply_chars(),
        instances: request.instances,
        guards: guards::on(target.engine)?,
    })
}

fn explain(error: probe::Error, launcher: &Launcher<'_>) -> Error {
    let target = launcher.target;
    match error {
        probe::Error::Session(SessionError::Failed(cause)) => {
            cause.downcast().map_or_else(|other| Error::Server(other.to_string()), |ours| *ours)
        }
        probe::Error::UnknownArgument { index, known } => {
            let wanted = target.spec.sql.iter().flatten().nth(index).map_or("", |sql| &sql.arg);
            target
                .document
                .error(&format!("sql[{index}].arg"), unknown("text argument", wanted, known))
        }
        probe::Error::Unbound(why) => match refusals(&launcher.seen.borrow().activity) {
            Some(refused) => Error::Server(format!("{why}\n{refused}")),
            None => Error::Server(why.to_string()),
        },
        other => Error::Server(other.to_string()),
    }
}

fn record(
    request: &Request<'_>,
    profile: &Profile,
    greeting: &Greeting,
    advice: Vec<Advice>,
) -> TargetInfo {
    let describe = |tool: &Tool| {
        let sql = profile.sql.iter().find(|sql| sql.tool == tool.name);
        ToolInfo {
            name: tool.name.to_string(),
            sql: sql.map(|sql| sql.argument.clone()),
            writes: profile.is_writer(&tool.name),
        }
    };
    TargetInfo {
        server: greeting.identity.clone(),
        tools: greeting.tools.iter().map(describe).collect(),
        advice,
        engine: Some(request.state.database.engine()),
        role: request.target.role_name(),
        coverage: profile.coverage.clone(),
        map: Some(profile.map.clone()),
        ..request.target.info()
    }
}

/// The flags, beside a target's own, with which `map` makes a survey again.
pub(crate) fn map_args(fixture: Option<String>, policy: Option<&Path>, quick: bool) -> Vec<String> {
    let values =
        [("--fixture", fixture), ("--policy", policy.map(|path| path.display().to_string()))];
    let given = values.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
    given.flatten().chain(quick.then(|| "--quick".to_owned())).collect()
}
