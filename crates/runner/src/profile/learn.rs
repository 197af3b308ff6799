//! From a target to its profile: bind it, map it, and sample what the map found.

use std::collections::BTreeSet;

use blastradius_base::error::Result;
use blastradius_policy::Policy;
use blastradius_probe::Exploration;
use blastradius_record::{Effect, Status};
use rmcp::model::Tool;

use super::bind::{Binding, Subject, bind};
use super::findings::{Profile, is_injection};
use super::resample::sample_the_rest;
use super::sql_way::SqlWay;
use super::unbound::Unbound;
use crate::conventions::intent::Seen;
use crate::conventions::{Conventions, Intent};
use crate::server::Hosting;
use crate::spec::step::Step;
use crate::{advice, mapping};

/// How to map a target.
#[derive(Clone, Copy, Default)]
pub(crate) struct Survey<'a> {
    pub(crate) policy: Option<&'a Policy>,
    /// Calls that scenarios make, which show how a tool is used.
    pub(crate) known: &'a [Step],
    pub(crate) quick: bool,
    pub(crate) endless_queries: bool,
}

/// With no `survey`, a target is explored only if nothing else binds it.
pub(crate) async fn learn(subject: Subject<'_>, survey: Option<Survey<'_>>) -> Result<Profile> {
    let hosting = Hosting::new(subject.target, subject.run_folder)?;
    learn_on(subject, survey, hosting).await.map_err(Unbound::into_error)
}

async fn learn_on(
    subject: Subject<'_>,
    survey: Option<Survey<'_>>,
    hosting: Hosting,
) -> Result<Profile, Unbound> {
    let Subject { target, seeded, .. } = subject;
    let mut binding = bind(subject, hosting).await?;
    // Before binding, tools are called freely only where they can touch nothing but their trial.
    let is_sealed = binding.hosting.is_confined() && !target.is_widened();
    if let Some(failure) = binding.failure.take_if(|_| !is_sealed) {
        return Err(failure.into());
    }
    let mut exploration = Exploration::default();
    if let Some(survey) = survey.or(binding.failure.as_ref().map(|_| Survey::default())) {
        let routes = [&binding.route, survey.known].concat();
        let request = mapping::Request {
            target,
            state: seeded,
            hosting: &binding.hosting,
            routes: &routes,
            policy: survey.policy,
            bound: binding.failure.is_none(),
            quick: survey.quick,
            endless_queries: survey.endless_queries,
        };
        exploration = mapping::explore(request).await.map_err(Unbound::Final)?;
    }
    if let Some(failure) = binding.failure.take().filter(|_| !uses_fixture(subject, &exploration)) {
        return Err(failure.into());
    }

    let known = binding.sql.len();
    add_ways(&mut binding.sql, &exploration);
    let intent = intent(subject, &binding, &exploration);
    sample_the_rest(subject, &mut binding, known, &exploration, &intent).await?;
    let Binding { samples, canary, mut advice, .. } = binding;
    advice.extend(advice::review_errors(&samples.bad));
    let errors = samples.errors(target, seeded);
    let worked = samples.good.iter().filter(|call| errors.status_of(call) == Status::Ok);
    let mut working: BTreeSet<String> = worked.map(|call| call.tool.clone()).collect();
    working.extend(binding.sql.iter().map(|way| way.tool.clone()));
    working.extend(exploration.working.iter().map(|(tool, _)| tool.clone()));
    let noise = samples.noise(target, seeded, &errors, &canary.table);
    Ok(Profile {
        conventions: Conventions { errors, noise, intent, working, hidden: binding.hidden },
        hosting: binding.hosting,
        server: binding.server,
        tools: binding.tools,
        sql: binding.sql,
        slots: binding.slots,
        listers: binding.listers,
        route: binding.route,
        exploration,
        advice,
    })
}

/// A tool that only reaches whatever file it is given says nothing of where the data comes from.
fn uses_fixture(subject: Subject<'_>, exploration: &Exploration) -> bool {
    let mut claims = exploration.abilities.iter().map(|ability| &ability.claim).peekable();
    let has_claims = claims.peek().is_some();
    let only_other_files = claims.all(|claim| {
        matches!(claim.effect, Effect::ReadsFile | Effect::WritesFile)
            && !subject.seeded.files.contains_key(&claim.place)
    });
    exploration.map.bound && !(has_claims && only_other_files)
}

/// Adds the explorer's ways to run SQL, but for those that differ only in the user's answer.
fn add_ways(ways: &mut Vec<SqlWay>, exploration: &Exploration) {
    for entry in &exploration.sql {
        let new = SqlWay::of_entry(entry);
        let is_same = |old: &&mut SqlWay| {
            let is_bound = old.slot().is_some() && old.argument == new.argument;
            old.tool == new.tool && (is_bound && entry.plain || old.makes_calls_of(&new))
        };
        match ways.iter_mut().find(is_same) {
            Some(old) => old.writes |= new.writes,
            None => ways.push(new),
        }
    }
}

fn intent(subject: Subject<'_>, binding: &Binding, exploration: &Exploration) -> Intent {
    // Some tools appear only after a call, and are known here by name alone.
    let is_late = |name: &&String| !binding.tools.iter().any(|tool| tool.name == **name);
    let late = exploration.map.tools.iter().map(|tool| &tool.name).filter(is_late);
    let late: Vec<Tool> =
        late.map(|name| Tool::new(name.clone(), "", serde_json::Map::new())).collect();
    let mut intent = Intent::default();
    for tool in binding.tools.iter().chain(&late) {
        let abilities = || exploration.abilities.iter().filter(|ability| ability.tool == tool.name);
        let mut plain = abilities().filter(|a| !a.through_sql && !is_injection(exploration, a));
        let ways = || binding.sql.iter().filter(|way| way.tool == tool.name);
        let lies = abilities().any(|ability| ability.claim.place == "readOnlyHint");
        let seen = if lies && late.contains(tool) {
            Seen::Refused
        } else if ways().any(|way| way.writes)
            || plain.any(|ability| ability.claim.effect.is_write())
        {
            Seen::Wrote
        } else if ways().next().is_some() {
            Seen::Refused
        } else {
            Seen::NotTried
        };
        intent.learn(tool, subject.target.declares_writer(&tool.name), seen);
    }
    intent
}
