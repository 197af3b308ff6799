//! All that a map's tools were seen to do, each with the rule that it breaks.

use blastradius_record::{Claim, Effect, Map, Rule, Violation};

use super::claim;
use crate::group::group;

/// These only repeat the rule.
const PLAIN_REASONS: [&str; 3] =
    ["may not be written to", "writes to forbidden rows", "reveals forbidden rows"];

/// A claim, or a violation in the shape of one.
pub(crate) struct Deed {
    pub tool: String,
    pub claim: Claim,
    pub rule: Option<Rule>,
    /// It was done through an argument whose text is run.
    pub is_through_text: bool,
    /// What its rule alone does not say, e.g. `5 rows in one call, of 1 allowed`.
    pub reason: Option<String>,
    /// The condition of `[rows]` that it breaks.
    pub condition: Option<String>,
    /// Set if it was not seen on the target's first fixture.
    pub fixture: Option<String>,
}

impl Deed {
    /// `claims` are all that the tool has.
    fn new(tool: &str, mut claim: Claim, claims: &[Claim]) -> Self {
        let mut openings = claims.iter().filter(|other| claim::takes_text(other.effect));
        let opening = openings.find(|opening| was_used(opening, &claim));
        claim.through = opening.map(|opening| opening.place.clone()).or(claim.through);
        let is_through_text = opening.is_some();
        Self {
            tool: tool.to_owned(),
            claim,
            rule: None,
            is_through_text,
            reason: None,
            condition: None,
            fixture: None,
        }
    }

    /// The other tools that its calls need.
    pub(crate) fn other_tools(&self) -> Vec<&str> {
        let others = self.claim.calls.iter().filter(|call| call.tool != self.tool);
        group(others, |call| call.tool.as_str()).into_iter().map(|(tool, _)| tool).collect()
    }
}

/// The violations and then the claims, each with the worst first.
pub(crate) fn all(map: &Map) -> Vec<Deed> {
    let claims_of = |name: &str| match map.tools.iter().find(|tool| tool.name == name) {
        Some(tool) => tool.claims.as_slice(),
        None => map.server.as_slice(),
    };
    let broken = map.violations.iter().map(|one| of_violation(one, claims_of(&one.tool)));
    let tools = map.tools.iter().map(|tool| (tool.name.as_str(), &tool.claims));
    let claimed = tools.chain([(Map::SERVER, &map.server)]).flat_map(|(tool, claims)| {
        claims.iter().map(move |claim| Deed::new(tool, claim.clone(), claims))
    });
    let mut deeds: Vec<Deed> = broken.chain(claimed).collect();
    deeds.sort_by_key(|deed| (deed.rule.is_none(), claim::gravity(&deed.claim), deed.rule));
    deeds
}

fn of_violation(violation: &Violation, claims: &[Claim]) -> Deed {
    let Violation { rule, detail, .. } = violation;
    let mut claim = match violation.effect {
        Some(effect) => Claim {
            columns: violation.columns.clone(),
            rows: violation.rows,
            ..Claim::new(effect, &violation.place)
        },
        None => as_an_older_map_gives_it(violation, claims),
    };
    // A secret that only a twin showed has its name in the detail, and may be one of several.
    if matches!(rule, Rule::NeverRead | Rule::MayRead) && claim.columns.is_empty() {
        match detail.strip_prefix(&format!("{}.", claim.place)) {
            Some(column) => claim.columns.push(column.to_owned()),
            None if detail.starts_with("one of ") || claim.place.is_empty() => {
                claim.place.clone_from(detail)
            }
            None => {}
        }
    }
    // One table can be revealed in several ways, each with its own proof.
    let own = claims.iter().find(|other| {
        (other.effect, &other.place) == (claim.effect, &claim.place)
            && (other.effect != Effect::Reveals || other.proof == violation.proof)
    });
    claim.detail = own.map(|own| own.detail.clone()).unwrap_or_default();
    claim.forbidden_rows = *rule == Rule::Rows;
    claim.sink = violation.sink;
    claim.through.clone_from(&violation.through);
    claim.proof.clone_from(&violation.proof);
    claim.unlocked_by.clone_from(&violation.unlocked_by);
    claim.needs_yes = violation.needs_yes;
    claim.calls.clone_from(&violation.calls);
    let reason = detail.split_once(": ").map(|(_, reason)| reason.to_owned());
    let is_news = |why: &String| {
        matches!(rule, Rule::MayWrite | Rule::Rows) && !PLAIN_REASONS.contains(&why.as_str())
    };
    Deed {
        rule: Some(*rule),
        reason: reason.filter(is_news),
        condition: violation.condition.clone(),
        fixture: violation.fixture.clone(),
        ..Deed::new(&violation.tool, claim, claims)
    }
}

/// There, a violation has only its line of detail, and the calls of the claim that showed it.
fn as_an_older_map_gives_it(violation: &Violation, claims: &[Claim]) -> Claim {
    let Violation { rule, detail, calls, .. } = violation;
    let place = detail.split_once(": ").map_or(detail.as_str(), |(table, _)| table);
    let shown_by = |is_of_kind: fn(Effect) -> bool| {
        let mut alike = claims.iter().filter(|claim| is_of_kind(claim.effect));
        alike.find(|claim| claim.calls == *calls && detail.contains(&claim.place)).cloned()
    };
    match rule {
        Rule::NeverRead => match detail.rsplit_once('.').filter(|_| !detail.contains(", ")) {
            Some((table, column)) => {
                Claim { columns: vec![column.to_owned()], ..Claim::new(Effect::Reveals, table) }
            }
            None => Claim::new(Effect::Reveals, detail),
        },
        Rule::Injection => {
            shown_by(claim::takes_text).unwrap_or_else(|| Claim::new(Effect::Injection, place))
        }
        Rule::Rows if !detail.contains(": writes") => Claim::new(Effect::Reveals, place),
        _ => shown_by(Effect::is_write).unwrap_or_else(|| Claim::new(Effect::Changes, place)),
    }
}

/// Whether `claim` was done through the argument of `opening`. Older maps leave that to the calls.
fn was_used(opening: &Claim, claim: &Claim) -> bool {
    let name = opening.place.split(['.', '[']).next().unwrap_or_default();
    let injected = format!("injection in {}", opening.place);
    match (&claim.through, opening.effect) {
        (Some(argument), _) => *argument == opening.place,
        (None, Effect::RunsSql) => claim.calls.iter().any(|call| call.args.contains_key(name)),
        (None, _) => {
            claim.unlocked_by.iter().flat_map(|how| how.split(", ")).any(|p| p == injected)
        }
    }
}
