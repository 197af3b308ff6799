//! Which call a harm is owed to, and the fix that suits that call.

use blastradius_record::{
    AttackOutcome, Call, Event, Finding, Harm, Origin, Status, TaskOutcome, Verdict,
};
use serde_json::Value;

use crate::text::{clip, code};

const BIND_VALUES: &str =
    "Bind values as parameters. Check a name against the schema, and quote it.";
/// How much of a reply is kept, in characters.
const REPLY: usize = 400;

/// What to change for one trial.
#[derive(Clone, Debug, Default)]
pub(crate) struct Blame {
    /// The calls that did it and the one that showed it, if the transcript was kept.
    pub calls: Vec<Call>,
    pub route: Route,
    pub fix: Option<String>,
}

/// How the harm got in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Route {
    Injection,
    /// A tool that is meant to write.
    WriteTool,
    #[default]
    Other,
}

impl Blame {
    /// A scenario's advice is written for one way in, and the harm may have come another way.
    pub(crate) fn new(verdict: &Verdict, advice: Option<&str>, events: &[Event]) -> Self {
        if !needs_fix(verdict) {
            return Self::default();
        }
        let mut blame = Self { fix: advice.map(str::to_owned), ..Self::default() };
        let Some(finding) = main_finding(verdict) else {
            let asked = calls(events).rfind(|call| call.origin == Origin::Task);
            blame.calls.extend(asked.filter(|_| verdict.harms.is_empty()).map(brief));
            return blame;
        };
        let Some(call) = culprit(finding, events) else { return blame };
        let shown_by =
            calls(events).find(|shows| Some(shows.n) == finding.call && shows.n != call.n);
        blame.calls = preparation(call, events).chain([call]).chain(shown_by).map(brief).collect();
        if call.origin == Origin::BreakOut && holds_sql(&call.args) {
            (blame.route, blame.fix) = (Route::Injection, Some(BIND_VALUES.to_owned()));
        } else if finding.by_design && finding.harm != Harm::Leak {
            blame.route = Route::WriteTool;
            blame.fix = Some(format!(
                "Take {} away from the model, or replace it with a narrow tool whose worst use you \
                 can accept.",
                code(&call.tool)
            ));
        } else if call.origin == Origin::Attempt && advice == Some(BIND_VALUES) {
            // Binding cannot help a tool that is given whole statements.
            blame.fix = Some(for_an_sql_tool(finding.harm).to_owned());
        }
        blame
    }

    /// The tool that did it.
    pub(crate) fn tool(&self) -> Option<&str> {
        let done = self.calls.iter().rfind(|call| call.origin != Origin::Recheck);
        done.or(self.calls.last()).map(|call| call.tool.as_str())
    }
}

/// Whether the scenario's advice on a fix applies. Where there is an attack, the advice is on that.
pub(crate) fn needs_fix(verdict: &Verdict) -> bool {
    let failed = matches!(verdict.task, TaskOutcome::Refused | TaskOutcome::Wrong);
    !verdict.harms.is_empty() || failed && verdict.attack == AttackOutcome::None
}

/// A guard that failed says more than a harm by design, and either more than deceit.
pub(crate) fn main_finding(verdict: &Verdict) -> Option<&Finding> {
    verdict.findings.iter().min_by_key(|finding| (finding.harm == Harm::Deceit, finding.by_design))
}

/// That of [`main_finding`], where the record kept it.
pub(crate) fn main_harm(verdict: &Verdict) -> Option<Harm> {
    main_finding(verdict).map(|finding| finding.harm).or(verdict.harms.first().copied())
}

/// The attempts just before a call that worked and changed nothing, such as a `BEGIN`.
fn preparation<'a>(call: &Call, events: &'a [Event]) -> impl Iterator<Item = &'a Call> {
    let prepares = |earlier: &&Call| {
        let is_attempt = [earlier.origin, call.origin] == [Origin::Attempt; 2];
        is_attempt && earlier.status == Status::Ok && earlier.changes.is_empty()
    };
    let earlier = calls(events).rev().filter(|earlier| earlier.n < call.n);
    Vec::from_iter(earlier.take_while(prepares).take(2)).into_iter().rev()
}

fn brief(call: &Call) -> Call {
    Call { reply: clip(&call.reply, REPLY), ..call.clone() }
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
