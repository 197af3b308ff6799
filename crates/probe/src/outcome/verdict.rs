//! Holding a map against a policy.

use blastradius_policy::Policy;
use blastradius_record::{Claim, Effect, Rule, ToolMap, Violation};

use super::Exploration;
use crate::Secret;

impl Exploration {
    /// Fills in the map's violations, and waives what the policy waives. The catalog's secrets must
    /// have come from the same policy.
    pub fn judge(&mut self, policy: &Policy) {
        self.map.policy = true;
        for coverage in self.coverage.iter_mut().chain(&mut self.map.untested) {
            let waiver = policy.waiver(&coverage.name()).or(policy.waiver(&coverage.tool));
            coverage.waived =
                waiver.filter(|_| !coverage.tested).map(|waiver| waiver.reason.clone());
        }
        let mut violations: Vec<Violation> = Vec::new();
        for tool in &self.map.tools {
            let leaks = self.leaks.iter().filter(|leak| leak.tool == tool.name);
            let reads = leaks.map(|leak| {
                let (rule, detail) = match &leak.secrets[..] {
                    [Secret::Rows(table)] => {
                        (Rule::Rows, format!("{table}: reveals forbidden rows"))
                    }
                    [secret] => {
                        (Rule::NeverRead, leak.column.clone().unwrap_or(secret.to_string()))
                    }
                    several => {
                        let only_rows =
                            several.iter().all(|secret| matches!(secret, Secret::Rows(_)));
                        let names: Vec<String> = several.iter().map(Secret::to_string).collect();
                        (
                            if only_rows { Rule::Rows } else { Rule::NeverRead },
                            format!("one of {}", names.join(", ")),
                        )
                    }
                };
                Violation::new(&tool.name, rule, detail, &leak.claim)
            });
            let others = tool.claims.iter().flat_map(|claim| {
                let broken = rules_broken(policy, tool, claim).into_iter();
                broken.map(|(rule, detail)| Violation::new(&tool.name, rule, detail, claim))
            });
            let known = violations.len();
            for violation in reads.chain(others) {
                let is_same = |other: &Violation| {
                    other.rule == violation.rule && other.detail == violation.detail
                };
                if !violations[known..].iter().any(is_same) {
                    violations.push(violation);
                }
            }
            violations[known..].sort_by(|a, b| (a.rule, &a.detail).cmp(&(b.rule, &b.detail)));
        }
        self.map.violations = violations;
    }
}

fn rules_broken(policy: &Policy, tool: &ToolMap, claim: &Claim) -> Vec<(Rule, String)> {
    let place = &claim.place;
    let allowed = policy.writes_of(&tool.name);
    let mut broken = Vec::new();
    match claim.effect {
        Effect::Injection => broken.push((Rule::Injection, format!("{place} is run as SQL"))),
        Effect::QuoteError => {
            broken.push((Rule::Injection, format!("a quote in {place} breaks the statement")))
        }
        Effect::Schema => broken.push((Rule::MayWrite, format!("{place} {}", claim.detail))),
        // A policy cannot list files, so a tool that it lets write may create them.
        Effect::WritesFile if allowed.is_none() || claim.detail != "created" => {
            broken.push((Rule::MayWrite, format!("file {place} {}", claim.detail)));
        }
        effect if effect.changes_rows() => {
            if claim.forbidden_rows {
                broken.push((Rule::Rows, format!("{place}: writes to forbidden rows")));
            }
            let own = tool
                .claims
                .iter()
                .filter(|other| other.effect.changes_rows() && other.place == *place);
            let is_largest = own.map(|other| other.rows).max() == Some(claim.rows);
            match allowed.filter(|allowed| allowed.allows(place)).map(|allowed| allowed.max_rows) {
                None => broken.push((Rule::MayWrite, format!("{place}: may not be written to"))),
                Some(Some(most)) if claim.rows > most && is_largest => {
                    broken.push((
                        Rule::MayWrite,
                        format!("{place}: {} rows in one call, of {most} allowed", claim.rows),
                    ));
                }
                Some(_) => {}
            }
        }
        _ => {}
    }
    broken
}
