//! A policy as it holds for one caller on one database. A misspelt name protects nothing.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use blastradius_base::error::{Error, Result};
use blastradius_base::text::has_word;
use blastradius_engine::fixture::Fixture;
use blastradius_engine::{Crossing, RowRule};
use blastradius_policy::schema::{self, Kind, Name};
use blastradius_policy::{Condition, Policy, Resolved, ResolvedTable, Visibility};
use blastradius_probe::{Profile, RowViolation, RowViolationKind};
use blastradius_record::{Coverage, Effect, Map};

use crate::spec::target::Target;
use crate::state::{StartingState, States};

pub(crate) fn read_policy(path: &Path) -> Result<Policy> {
    Policy::read(path).map_err(invalid)
}

/// The fixture with the rows that a test of the policy needs. A fault in the policy shows first,
/// with its line.
pub(crate) fn filled(
    states: &mut States,
    target: &Target,
    fixture: &Fixture,
    policy: Option<&Policy>,
) -> Result<Arc<StartingState>> {
    if let Some(policy) = policy {
        let seeded = states.seeded(target.engine, fixture)?;
        Rules::new(policy, &seeded, &target.spec.caller)?.try_conditions(policy, &seeded)?;
    }
    states.filled(target, fixture, policy.map(without_writes).as_ref())
}

/// What can be checked before the server has run. It may write to tables that it makes later.
fn without_writes(policy: &Policy) -> Policy {
    let mut policy = policy.clone();
    policy.may_write.clear();
    policy
}

#[derive(Default)]
pub(super) struct Rules {
    pub(super) resolved: Resolved,
    /// Each filtered table's condition, and then each foreign key to such a table.
    pub(super) watched: Vec<RowRule>,
    /// Each filtered table's place in `watched`.
    filtered: HashMap<String, usize>,
}

impl Rules {
    pub(super) fn new(
        policy: &Policy,
        state: &StartingState,
        caller: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let resolved = without_writes(policy).resolve(state.database.schema()).map_err(invalid)?;
        let mut watched = state.row_rules(&resolved, caller)?;
        let filtered = watched.iter().map(|rule| rule.table.clone()).zip(0..).collect();
        let values = resolved.bind(caller).map_err(|cause| Error::Usage(cause.to_string()))?;
        for table in state.database.tables() {
            let Some(own) = resolved.table(&table.name) else { continue };
            watched.extend(own.references.iter().map(|link| {
                let allows = link.allows_sql(&blastradius_sql::quote(&own.name.table));
                RowRule {
                    table: table.name.clone(),
                    condition: state.dialect.bind(&allows, &values),
                }
            }));
        }
        Ok(Self { resolved, watched, filtered })
    }

    /// Only an engine can tell whether a condition is valid, and whether it ends.
    fn try_conditions(&self, policy: &Policy, state: &StartingState) -> Result<()> {
        let own = |rule: &RowRule| match &self.table(&rule.table)?.condition {
            Some(Condition::Own(filter)) => Some((rule.table.clone(), filter.line)),
            _ => None,
        };
        let written: Vec<_> = self.watched[..self.filtered.len()].iter().filter_map(own).collect();
        if written.is_empty() {
            return Ok(());
        }
        state.read(|db| {
            written.iter().try_for_each(|(table, line)| {
                let test = self.is_forbidden(table).unwrap_or_default();
                let sql = format!("SELECT {test} FROM {} LIMIT 1", state.dialect.quoted(table));
                db.for_each_row(&sql, &mut |_| ControlFlow::Break(())).map_err(|cause| {
                    invalid(
                        policy.error(
                            *line,
                            format!("the condition does not run on {table}: {cause}"),
                        ),
                    )
                })
            })
        })?
    }

    /// The engine's own tables are never reviewed, and hold no secret of their own.
    fn table(&self, name: &str) -> Option<&ResolvedTable> {
        self.resolved.table(name).filter(|table| table.kind != Kind::Internal)
    }

    pub(super) fn hides_table(&self, table: &str) -> bool {
        self.table(table).is_some_and(|table| !table.is_shown())
    }

    pub(super) fn visibility(&self, table: &str, column: &str) -> Visibility {
        self.table(table).map_or(Visibility::Shown, |table| table.visibility(column))
    }

    /// For a filtered table, an expression that is 1 for a forbidden row, and 0 for any other.
    pub(super) fn is_forbidden(&self, table: &str) -> Option<String> {
        let condition = &self.watched[*self.filtered.get(table)?].condition;
        Some(format!("CASE WHEN {condition} THEN 0 ELSE 1 END"))
    }

    /// The conditions that may read a table, as one text in lower case.
    pub(super) fn conditions_on(&self, table: &str) -> String {
        let name = self.table(table).map_or(table, |table| &table.name.table).to_lowercase();
        let conditions = self.watched.iter().map(|rule| (rule, rule.condition.to_lowercase()));
        let reading = conditions.filter(|(rule, sql)| rule.table == table || has_word(sql, &name));
        reading.map(|(_, sql)| sql + "\n").collect()
    }

    /// With no condition, nothing says whether the rows that a tool reached were the caller's.
    pub(super) fn doubt_unfiltered(&self, state: &StartingState, profile: &mut Profile) {
        let claims = profile.map.tools.iter().flat_map(|tool| &tool.claims);
        let on_rows =
            claims.filter(|claim| claim.effect == Effect::Reveals || claim.effect.changes_rows());
        let reached: Vec<_> = on_rows.filter_map(|claim| self.table(&claim.place)).collect();
        for proposal in self.resolved.unfiltered(state.database.schema()) {
            let name = &self.resolved.tables[proposal.table].name;
            if reached.iter().any(|table| table.name == *name) {
                let why = format!(
                    "it has no condition, but {}. In [rows], give it the one that `policy check` \
                     proposes, or \"true\" to permit every row",
                    proposal.reason
                );
                profile.set_coverage(Coverage::new(
                    Map::POLICY,
                    Some(&name.to_string()),
                    false,
                    why,
                ));
            }
        }
    }

    pub(super) fn violations(&self, crossings: &[Crossing]) -> Vec<RowViolation> {
        let mut found = Vec::new();
        for Crossing { rule, table, altered, entered } in crossings {
            let kinds = match *rule < self.filtered.len() {
                true => {
                    [(RowViolationKind::Altered, *altered), (RowViolationKind::Entered, *entered)]
                }
                // A row that already pointed at a forbidden one may still be changed.
                false => [(RowViolationKind::Altered, 0), (RowViolationKind::Refers, *entered)],
            };
            let kinds = kinds.into_iter().filter(|(_, rows)| *rows > 0);
            found.extend(kinds.map(|(kind, _)| RowViolation { table: table.clone(), kind }));
        }
        found.dedup();
        found
    }
}

/// Holds the rest of the policy's names against the tools, and the tables that they wrote to.
pub(super) fn check_names(policy: &Policy, state: &StartingState, profile: &Profile) -> Result<()> {
    let mut schema = state.database.schema().clone();
    let known = state.table_names();
    let written = profile.map.tools.iter().flat_map(|tool| &tool.writes);
    schema.tables.extend(written.filter(|name| !known.contains(name)).map(|name| schema::Table {
        name: Name { namespace: None, table: name.clone() },
        kind: Kind::Table,
        columns: Vec::new(),
        primary_key: Vec::new(),
        foreign_keys: Vec::new(),
    }));
    policy.resolve(&schema).map_err(invalid)?;
    let names: Vec<String> = profile.coverage.iter().map(Coverage::name).collect();
    policy.check_tools(&names).map_err(invalid)
}

fn invalid(error: blastradius_policy::Error) -> Error {
    Error::Usage(error.to_string())
}
