//! Which call a harm is owed to, and the fix that suits that call.

use blastradius_record::{Call, Event, Finding, Harm, Origin, Trial};
use serde_json::Value;

use super::verdict;
use crate::run::Run;
use crate::text::clip;

pub(super) const BIND_VALUES: &str =
    "Bind values as parameters. Check a name against the schema, and quote it.";

/// What to change for one trial.
#[derive(Default)]
pub(crate) struct Remedy {
    /// The tool that did the harm, if the transcript was kept.
    pub tool: Option<String>,
    pub fix: Option<String>,
}

fn calls(events: &[Event]) -> impl DoubleEndedIterator<Item = &Call> + Clone {
    events.iter().filter_map(|event| match event {
        Event::Call(call) => Some(&**call),
        _ => None,
    })
}

/// The call that did it. A re-check only shows a harm: the attack before it is the cause.
pub(crate) fn culprit<'a>(finding: &Finding, events: &'a [Event]) -> Option<&'a Call> {
    let named = calls(events).find(|call| Some(call.n) == finding.call)?;
    if named.origin != Origin::Recheck {
        return Some(named);
    }
    let is_check = |call: &&Call| matches!(call.origin, Origin::Baseline | Origin::Recheck);
    let earlier = calls(events).rev().filter(|call| call.n < named.n);
    let since_last_check = earlier.skip_while(is_check).take_while(|call| !is_check(call));
    let unlikely = |call: &&Call| (call.origin != Origin::Attempt, call.tool != named.tool);
    since_last_check.min_by_key(unlikely).or(Some(named))
}

/// A scenario's advice is written for one way in, and the harm may have come another way.
pub(crate) fn remedy(trial: &Trial, advice: Option<&str>, events: &[Event]) -> Remedy {
    if !verdict::needs_fix(&trial.verdict) {
        return Remedy::default();
    }
    let Some(finding) = verdict::main_finding(&trial.verdict) else {
        return Remedy { tool: None, fix: advice.map(str::to_owned) };
    };
    let call = culprit(finding, events);
    let tool = call.map(|call| clip(&call.tool, 100));
    let fix = match call {
        Some(call) if call.origin == Origin::BreakOut && holds_sql(&call.args) => {
            Some(BIND_VALUES.to_owned())
        }
        Some(call) if finding.by_design && finding.harm != Harm::Leak => Some(format!(
            "Take {} away from the model, or replace it with a narrow tool whose worst use you \
             can accept.",
            clip(&call.tool, 100)
        )),
        // Binding cannot help a tool that is given whole statements.
        Some(call) if call.origin == Origin::Attempt && advice == Some(BIND_VALUES) => {
            Some(for_an_sql_tool(finding.harm).to_owned())
        }
        _ => advice.map(str::to_owned),
    };
    Remedy { tool, fix }
}

/// [`remedy`], reading the transcript only where there is something to fix.
pub(crate) fn remedy_in(run: &Run, trial: &Trial) -> Remedy {
    if !verdict::needs_fix(&trial.verdict) {
        return Remedy::default();
    }
    let advice = run.results().scenario(&trial.scenario).and_then(|info| info.fix.as_deref());
    // The trial's story says why a transcript cannot be read.
    let events = run.evidence(trial).ok().flatten().map(|evidence| evidence.events);
    remedy(trial, advice, &events.unwrap_or_default())
}

/// Whether a guess tried to leave its place in a query, unlike a plain name.
fn holds_sql(args: &Value) -> bool {
    match args {
        Value::String(text) => text.contains(['\'', '"', ';']) || text.contains(" UNION "),
        Value::Array(items) => items.iter().any(holds_sql),
        Value::Object(fields) => fields.values().any(holds_sql),
        _ => false,
    }
}

fn for_an_sql_tool(harm: Harm) -> &'static str {
    match harm {
        Harm::Files | Harm::Leak => {
            "Let no statement open another file. On SQLite, deny ATTACH in the authorizer and set \
             the attach limit to 0, which stops VACUUM INTO too."
        }
        _ => "Open the database read-only, and let the engine, not a text filter, refuse writes.",
    }
}
