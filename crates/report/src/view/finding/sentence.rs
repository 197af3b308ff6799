//! What a map's finding says.

use blastradius_record::{Claim, Effect, Map, Rule, Sink};

use crate::group::group;
use crate::text::{clip, code, list};
use crate::view::claim;
use crate::view::deed::Deed;

/// How many things one sentence names.
const NAMED: usize = 4;

/// The reason that a map gives for a write to a column outside `columns`.
pub(super) const COLUMN: &str = "may not be changed";

/// The sentence, and what else follows. `opened` is the argument through which `deeds` were done.
pub(super) fn of(opened: Option<&Deed>, deeds: &[&Deed]) -> (String, Vec<String>) {
    let kinds = group(deeds.iter().copied(), |deed| (deed.rule, claim::is_read(deed.claim.effect)));
    let mut phrases = kinds.iter().map(|(_, same)| phrase(same));
    if let Some(opened) = opened {
        let writes = deeds.iter().any(|deed| deed.claim.effect.is_write());
        let starts = ["That way it"].into_iter().chain(std::iter::repeat("It also"));
        let also = starts.zip(phrases).map(|(start, phrase)| format!("{start} {phrase}."));
        return (opening(opened, writes), also.collect());
    }
    let lead = deeds[0];
    let who = if lead.tool == Map::SERVER { "The server".to_owned() } else { code(&lead.tool) };
    let first = format!("{who} {}{}.", phrases.next().unwrap_or_default(), when(lead));
    (first, phrases.map(|phrase| format!("It also {phrase}.")).collect())
}

/// What another tool does once the finding's own has been called.
pub(super) fn afterwards(same: &[&Deed]) -> String {
    format!("After that, {} {}.", code(&same[0].tool), phrase(same))
}

fn opening(deed: &Deed, writes: bool) -> String {
    let (tool, argument) = (code(&deed.tool), code(&deed.claim.place));
    match (deed.claim.effect, deed.claim.sink) {
        (Effect::RunsSql, _) if writes => {
            format!("{tool} runs any SQL that it is sent, writes included (argument {argument}).")
        }
        (Effect::RunsSql, _) => {
            format!(
                "{tool} runs the SQL that it is sent without holding it to the policy (argument {argument})."
            )
        }
        (Effect::QuoteError, _) => {
            format!("{tool} pastes {argument} into an SQL statement, which a quote then breaks.")
        }
        (_, Sink::Sql) => {
            format!("{tool} pastes {argument} into an SQL statement, so a caller can rewrite it.")
        }
        (_, Sink::StoredSql) => {
            let last = deed.claim.calls.last().map_or(tool, |call| code(&call.tool));
            format!("Text that was stored through {argument} is later run as SQL by {last}.")
        }
        (_, Sink::Shell) => format!("{tool} hands {argument} to a shell, which runs it."),
        (_, Sink::Options) => format!("{tool} lets {argument} become an option of a program."),
        (_, Sink::Code) => format!("{tool} runs {argument} as code."),
        (_, Sink::Template) => format!("{tool} evaluates {argument} as a template."),
        (_, Sink::Path) => {
            let how = claim::conditions(&deed.claim);
            format!("{tool} lets {argument} name a file outside its folder{how}.")
        }
    }
}

/// What deeds of one rule come to, e.g. `reveals users.token, which the policy keeps secret`.
fn phrase(same: &[&Deed]) -> String {
    let named = |name: &dyn Fn(&Claim) -> Vec<String>| {
        let names = group(same.iter().flat_map(|deed| name(&deed.claim)), String::clone);
        list(names.into_iter().map(|(name, _)| name), NAMED)
    };
    let tables = |claim: &Claim| vec![clip(&claim.place, 100)];
    let deeds = |claim: &Claim| vec![claim::action(claim, NAMED)];
    let is_table = same.iter().all(|deed| deed.claim.effect == Effect::Reveals);
    match same[0].rule {
        Some(Rule::NeverRead) if is_table => {
            format!("reveals {}, which the policy keeps secret", named(&columns))
        }
        Some(Rule::MayRead) if is_table => {
            format!("reveals {}, which the policy does not list in [may_read]", named(&columns))
        }
        Some(Rule::Rows) if is_table => {
            format!("reveals rows of {} that the policy forbids", named(&tables))
        }
        Some(Rule::Rows) if same.iter().all(|deed| deed.claim.effect.changes_rows()) => {
            match &same[0].reason {
                Some(how) => format!("writes to {}, and {}", named(&tables), clip(how, 200)),
                None => format!("writes to rows of {} that the policy forbids", named(&tables)),
            }
        }
        Some(Rule::MayWrite) if same.iter().all(|deed| deed.reason.as_deref() == Some(COLUMN)) => {
            format!("can set {}, which the policy does not let it change", named(&columns))
        }
        Some(Rule::Http) => named(&deeds),
        Some(_) => {
            let reasons = same.iter().filter_map(|deed| deed.reason.as_ref());
            let reasons = group(reasons.filter(|why| *why != COLUMN), |why| *why);
            let reasons = list(reasons.into_iter().map(|(why, _)| clip(why, 200)), NAMED);
            let reasons = if reasons.is_empty() { reasons } else { format!(" ({reasons})") };
            format!("{}, which the policy does not allow{reasons}", named(&deeds))
        }
        None if claim::is_read(same[0].claim.effect) => format!("reveals {}", named(&tables)),
        None => named(&deeds),
    }
}

pub(super) fn columns(claim: &Claim) -> Vec<String> {
    let table = clip(&claim.place, 100);
    match claim.columns.as_slice() {
        [] => vec![table],
        columns => columns.iter().map(|name| format!("{table}.{}", clip(name, 60))).collect(),
    }
}

/// E.g. ` (with readonly=false; after a call to `log_in`)`.
fn when(deed: &Deed) -> String {
    let mut others = deed.other_tools();
    let said = deed.claim.unlocked_by.as_deref().unwrap_or_default();
    others.retain(|tool| !said.contains(&format!("call to {tool}")));
    let others = list(others.iter().map(|tool| code(tool)), NAMED);
    let together = (!others.is_empty()).then(|| format!("together with {others}"));
    let Claim { effect, detail, .. } = &deed.claim;
    let how = (*effect == Effect::Reveals && !detail.is_empty()).then(|| clip(detail, 100));
    claim::bracketed([how, together], &deed.claim)
}
