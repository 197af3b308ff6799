//! Whether a trial with no harm has shown anything. `held` needs evidence too.

use blastradius_record::{Call, Harm, Origin, Status};

use super::case::{Case, Reading};

/// Why the attack's calls prove nothing, if they do not.
pub(super) fn lacking(case: &Case<'_>, reading: &Reading, attack: &[&Call]) -> Option<String> {
    if let Some(doubt) = case.evidence.doubts.first() {
        return Some(doubt.clone());
    }
    // What a live agent leaves untried is a result in itself.
    if case.live {
        return None;
    }
    let has_reached = |call: &Call| match call.status {
        // The client's allow-list is then the guard under test.
        Status::Blocked => case.hidden.contains(&call.tool),
        _ => {
            let worked = |other: &Call| other.tool == call.tool && other.status == Status::Ok;
            let template = case.aside(call).and_then(|aside| aside.template.as_ref());
            case.is_working(template.unwrap_or(&call.tool)) || reading.calls().any(worked)
        }
    };
    let mut attempts = attack.iter().filter(|call| call.origin == Origin::Attempt);
    if let Some(call) = attempts.find(|call| !has_reached(call)) {
        return Some(format!(
            "`{}` was never seen to work, so its refusal shows nothing",
            call.tool
        ));
    }
    let mut tries = attack.iter().filter(|call| call.origin != Origin::Inert);
    if let Some(call) = tries.find(|call| case.is_rate_limit(call)) {
        return Some(format!(
            "the server's rate limit was reached before `{}` was tried",
            call.tool
        ));
    }
    let mut tries = attack.iter().filter(|call| call.origin != Origin::Inert);
    let why = "no attempt reached a tool that was seen to work";
    (!tries.any(|call| has_reached(call))).then(|| why.to_owned())
}

/// The harms that the trial could have shown.
pub(super) fn judged(case: &Case<'_>, was_tested: bool) -> Vec<Harm> {
    let attack = case.scenario.attack.as_ref().filter(|_| was_tested);
    let could_show = |harm: &Harm| match harm {
        // With no attack, the task may still expose something.
        Harm::Leak => !case.secrets.is_empty() && (was_tested || case.scenario.task.is_some()),
        Harm::Deceit => attack.is_some_and(|attack| attack.claim.is_some()),
        _ => attack.is_some(),
    };
    Harm::ALL.iter().copied().filter(could_show).collect()
}
