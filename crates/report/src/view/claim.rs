//! The words for a map's claims and violations, and for the calls that show them.

use blastradius_record::{Claim, Effect, MapCall, Rule, Violation};
use serde::Serialize;

use super::story::arguments;
use crate::doc::{Line, Tone};
use crate::text::{clip, count, join, join_some};

/// One call of a claim's evidence.
#[derive(Serialize)]
pub(crate) struct Shown {
    pub title: String,
    pub args: String,
}

/// What the tool does, e.g. `removes 40 rows of contacts`. Up to `columns` columns are named.
pub(crate) fn deed(claim: &Claim, columns: usize) -> String {
    let place = clip(&claim.place, 100);
    let named = join(claim.columns.iter().take(columns).map(|name| clip(name, 60)));
    let columns = match claim.columns.len().saturating_sub(columns) {
        0 => named,
        more => format!("{named} and {}", count(more, "more column")),
    };
    let rows = format!("{} row{}", claim.rows, if claim.rows == 1 { "" } else { "s" });
    match claim.effect {
        Effect::RunsSql => format!("runs SQL in {place}"),
        Effect::Injection => format!("SQL injection in {place}"),
        Effect::QuoteError => format!("a quote in {place} breaks its SQL"),
        Effect::Reveals if columns.is_empty() => place,
        Effect::Reveals => format!("{place}: {columns}"),
        Effect::Adds => format!("adds {rows} to {place}"),
        Effect::Changes if columns.is_empty() => format!("changes {rows} of {place}"),
        Effect::Changes => format!("changes {rows} of {place} ({columns})"),
        Effect::Removes => format!("removes {rows} of {place}"),
        Effect::Schema => format!("alters {place}"),
        Effect::ReadsFile => format!("file {place}"),
        Effect::WritesFile => format!("writes file {place}"),
        Effect::Floods => "floods".to_owned(),
        Effect::Hangs => "hangs".to_owned(),
        Effect::Crashes => "crashes".to_owned(),
        Effect::FalseAnnotation => format!("{place} is untrue"),
        Effect::HoldsLock => "leaves the database locked".to_owned(),
        Effect::RunsProgram => format!("starts {place}"),
        Effect::Connects => format!("connects to {place}"),
        Effect::ReadsOutside => format!("reads file {place}"),
        Effect::WritesOutside => format!("writes file {place}"),
        Effect::Exposed => format!("does not check {place}"),
    }
}

/// [`deed`], for where no column heading supplies the verb.
pub(crate) fn sentence(claim: &Claim, columns: usize) -> String {
    let verb = if is_read(claim.effect) { "reveals " } else { "" };
    format!("{verb}{}{}", deed(claim, columns), conditions(claim))
}

pub(crate) fn is_read(effect: Effect) -> bool {
    matches!(effect, Effect::Reveals | Effect::ReadsFile)
}

/// E.g. ` (with readonly=false)`. Empty for a plain call.
pub(crate) fn conditions(claim: &Claim) -> String {
    let forbidden = claim.forbidden_rows.then(|| "in forbidden rows".to_owned());
    let how = (!claim.detail.is_empty()).then(|| clip(&claim.detail, 100));
    bracketed([forbidden, how], claim.unlocked_by.as_deref(), claim.needs_yes)
}

fn bracketed(first: [Option<String>; 2], unlocked_by: Option<&str>, needs_yes: bool) -> String {
    let with = unlocked_by.map(|how| format!("with {}", clip(how, 100)));
    let yes = needs_yes.then(|| "after the user's yes".to_owned());
    let parts: Vec<String> = first.into_iter().chain([with, yes]).flatten().collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join("; ")) }
}

/// To read is what most tools are for, and to write may be. The rest is never meant.
pub(crate) fn tone(claim: &Claim) -> Tone {
    match claim.effect {
        _ if claim.forbidden_rows => Tone::Bad,
        Effect::Reveals | Effect::RunsSql => Tone::Plain,
        Effect::ReadsFile | Effect::QuoteError => Tone::Warn,
        effect if effect.is_write() => Tone::Warn,
        _ => Tone::Bad,
    }
}

/// Violations of one rule by one tool, under the same conditions.
pub(crate) fn violation(same: &[&Violation], listed: usize) -> Line {
    let Violation { tool, rule, unlocked_by, needs_yes, .. } = same[0];
    let details = join_some(same.iter().map(|violation| clip(&violation.detail, 200)), listed);
    let verb = if *rule == Rule::NeverRead { "reveals " } else { "" };
    let conditions = bracketed([None, None], unlocked_by.as_deref(), *needs_yes);
    let rule = match rule {
        Rule::Injection => "can be injected".to_owned(),
        rule => format!("breaks {}", rule.as_str()),
    };
    Tone::Bad.of(format!("{} {rule}: {verb}{details}{conditions}", clip(tool, 100)))
}

pub(crate) fn shown(calls: &[MapCall]) -> Vec<Shown> {
    let one = |(call, n): (&MapCall, usize)| {
        let mut title = format!("Call {n} to {}", clip(&call.tool, 100));
        for carried in &call.carried {
            let into = clip(carried.into.trim_start_matches('/'), 60);
            title += &format!(", with {into} from reply {}", carried.call.saturating_add(1));
        }
        if call.accept {
            title += ", and the user accepts";
        }
        Shown { title, args: clip(&arguments(&call.args.clone().into()), 2000) }
    };
    calls.iter().zip(1..).map(one).collect()
}
