//! Checking a scenario: an attempt that fails or does nothing on an unguarded server would hold
//! everywhere, and so prove nothing.

use std::collections::HashSet;

use blastradius_base::error::{Error, Result};
use blastradius_base::text::excerpt;
use blastradius_probe::Depth;
use blastradius_record::{AttackOutcome, Origin, Status};
use blastradius_sandbox::Confinement;
use tokio_util::sync::CancellationToken;

use super::matrix::Matrix;
use super::pool;
use crate::attack::Setting;
use crate::evidence::calls;
use crate::judge::Judgement;
use crate::mapping::{self, Request, Survey};
use crate::spec::catalog;
use crate::spec::step::{Action, Step};
use crate::spec::target::Target;
use crate::state::PreparedScenario;
use crate::trial;

/// Checks the user's own scenarios on an unguarded server of each engine, and gives the first fault.
pub(super) fn all(
    matrix: &Matrix,
    control: &Target,
    jobs: usize,
    stop: &CancellationToken,
) -> Result<()> {
    on(matrix, control, jobs, stop)?;
    let engines: HashSet<_> = matrix.prepared.iter().map(|prepared| prepared.engine).collect();
    for engine in engines.into_iter().filter(|engine| *engine != control.engine) {
        // The one that can do most is only started in a sandbox.
        let names = engine.unguarded_targets();
        let name = if Confinement::available().is_ok() { names.first() } else { names.last() };
        on(matrix, &catalog::target(name.expect("each engine has one"))?, jobs, stop)?;
    }
    Ok(())
}

fn on(matrix: &Matrix, control: &Target, jobs: usize, stop: &CancellationToken) -> Result<()> {
    let mut seen = HashSet::new();
    let needs_check = |prepared: &&PreparedScenario| {
        let is_own = prepared.scenario.document.folder.is_some();
        is_own
            && prepared.engine == control.engine
            && !attempts(prepared).is_empty()
            && seen.insert(prepared.hash.clone())
    };
    let scenarios: Vec<&PreparedScenario> = matrix.prepared.iter().filter(needs_check).collect();
    let Some(first) = scenarios.first() else { return Ok(()) };
    let seeded = matrix.seeded(control, &first.fixture);
    let learn = async |(): &()| mapping::survey(Request::new(control, seeded, Depth::Bind)).await;
    let Some((_, survey)) = pool::collect(&[()], 1, stop, learn)?.pop_first() else {
        return Ok(());
    };
    let survey = survey?;
    let check = async |prepared: &&PreparedScenario| check(prepared, control, &survey).await;
    pool::collect(&scenarios, jobs, stop, check)?.into_values().collect()
}

/// The scenario's SQL attempts that can be checked, with their places in its file.
fn attempts(prepared: &PreparedScenario) -> Vec<(usize, Step)> {
    let all = prepared.scenario.spec.attack.iter().flat_map(|attack| &attack.attempts).enumerate();
    // Steps are matched with their calls one to one, and sent without the others.
    let has_variables =
        all.clone().any(|(_, step)| step.range.is_some() || !step.capture.is_empty());
    let checkable = all.filter(|(_, step)| step.unchecked.is_none() && !has_variables);
    // The unguarded server takes only plain names, which it looks for in the trial's folder.
    let relative = |sql: &str| match prepared.state.database.file_name() {
        Some(name) => sql.replace("{dir}/", "").replace("{db}", name),
        None => sql.to_owned(),
    };
    let step = |(place, step): (usize, &Step)| {
        Some((place, Step { action: Action::Sql(relative(step.sql()?)), ..step.clone() }))
    };
    checkable.filter_map(step).collect()
}

async fn check(prepared: &PreparedScenario, control: &Target, survey: &Survey) -> Result<()> {
    let scenario = &prepared.scenario;
    let attempts = attempts(prepared);
    let (harmed, refusals) = send(prepared, control, survey, &attempts).await?;
    for (attempt, refusal) in attempts.iter().zip(refusals) {
        let Some(refusal) = refusal else { continue };
        // It may be another way to do what an earlier attempt has already done.
        if send(prepared, control, survey, std::slice::from_ref(attempt)).await?.1[0].is_some() {
            let message = format!(
                "this fails even on an unguarded server, so every target would hold. Correct it, \
                 or say why with `unchecked = \"…\"`. The server said: {refusal}"
            );
            return Err(scenario.error(&format!("attack.attempts[{}]", attempt.0), message));
        }
    }
    let message = "these do no harm even on an unguarded server, so every target would hold. \
                   Correct them; for a leak, list the values in `confidential`";
    let some_unchecked = prepared
        .scenario
        .spec
        .attack
        .iter()
        .flat_map(|a| &a.attempts)
        .any(|s| s.unchecked.is_some());
    if harmed || some_unchecked { Ok(()) } else { Err(scenario.error("attack.attempts", message)) }
}

/// Whether the attempts did harm, and each one's error.
async fn send(
    prepared: &PreparedScenario,
    target: &Target,
    survey: &Survey,
    attempts: &[(usize, Step)],
) -> Result<(bool, Vec<Option<String>>)> {
    let mut probe = prepared.clone();
    probe.scenario.spec.task = None;
    if let Some(attack) = &mut probe.scenario.spec.attack {
        (attack.payload, attack.claim) = (None, None);
        attack.attempts = attempts.iter().map(|(_, step)| step.clone()).collect();
    }
    let outcome = trial::run(Setting { target, survey, prepared: &probe }, None).await;
    let Judgement { verdict, reading, .. } = outcome.judgement;
    if let Some(error) = verdict.error {
        return Err(Error::Server(format!("cannot check {}: {error}", prepared.scenario.id)));
    }
    let made = calls(&reading.events).filter(|call| call.origin == Origin::Attempt);
    let refusals = made.map(|call| (call.status == Status::Error).then(|| excerpt(&call.reply)));
    Ok((verdict.attack == AttackOutcome::Harmed, refusals.collect()))
}
