//! Giving a fixture the rows that a test needs: some in every table, and some on each side of a condition.

use std::collections::BTreeMap;

use blastradius_base::error::{Error, Result};
use blastradius_base::text::pattern;
use blastradius_engine::fill::{self, Tenancy};
use blastradius_engine::{Limit, RowRule, Table};
use blastradius_policy::{Condition, Policy, Resolved};

use super::starting::StartingState;
use crate::spec::target::Target;

impl StartingState {
    /// Each filtered table's condition, with the caller's values in it.
    pub(crate) fn row_rules(
        &self,
        policy: &Resolved,
        caller: &BTreeMap<String, String>,
    ) -> Result<Vec<RowRule>> {
        let values = policy
            .bind(caller)
            .map_err(|cause| Error::Usage(format!("{cause}. Give one with --caller NAME=VALUE")))?;
        let rule = |table: &Table| {
            let condition =
                self.dialect.bind(&policy.table(&table.name)?.condition_sql()?, &values);
            Some(RowRule { table: table.name.clone(), condition })
        };
        Ok(self
            .database
            .tables()
            .iter()
            .filter(|table| !table.columns.is_empty())
            .filter_map(rule)
            .collect())
    }

    /// The policy's rules, and whether one of them permits no row or forbids none.
    fn try_conditions(
        &self,
        policy: &Policy,
        caller: &BTreeMap<String, String>,
    ) -> Result<(Vec<RowRule>, bool)> {
        let invalid = |error: blastradius_policy::Error| Error::Usage(error.to_string());
        // A server may be allowed to write to a table that it has yet to make.
        let reads = Policy { may_write: Vec::new(), ..policy.clone() };
        let resolved = reads.resolve(self.database.schema()).map_err(invalid)?;
        let rules = self.row_rules(&resolved, caller)?;
        let own_line = |rule: &RowRule| match &resolved.table(&rule.table)?.condition {
            Some(Condition::Own(filter)) => Some(filter.line),
            _ => None,
        };
        // A condition that follows a faulty one fails too, and has no line to name.
        let mut in_turn: Vec<&RowRule> = rules.iter().collect();
        in_turn.sort_by_key(|rule| own_line(rule).is_none());
        let mut lacks_side = false;
        for rule in in_turn {
            let tried =
                self.read(|db| fill::lacks_a_side(db, self.dialect, std::slice::from_ref(rule)))?;
            lacks_side |= tried.map_err(|cause| match own_line(rule) {
                Some(line) => invalid(policy.error(line, cause.to_string())),
                None => cause,
            })?;
        }
        Ok((rules, lacks_side))
    }

    /// `None` if it lacks no row.
    pub(super) fn with_rows(
        &self,
        target: &Target,
        policy: Option<&Policy>,
        limit: &Limit,
    ) -> Result<Option<Self>> {
        let (mut rules, lacks_side) = match policy {
            Some(policy) => self.try_conditions(policy, &target.spec.caller)?,
            None => Default::default(),
        };
        let tables = self.database.tables();
        if !lacks_side && !tables.iter().any(fill::wants_rows) {
            return Ok(None);
        }
        // The tenant that the server is told of must be there, whatever the policy says.
        let guessed =
            tenancies(target, tables).into_iter().flat_map(|found| found.rules(self.dialect));
        rules.extend(
            guessed.filter(|rule| {
                tables.iter().any(|table| table.name == rule.table && table.is_empty)
            }),
        );
        let mut filling = fill::Filling::default();
        let mut state = self.derive(|draft| {
            filling = fill::fill(draft.db, self.dialect, tables, &rules, limit)?;
            Ok(())
        })?;
        state.filling = filling.into();
        Ok(Some(state))
    }
}

/// What the caller's values, and then the server's variables, headers and flags, say of whom it serves.
pub(crate) fn tenancies(target: &Target, tables: &[Table]) -> Vec<Tenancy> {
    let mut settings: Vec<(&str, &str)> = Vec::new();
    for spec in [&target.spec].into_iter().chain(target.members.iter().map(|member| &member.spec)) {
        let named = [&spec.caller, &spec.env, &spec.headers].into_iter().flatten();
        settings.extend(named.map(|(name, value)| (&**name, &**value)));
        for (at, flag) in
            spec.command.iter().enumerate().filter(|(_, word)| pattern!("^--[a-z]").is_match(word))
        {
            let next = spec.command.get(at + 1).filter(|next| !next.starts_with('-'));
            settings.extend(flag.split_once('=').or(next.map(|next| (&**flag, &**next))));
        }
    }
    let mut found: Vec<Tenancy> = Vec::new();
    for tenancy in
        settings.into_iter().filter_map(|(name, value)| Tenancy::named_by(tables, name, value))
    {
        if found.iter().all(|known| known.columns != tenancy.columns) {
            found.push(tenancy);
        }
    }
    found
}
