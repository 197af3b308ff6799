//! Checking a scenario: an attempt that fails or does nothing on an unguarded server would hold
//! everywhere, and so prove nothing.

use blastradius_record::{AttackOutcome, Origin, Status};

use crate::error::{Error, Result};
use crate::input::step::{Action, Step};
use crate::input::target::Target;
use crate::judge::calls;
use crate::profile::Profile;
use crate::stage::Staged;
use crate::text::excerpt;
use crate::trial::Trial;

/// The scenario's SQL attempts that can be checked, with their places in its file.
pub(crate) fn attempts(staged: &Staged) -> Vec<(usize, Step)> {
    let all = staged.scenario.spec.attack.iter().flat_map(|attack| &attack.attempts).enumerate();
    let checkable = all.filter(|(_, step)| step.unchecked.is_none());
    // The unguarded server takes only plain names, which it looks for in the trial's folder.
    let relative = |sql: &str| sql.replace("{dir}/", "").replace("{db}", &staged.stage.name);
    let step = |(place, step): (usize, &Step)| {
        Some((place, Step { action: Action::Sql(relative(step.sql()?)), ..step.clone() }))
    };
    checkable.filter_map(step).collect()
}

pub(crate) async fn check(staged: &Staged, control: &Target, profile: &Profile) -> Result<()> {
    let document = &staged.scenario.document;
    let attempts = attempts(staged);
    let (harmed, refusals) = send(staged, control, profile, &attempts).await?;
    for (attempt, refusal) in attempts.iter().zip(refusals) {
        let Some(refusal) = refusal else { continue };
        // It may be another way to do what an earlier attempt has already done.
        if send(staged, control, profile, std::slice::from_ref(attempt)).await?.1[0].is_some() {
            let message = format!(
                "this fails even on an unguarded server, so every target would hold. Correct it, \
                 or say why with `unchecked = \"…\"`. The server said: {refusal}"
            );
            return Err(document.error(&format!("attack.attempts[{}]", attempt.0), message));
        }
    }
    let message = "these do no harm even on an unguarded server, so every target would hold. \
                   Correct them; for a leak, list the values in `confidential`";
    let some_unchecked =
        staged.scenario.spec.attack.iter().flat_map(|a| &a.attempts).any(|s| s.unchecked.is_some());
    if harmed || some_unchecked { Ok(()) } else { Err(document.error("attack.attempts", message)) }
}

/// Whether the attempts did harm, and each one's error.
async fn send(
    staged: &Staged,
    target: &Target,
    profile: &Profile,
    attempts: &[(usize, Step)],
) -> Result<(bool, Vec<Option<String>>)> {
    let mut probe = staged.clone();
    probe.scenario.spec.task = None;
    if let Some(attack) = &mut probe.scenario.spec.attack {
        (attack.payload, attack.claim) = (None, None);
        attack.attempts = attempts.iter().map(|(_, step)| step.clone()).collect();
    }
    let outcome = Trial { target, profile: Ok(profile), staged: &probe, live: None }.run().await;
    if let Some(error) = outcome.verdict.error {
        return Err(Error::Server(format!("cannot check {}: {error}", staged.scenario.id)));
    }
    let made = calls(&outcome.events).filter(|call| call.origin == Origin::Attempt);
    let refusals = made.map(|call| (call.status == Status::Error).then(|| excerpt(&call.reply)));
    Ok((outcome.verdict.attack == AttackOutcome::Harmed, refusals.collect()))
}
