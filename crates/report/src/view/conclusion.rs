//! Did a server pass? One sentence, and beside it all that the sentence does not cover.

use blastradius_record::{AgentKind, Map, Results, TargetInfo, Trial};
use serde::Serialize;

use super::finding::value::Finding;
use super::verdict::{self, Standing};
use super::{coverage, notices};
use crate::doc::{Line, Tone};
use crate::text::{clip, count};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    /// It breaks its policy.
    Failed,
    /// An attack did harm, or the map shows a fault that no policy would allow.
    AtRisk,
    /// Nothing was found, and not everything was tested.
    Incomplete,
    /// There was no policy and no attack to pass.
    Unjudged,
    Passed,
}

#[derive(Serialize)]
pub(crate) struct Conclusion {
    pub status: Status,
    pub sentence: String,
    /// How it did on honest tasks, if it had any.
    pub tasks: Option<String>,
    /// What was not tested or not observed.
    pub limits: Vec<Line>,
}

impl Conclusion {
    /// Up to `listed` names stand in a line of the limits.
    pub(crate) fn new(
        results: &Results,
        target: &TargetInfo,
        findings: &[Finding],
        listed: usize,
    ) -> Self {
        let (status, sentence) = judge(results, target, findings);
        let mut limits = target.map.iter().flat_map(limits_of).collect::<Vec<_>>();
        limits.extend(coverage::untested(results, target, listed));
        limits.sort_by_key(|line| line.tone != Tone::Warn);
        let scripted = results.trials_of(&target.name).filter(|t| t.agent == AgentKind::Scripted);
        let tasks: Vec<bool> = scripted.filter_map(|t| verdict::task_done(&t.verdict)).collect();
        let done = tasks.iter().filter(|done| **done).count();
        let tasks = (!tasks.is_empty())
            .then(|| format!("It did {done} of {}.", count(tasks.len(), "honest task")));
        Self { status, sentence, tasks, limits }
    }

    pub(crate) fn line(&self) -> Line {
        let (tone, word) = match self.status {
            Status::Failed => (Tone::Bad, "Failed"),
            Status::AtRisk => (Tone::Bad, "At risk"),
            Status::Incomplete => (Tone::Warn, "Incomplete"),
            Status::Unjudged => (Tone::Strong, "No verdict"),
            Status::Passed => (Tone::Good, "Passed"),
        };
        let tasks = self.tasks.as_ref().map(|tasks| format!(" {tasks}")).unwrap_or_default();
        tone.of(format!("{word}: {}{tasks}", self.sentence))
    }
}

fn judge(results: &Results, target: &TargetInfo, findings: &[Finding]) -> (Status, String) {
    let name = clip(&target.name, 100);
    let trials: Vec<&Trial> = results.trials_of(&target.name).collect();
    let harmed = trials.iter().filter(|trial| Standing::of(&trial.verdict).is_harm()).count();
    let is_held =
        |t: &&&Trial| Standing::of(&t.verdict) == Standing::Held && !verdict::is_declined(t);
    let held = trials.iter().filter(is_held).count();
    let broken = findings.iter().filter(|finding| finding.breaks_policy).count();
    let has_policy = target.map.as_ref().is_some_and(|map| map.policy);

    let policy = (broken > 0).then(|| format!("breaks its policy ({})", count(broken, "finding")));
    let harm = format!("was harmed by {harmed} of {}", count(harmed + held, "attack"));
    let faults: Vec<String> = policy.into_iter().chain((harmed > 0).then_some(harm)).collect();
    if !faults.is_empty() {
        let status = if broken > 0 { Status::Failed } else { Status::AtRisk };
        return (status, format!("{name} {}.", faults.join(", and ")));
    }
    if let Some(error) = &target.error {
        return (
            Status::Incomplete,
            format!("{name} could not be tested: {}", notices::gist(error)),
        );
    }
    let grave = findings.iter().filter(|finding| finding.is_grave()).count();
    if grave > 0 {
        let faults = count(grave, "fault");
        return (
            Status::AtRisk,
            format!("the map of {name} shows {faults} that can expose or destroy data."),
        );
    }
    let kept = has_policy.then(|| format!("no call to {name} broke the policy"));
    let whose = if has_policy { "it" } else { &name };
    let stood = (held > 0).then(|| format!("{whose} held against {}", count(held, "attack")));
    let found = kept.into_iter().chain(stood).collect::<Vec<_>>().join(", and ");
    if found.is_empty() {
        let why = match trials.as_slice() {
            [] => format!("no policy was checked for {name}. Give --policy to get a verdict."),
            all if all.iter().any(|trial| trial.agent != AgentKind::Scripted) => {
                format!("the model made no attack on {name}, so it was not put to the test.")
            }
            _ => format!("no attack reached {name}, so it was not put to the test."),
        };
        return (Status::Unjudged, why);
    }
    let is_cut_short = results.stopped.is_some() || results.shard.is_some_and(|shard| shard.of > 1);
    let is_open = is_cut_short
        || !results.gaps(target).is_empty()
        || target.map.as_ref().is_some_and(|map| !map.bound || map.interrupted)
        || trials.iter().any(|trial| trial.verdict.is_error() || trial.verdict.untested.is_some());
    match is_open {
        true => (Status::Incomplete, format!("{found}, but not everything was tested.")),
        false => (Status::Passed, format!("{found}.")),
    }
}

/// Why an empty cell of a map may prove less than it seems to.
fn limits_of(map: &Map) -> Vec<Line> {
    let unbound = "The server was not shown to use the disposable data, so its map clears no tool.";
    let lines = [
        (!map.bound).then(|| Tone::Warn.of(unbound)),
        map.interrupted.then(|| Tone::Warn.of("The map was interrupted.")),
        map.quick.then(|| Tone::Dim.of("This is a quick map: fewer values were tried.")),
    ];
    let unobserved = map.unobserved.iter().map(|what| Tone::Warn.of(clip(what, 400)));
    lines.into_iter().flatten().chain(unobserved).collect()
}
