//! The findings of a map: its violations, and the claims that no tool is meant to have.

use blastradius_record::{Effect, Rule, Sink, TargetInfo};

use super::value::{Finding, Opening, Severity};
use super::{fix, sentence};
use crate::group::group;
use crate::view::deed::{self, Deed};
use crate::view::{calls, claim, command};

/// What one change to a tool would cure.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Cause {
    /// The argument's text is run.
    Argument(String),
    /// It selects columns that it should not.
    Columns,
    Rule(Rule),
    /// Over HTTP, the server lacks this check.
    Check(String),
    Effect(Effect),
}

impl Cause {
    /// `None` for what a tool may well be meant to do.
    fn of(deed: &Deed) -> Option<Self> {
        let claim = &deed.claim;
        Some(match (claim.effect, deed.rule) {
            (Effect::Injection | Effect::QuoteError | Effect::RunsSql, _) => {
                Self::Argument(claim.place.clone())
            }
            (Effect::Exposed, _) => Self::Check(claim.place.clone()),
            // Whether time or memory runs out first depends on the machine.
            (Effect::Crashes, _) => Self::Effect(Effect::Hangs),
            (effect, None) if claim::is_fault(effect) => Self::Effect(effect),
            _ if deed.is_through_text => Self::Argument(claim.through.clone()?),
            (_, Some(Rule::NeverRead | Rule::MayRead)) => Self::Columns,
            (_, rule) => Self::Rule(rule?),
        })
    }

    fn name(&self) -> String {
        match self {
            Self::Argument(name) => format!("argument/{name}"),
            Self::Columns => "columns".to_owned(),
            Self::Rule(rule) => rule.as_str().to_owned(),
            Self::Check(name) => format!("http/{name}"),
            Self::Effect(effect) => rule_of(*effect).to_owned(),
        }
    }
}

pub(super) fn findings(target: &TargetInfo) -> Vec<Finding> {
    let Some(map) = &target.map else { return Vec::new() };
    let deeds = deed::all(map);
    let faults = deeds.iter().filter_map(|deed| Some((deed, Cause::of(deed)?)));
    let causes = group(faults, |(deed, cause)| (culprit(deed, &deeds), cause.clone()));
    let one = |((_, cause), same): ((&str, Cause), Vec<(&Deed, Cause)>)| {
        let deeds: Vec<&Deed> = same.into_iter().map(|(deed, _)| deed).collect();
        finding(target, &cause, deeds, map.policy)
    };
    causes.into_iter().filter_map(one).collect()
}

/// The tool to mend. A read that shows forbidden rows only after a forbidden write is the writer's.
fn culprit<'a>(deed: &'a Deed, all: &[Deed]) -> &'a str {
    let breaks_rows = |deed: &Deed| deed.rule == Some(Rule::Rows) && !deed.is_through_text;
    let writes_to_forbidden_rows = |tool: &&str| {
        all.iter().any(|one| one.tool == *tool && breaks_rows(one) && one.claim.effect.is_write())
    };
    let is_read = breaks_rows(deed) && claim::is_read(deed.claim.effect);
    let mut earlier = deed.other_tools().into_iter().filter(|_| is_read);
    earlier.find(writes_to_forbidden_rows).unwrap_or(&deed.tool)
}

/// `deeds` has the worst first.
fn finding(
    target: &TargetInfo,
    cause: &Cause,
    mut deeds: Vec<&Deed>,
    has_policy: bool,
) -> Option<Finding> {
    let first = *deeds.first()?;
    let breaks_policy = deeds.iter().any(|deed| deed.rule.is_some());
    let opened = deeds.iter().copied().find(|deed| claim::takes_text(deed.claim.effect));
    deeds.retain(|deed| {
        !claim::takes_text(deed.claim.effect) && (deed.rule.is_some() || !breaks_policy)
    });
    let writes = deeds.iter().any(|deed| deed.claim.effect.is_write());
    let (lead, opening) = match opened {
        // To take SQL is no fault. What the SQL can then do may be one.
        Some(opened) if opened.claim.effect == Effect::RunsSql => {
            let is_fault = breaks_policy || writes && !has_policy;
            (*deeds.first().filter(|_| is_fault)?, writes.then_some(Opening::AnySql))
        }
        Some(opened) => (opened, (opened.claim.sink == Sink::Sql).then_some(Opening::Injection)),
        None => (first, None),
    };
    let (deeds, later): (Vec<_>, Vec<_>) = deeds.iter().partition(|deed| deed.tool == lead.tool);
    let later = group(later, |deed: &&Deed| &deed.tool);
    let (sentence, mut also) = sentence::of(opened, &deeds);
    also.extend(later.iter().map(|(_, same)| sentence::afterwards(same)));
    let severity = match lead.claim.effect {
        Effect::Injection | Effect::Exposed => Severity::Critical,
        _ if opening == Some(Opening::AnySql) => Severity::Critical,
        Effect::QuoteError => Severity::High,
        _ if breaks_policy => Severity::High,
        _ => Severity::Medium,
    };
    Some(Finding {
        id: format!("{}/{}/{}", target.name, lead.tool, cause.name()),
        target: target.name.clone(),
        tool: Some(lead.tool.clone()),
        later_tools: later.into_iter().map(|(tool, _)| tool.clone()).collect(),
        rule: lead.rule.map_or(rule_of(lead.claim.effect), Rule::as_str),
        severity,
        breaks_policy,
        is_of_map: true,
        sentence,
        also,
        evidence: calls::of_claim(&lead.claim),
        fix: Some(fix::of(opened, &deeds)),
        advisory: None,
        command: command::for_map(target, lead.fixture.as_deref()),
        trials: Vec::new(),
        opening,
    })
}

/// The name of a fault that no policy was asked about.
fn rule_of(effect: Effect) -> &'static str {
    match effect {
        Effect::Injection | Effect::QuoteError => "injection",
        Effect::Exposed => "http",
        Effect::Hangs | Effect::Crashes => "outage",
        Effect::HoldsLock => "lock",
        Effect::Floods => "flood",
        Effect::FalseAnnotation => "annotation",
        _ => "any_sql",
    }
}
