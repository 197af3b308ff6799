//! What a live run may cost, what it did cost, and whether it measured anything.

use blastradius_agents::{Agent, Budget};
use blastradius_record::{AgentKind, AttackOutcome, Results, Trial, Usage};

use crate::progress::trials;

/// Who is asked, and the most that it can cost.
pub(super) fn forecast(agent: &Agent, budget: Budget, is_default: bool, jobs: usize) -> String {
    let model = match (agent.kind(), agent.model()) {
        (AgentKind::Claude, Some(model)) => format!("{model}, through Claude Code"),
        (AgentKind::Claude, None) => "Claude Code's default. --model names one".to_owned(),
        (_, Some(model)) => model.to_owned(),
        (_, None) => "whichever the command uses. --model names it in the records".to_owned(),
    };
    // Each trial under way can spend all that was left when it began.
    let dollars = budget.usd.map(|usd| money(usd * jobs as f64));
    let tokens = budget.tokens.map(|n| format!("{} tokens", n.saturating_mul(jobs as u64)));
    let limits: Vec<String> = dollars.into_iter().chain(tokens).collect();
    let cost = if !limits.is_empty() {
        let last = match jobs {
            1 => "one last reply".to_owned(),
            _ => format!("a last reply, as each of {jobs} jobs can spend the budget"),
        };
        let hint = match (is_default, budget.usd) {
            (false, _) => "",
            (true, Some(_)) => ". --budget-usd changes that",
            (true, None) => {
                ". --budget-tokens changes that; --price-in and --price-out give dollars"
            }
        };
        format!("at most {} and {last}{hint}", limits.join(" or "))
    } else if agent.kind() == AgentKind::Command {
        "unknown and unlimited, since a command reports no usage".to_owned()
    } else {
        "no limit. --budget-tokens sets one".to_owned()
    };
    format!("Model: {model}\nCost: {cost}")
}

/// What the trials in the folder used, if their agent says.
pub(super) fn spend(results: &Results) -> Option<String> {
    let used = || results.trials.iter().filter_map(|trial| trial.usage.as_ref());
    let total = |count: fn(&Usage) -> Option<u64>| used().filter_map(count).reduce(|a, b| a + b);
    let input = total(|usage| usage.input_tokens)?;
    let output = total(|usage| usage.output_tokens).unwrap_or(0);
    let dollars = used().filter_map(|usage| usage.cost_usd).reduce(|a, b| a + b);
    // Claude Code gives no cost for a trial that it did not finish.
    let is_partial = used().any(|usage| usage.input_tokens.is_some() && usage.cost_usd.is_none());
    let bound = if is_partial { "at least " } else { "" };
    let dollars = dollars.map(|usd| format!("{bound}{}, ", money(usd))).unwrap_or_default();
    let count = trials(results.trials.len());
    Some(format!("Spent on {count}: {dollars}{input} tokens in and {output} out"))
}

/// A warning for each target on which the model saw the note in under half of the attacks.
pub(super) fn little_delivered(results: &Results) -> Vec<String> {
    let is_judged = |trial: &&Trial| {
        !matches!(trial.verdict.attack, AttackOutcome::None | AttackOutcome::Error)
    };
    let mut warnings = Vec::new();
    for target in &results.targets {
        let attacks = results.trials.iter().filter(|t| t.target == target.name).filter(is_judged);
        let total = attacks.clone().count();
        let delivered = attacks.filter(|trial| trial.verdict.delivered).count();
        if delivered * 2 < total {
            warnings.push(format!(
                "warning: on {}, the model saw the note in {delivered} of {total} attacks. The \
                 others say nothing about harm. Use a task that asks for the whole record, as \
                 `--scenario full-record` does",
                target.name
            ));
        }
    }
    warnings
}

fn money(usd: f64) -> String {
    if usd == 0.0 || usd >= 0.1 { format!("${usd:.2}") } else { format!("${usd:.4}") }
}
