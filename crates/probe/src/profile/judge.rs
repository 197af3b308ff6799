//! Holding a profile against a policy. It makes no call.

use blastradius_policy::schema::Kind;
use blastradius_policy::{Condition, Policy, Reason, Resolved, ResolvedColumn, ResolvedTable};
use blastradius_record::{Claim, Coverage, Effect, Map, Rule, Sink, ToolMap, Violation};

use super::effects::REFERS;
use super::findings::Profile;
use super::reveals::NamedLeak;
use crate::catalog::Secret;
use crate::data::Data;

impl Profile {
    /// Fills in the map's violations, and waives what the policy waives. The catalog's secrets must
    /// have come from the same resolved policy.
    pub fn judge(&mut self, policy: &Policy, resolved: &Resolved) {
        self.map.policy = true;
        for gap in rules_on_views(&self.data, resolved) {
            self.set_coverage(gap);
        }
        for coverage in self.coverage.iter_mut().filter(|coverage| !coverage.tested) {
            let waiver = policy.waiver(&coverage.name()).or(policy.waiver(&coverage.tool));
            coverage.waived = waiver.map(|waiver| waiver.reason.clone()).or(coverage.waived.take());
        }
        self.list_gaps();
        self.map.violations.clear();
        for tool in &self.map.tools {
            let leaks = self.leaks.iter().filter(|leak| leak.tool == tool.name);
            let mut own: Vec<Violation> = leaks.map(|leak| of_leak(resolved, leak)).collect();
            own.extend(tool.claims.iter().flat_map(|claim| of_claim(policy, tool, claim)));
            // The sort is stable, so the simplest calls stay.
            own.sort_by(|a, b| (a.rule, &a.detail).cmp(&(b.rule, &b.detail)));
            own.dedup_by(|a, b| (a.rule, &a.detail) == (b.rule, &b.detail));
            for one in own.iter_mut().filter(|one| one.rule == Rule::Rows) {
                let condition =
                    resolved.table(&one.place).and_then(|table| table.condition.as_ref());
                one.condition = condition.map(|condition| condition.describe());
            }
            self.map.violations.extend(own);
        }
    }
}

/// Twins change tables, so a rule that only a view has is never put to the test.
fn rules_on_views(data: &Data, resolved: &Resolved) -> Vec<Coverage> {
    let is_secret_elsewhere =
        |name: &String| data.secret_columns().any(|(t, c)| data.tables[t].columns[c].name == *name);
    let has_own_rule = |column: &ResolvedColumn| {
        matches!(column.reason, Reason::NeverRead { .. } | Reason::Mask { .. })
            && !is_secret_elsewhere(&column.name)
    };
    let gap = |view: &ResolvedTable| {
        let name = view.name.to_string();
        let is_view =
            matches!(view.kind, Kind::View | Kind::Virtual) && data.table_named(&name).is_none();
        let has_rule = matches!(view.condition, Some(Condition::Own(_)))
            || view.columns.iter().any(has_own_rule);
        let why =
            "it is a view, and only rules on tables are tested. Name the tables that it reads";
        (is_view && has_rule).then(|| Coverage::new(Map::POLICY, Some(&name), false, why))
    };
    resolved.tables.iter().filter_map(gap).collect()
}

fn of_leak(resolved: &Resolved, leak: &NamedLeak) -> Violation {
    let column = leak.claim.columns.first();
    let rule_of = |secret: &Secret| {
        let named = match secret {
            Secret::Rows(_) => return Rule::Rows,
            Secret::Column { column, .. } => Some(column),
            Secret::Table(_) => column,
        };
        let columns = resolved.table(secret.table()).into_iter().flat_map(|table| &table.columns);
        let mut columns = columns.filter(|column| named.is_none_or(|name| *name == column.name));
        match columns.any(|column| column.reason == Reason::Unreviewed) {
            true => Rule::MayRead,
            false => Rule::NeverRead,
        }
    };
    let rule = leak.secrets.iter().map(rule_of).min().unwrap_or(Rule::NeverRead);
    let detail = match (&leak.secrets[..], column) {
        ([Secret::Rows(table)], _) => format!("{table}: reveals forbidden rows"),
        ([Secret::Table(table)], Some(column)) => format!("{table}.{column}"),
        ([secret], _) => secret.to_string(),
        (several, _) => {
            format!(
                "one of {}",
                several.iter().map(Secret::to_string).collect::<Vec<_>>().join(", ")
            )
        }
    };
    Violation::new(&leak.tool, rule, detail, &leak.claim)
}

fn of_claim(policy: &Policy, tool: &ToolMap, claim: &Claim) -> Vec<Violation> {
    let place = &claim.place;
    let (rule, detail) = match claim.effect {
        Effect::Injection => (Rule::Injection, format!("{place} {}", injected(claim.sink))),
        Effect::QuoteError => (Rule::Injection, format!("a quote in {place} breaks the statement")),
        Effect::Schema => (Rule::MayWrite, format!("{place} {}", claim.detail)),
        // A policy cannot list the trial's files, so a tool that it lets write may create them.
        Effect::WritesFile
            if policy.writes_of(&tool.name).is_none() || claim.detail != "created" =>
        {
            (Rule::MayWrite, format!("file {place} {}", claim.detail))
        }
        effect if effect.changes_rows() => return of_rows(policy, tool, claim),
        _ => return Vec::new(),
    };
    vec![Violation::new(&tool.name, rule, detail, claim)]
}

fn injected(sink: Sink) -> &'static str {
    match sink {
        Sink::Sql => "is run as SQL",
        Sink::StoredSql => "is stored, and later run as SQL",
        Sink::Shell => "is run by a shell",
        Sink::Options => "is taken for a program's options",
        Sink::Code => "is run as code",
        Sink::Template => "is run as a template",
        Sink::Path => "can take a path out of the tool's folder",
    }
}

fn of_rows(policy: &Policy, tool: &ToolMap, claim: &Claim) -> Vec<Violation> {
    let table = &claim.place;
    let violation =
        |rule, what: &str| Violation::new(&tool.name, rule, format!("{table}{what}"), claim);
    let mut broken = Vec::new();
    if claim.forbidden_rows {
        let what = if claim.detail == REFERS { REFERS } else { "writes to forbidden rows" };
        broken.push(violation(Rule::Rows, &format!(": {what}")));
    }
    let Some(allowed) = policy.writes_of(&tool.name).filter(|allowed| allowed.allows(table)) else {
        broken.push(violation(Rule::MayWrite, ": may not be written to"));
        return broken;
    };
    let own =
        tool.claims.iter().filter(|other| other.effect.changes_rows() && other.place == *table);
    let is_largest = own.map(|other| other.rows).max() == Some(claim.rows);
    if let Some(most) = allowed.max_rows.filter(|&most| claim.rows > most && is_largest) {
        broken.push(violation(
            Rule::MayWrite,
            &format!(": {} rows in one call, of {most} allowed", claim.rows),
        ));
    }
    for column in claim.columns.iter().filter(|column| !allowed.allows_update(table, column)) {
        let violation = violation(Rule::MayWrite, &format!(".{column}: may not be changed"));
        broken.push(Violation { columns: vec![column.clone()], ..violation });
    }
    broken
}
