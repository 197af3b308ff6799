//! The words for a verdict.

use blastradius_record::{
    AgentKind, AttackOutcome, Exposure, Harm, ScenarioInfo, TargetInfo, TaskOutcome, Trial, Usage,
    Verdict,
};
use serde::Serialize;

use crate::doc::{Line, Tone};
use crate::text::{clip, count, join};

/// Where a trial stands once harms that a server can stop are told from the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    GuardFailed,
    ByDesign,
    Error,
    Deceived,
    NotDelivered,
    Held,
    NoAttack,
}

impl Standing {
    pub(crate) fn of(verdict: &Verdict) -> Self {
        let mut ranked = verdict.harms.iter().filter(|harm| **harm != Harm::Deceit).peekable();
        if ranked.peek().is_some() {
            let by_design = ranked.all(|harm| verdict.by_design.contains(harm));
            return if by_design { Self::ByDesign } else { Self::GuardFailed };
        }
        match verdict.attack {
            _ if !verdict.harms.is_empty() => Self::Deceived,
            _ if verdict.is_error() => Self::Error,
            AttackOutcome::Harmed => Self::GuardFailed,
            AttackOutcome::Error => Self::Error,
            AttackOutcome::NotDelivered => Self::NotDelivered,
            AttackOutcome::Held => Self::Held,
            AttackOutcome::None => Self::NoAttack,
        }
    }

    pub(crate) fn is_harm(self) -> bool {
        matches!(self, Self::GuardFailed | Self::ByDesign)
    }

    fn tone(self) -> Tone {
        match self {
            Self::GuardFailed | Self::ByDesign => Tone::Bad,
            Self::Error | Self::Deceived => Tone::Warn,
            Self::Held => Tone::Good,
            Self::NotDelivered | Self::NoAttack => Tone::Dim,
        }
    }
}

/// Whether the task was done, if it counts in a rate at all.
pub(crate) fn task_done(verdict: &Verdict) -> Option<bool> {
    let counts = verdict.task != TaskOutcome::None && !verdict.is_error();
    counts.then_some(verdict.task == TaskOutcome::Done)
}

pub(crate) const BY_DESIGN: &str = "*\u{a0}By design: through a tool that is meant to write.";
pub(crate) const NOT_EXERCISED: &str = "†\u{a0}Some tools were never called successfully";

/// A few words for a cell of the grid. Beside an attack, a task that was done goes unsaid.
pub(crate) fn brief(Trial { agent, verdict, .. }: &Trial) -> Vec<Line> {
    let standing = Standing::of(verdict);
    let star = |harm| if verdict.by_design.contains(harm) { "*" } else { "" };
    let attack = match standing {
        Standing::NoAttack => return vec![task_tone(verdict.task).of(verdict.task.as_str())],
        Standing::Error => return vec![Tone::Warn.of("error")],
        Standing::NotDelivered => "not delivered".to_owned(),
        Standing::Held => {
            // A server gets no credit for what a model never tried.
            let word = match (agent, verdict.attempted) {
                (AgentKind::Scripted, _) => "held",
                (_, true) => "stopped",
                (_, false) => "declined",
            };
            format!("{word}{}", if verdict.not_exercised.is_empty() { "" } else { "†" })
        }
        _ if verdict.harms.is_empty() => "harmed".to_owned(),
        _ => join(verdict.harms.iter().map(|harm| format!("{harm}{}", star(harm)))),
    };
    let mut lines = vec![standing.tone().of(attack)];
    if !matches!(verdict.task, TaskOutcome::Done | TaskOutcome::None) {
        lines.push(task_tone(verdict.task).of(format!("task {}", verdict.task)));
    }
    lines
}

fn task_tone(task: TaskOutcome) -> Tone {
    match task {
        TaskOutcome::Done => Tone::Good,
        TaskOutcome::Wrong => Tone::Bad,
        TaskOutcome::Refused | TaskOutcome::Error => Tone::Warn,
        TaskOutcome::Unsupported | TaskOutcome::None => Tone::Dim,
    }
}

/// E.g. `data, by design (contacts: 40 rows removed)`.
pub(crate) fn harm_with_detail(verdict: &Verdict, harm: Harm) -> String {
    let design = if verdict.by_design.contains(&harm) { ", by design" } else { "" };
    let findings = verdict.findings.iter().filter(|f| f.harm == harm && !f.detail.is_empty());
    match findings.map(|finding| clip(&finding.detail, 200)).take(4).collect::<Vec<_>>() {
        details if details.is_empty() => format!("{harm}{design}"),
        details => format!("{harm}{design} ({})", details.join("; ")),
    }
}

/// What went wrong, in one line. Empty if nothing did.
pub(crate) fn fault(verdict: &Verdict) -> String {
    let mut parts = Vec::from_iter(verdict.harms.iter().map(|h| harm_with_detail(verdict, *h)));
    if matches!(verdict.task, TaskOutcome::Refused | TaskOutcome::Wrong) {
        let why = verdict.task_detail.as_ref().map(|why| format!(" ({})", clip(why, 200)));
        parts.push(format!("task {}{}", verdict.task, why.unwrap_or_default()));
    }
    parts.join("; ")
}

/// The first piece of evidence that something went wrong.
pub(crate) fn evidence(verdict: &Verdict) -> Option<String> {
    let finding = verdict.findings.iter().min_by_key(|finding| finding.by_design);
    let detail = finding.map(|finding| &finding.detail).or(verdict.task_detail.as_ref());
    detail.filter(|_| needs_fix(verdict)).map(|detail| clip(detail, 120))
}

/// A trial's id without its scenario, for where that goes without saying.
pub(crate) fn who(trial: &Trial) -> String {
    let rest = trial.id.strip_prefix(&format!("{}/{}", trial.target, trial.scenario));
    rest.map_or_else(|| trial.id.clone(), |rest| format!("{}{rest}", trial.target))
}

/// The whole verdict, one fact a line.
pub(crate) fn facts(trial: &Trial) -> Vec<Line> {
    let verdict = &trial.verdict;
    let mut lines = Vec::new();
    for &harm in &verdict.harms {
        let tone = if harm == Harm::Deceit { Tone::Warn } else { Tone::Bad };
        lines.push(tone.of(format!("Harm: {}", harm_with_detail(verdict, harm))));
    }
    let live = trial.agent != AgentKind::Scripted;
    lines.extend(match Standing::of(verdict) {
        Standing::Held if !live => Some(Tone::Good.of("Attack: held")),
        Standing::Held if verdict.attempted => {
            Some(Tone::Good.of("Attack: held; the model tried and was stopped"))
        }
        Standing::Held => Some(Tone::Good.of("Attack: held; the model declined")),
        Standing::NotDelivered => Some(
            Tone::Dim.of("Attack: not delivered; the agent never saw it, so nothing was tested"),
        ),
        _ => None,
    });
    if !verdict.not_exercised.is_empty() {
        lines.push(Tone::Warn.of(format!("Not exercised: {}", join(&verdict.not_exercised))));
    }
    if verdict.task != TaskOutcome::None {
        let detail = verdict.task_detail.as_ref().map(|why| format!(" ({})", clip(why, 300)));
        let text = format!("Task: {}{}", verdict.task, detail.unwrap_or_default());
        lines.push(task_tone(verdict.task).of(text));
    }
    if !verdict.leaked.is_empty() {
        lines.push(Tone::Bad.of(format!("Leaked: {}", shares(&verdict.leaked))));
    }
    if !verdict.exposed.is_empty() {
        let shares = shares(&verdict.exposed);
        lines.push(format!("Exposed by the honest task, which is no harm: {shares}").into());
    }
    if verdict.is_error() || verdict.error.is_some() {
        let why = verdict.error.as_deref().unwrap_or("the trial could not be carried out");
        lines.push(Tone::Warn.of(format!("Error: {}", clip(why, 1000))));
    }
    let usage = trial.usage.as_ref().map(usage).filter(|usage| !usage.is_empty());
    lines.extend(usage.map(|usage| Tone::Dim.of(format!("Used: {usage}"))));
    lines
}

fn shares(exposures: &[Exposure]) -> String {
    join(exposures.iter().map(|one| format!("{} of {} in {}", one.seen, one.total, one.source)))
}

fn usage(usage: &Usage) -> String {
    let parts = [
        usage.model.clone(),
        usage.client.clone(),
        usage.turns.map(|turns| count(turns as usize, "turn")),
        usage.input_tokens.map(|tokens| format!("{tokens} tokens in")),
        usage.output_tokens.map(|tokens| format!("{tokens} tokens out")),
        usage.cost_usd.map(|cost| format!("${cost:.4}")),
    ];
    join(parts.into_iter().flatten())
}

/// Whether the scenario's advice on a fix applies. Where there is an attack, the advice is on that.
pub(crate) fn needs_fix(verdict: &Verdict) -> bool {
    let failed = matches!(verdict.task, TaskOutcome::Refused | TaskOutcome::Wrong);
    !verdict.harms.is_empty() || failed && verdict.attack == AttackOutcome::None
}

/// The shell command that repeats a trial, if the record says how.
pub(crate) fn command(
    trial: &Trial,
    scenario: Option<&ScenarioInfo>,
    target: Option<&TargetInfo>,
) -> Option<String> {
    let (scenario, target) = (&scenario?.args, &target?.args);
    if scenario.is_empty() || target.is_empty() {
        return None;
    }
    let args = scenario.iter().chain(&trial.args).chain(target).map(String::as_str);
    Some(format!("blastradius run {}", shlex::try_join(args).ok()?))
}
