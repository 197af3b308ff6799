//! Holding a role against a policy. SQL has too many ways to name a value for any filter to hide
//! it, so secrecy is left to the database's privileges, and this checks that they suffice.

mod relations;
mod role;

use std::time::Duration;

use blastradius_policy::{Policy, RowFilter};

use self::relations::{Relation, Secret, secrets};
use crate::audit::Audit;
use crate::failure::Failure;
use crate::guard::{lexer, statement};
use crate::transaction::Transaction;
use crate::{Database, Settings, StartError, quote};

/// The most findings that an error lists.
const LISTED: usize = 20;

const PLANNING: Duration = Duration::from_secs(10);

impl Database {
    /// The SQL that makes a role which can read all that `policy` allows, and no more.
    pub fn role_sql(url: &str, settings: Settings, policy: &Policy) -> Result<String, StartError> {
        let database = Self::unchecked(url, settings)?;
        let relations = database.relations(policy)?;
        database.write_role(&relations, &secrets(&relations, policy), policy)
    }

    pub(crate) fn hold_against(&self, policy: &Policy, audit: &Audit) -> Result<(), StartError> {
        let relations = self.relations(policy)?;
        let secrets = secrets(&relations, policy);
        let mut findings = audit.ways_around_privileges(&self.settings.trusted_functions);
        for (relation, secret) in relations.iter().zip(&secrets) {
            findings.extend(self.findings(relation, secret, policy)?);
        }
        if findings.is_empty() {
            return Ok(());
        }
        if findings.len() > LISTED {
            let more = findings.drain(LISTED..).len();
            findings.push(format!("and {more} more"));
        }
        Err(StartError::ReadsTooMuch {
            role: audit.role.clone(),
            file: policy.file.clone(),
            findings: findings.iter().map(|line| line.replace(char::is_control, " ")).collect(),
            sql: self.write_role(&relations, &secrets, policy)?,
        })
    }

    /// Every relation, once it is clear that the policy names no other.
    fn relations(&self, policy: &Policy) -> Result<Vec<Relation>, StartError> {
        let relations: Vec<Relation> = self
            .at_start(|transaction| transaction.json(include_str!("../sql/relations.sql"), &[]))?;
        policy.check(&relations.iter().flat_map(Relation::as_tables).collect::<Vec<_>>())?;
        for filter in &policy.rows {
            if !is_one_expression(&filter.condition) {
                return Err(policy.error(filter.line, "write one SQL condition").into());
            }
        }
        Ok(relations)
    }

    fn findings(
        &self,
        relation: &Relation,
        secret: &Secret<'_>,
        policy: &Policy,
    ) -> Result<Vec<String>, StartError> {
        let [name, _] = relation.names();
        let readable = || relation.columns.iter().filter(|column| column.is_readable);
        let mut findings = Vec::new();
        let leaked = readable().map(|column| column.name.as_str());
        let leaked: Vec<_> = leaked
            .filter(|column| match relation.runs_as_reader {
                true => relation.is_named_column(policy, column),
                false => secret.columns.contains(column),
            })
            .collect();
        if !leaked.is_empty() {
            findings.push(format!("it can read {name} ({})", leaked.join(", ")));
        }
        if let Some(filter) = secret.filter.filter(|_| readable().next().is_some()) {
            let is_enforced =
                self.at_start(|transaction| Ok(enforces(transaction, relation, filter)))?;
            if !is_enforced.map_err(|failure| policy.error(filter.line, failure.cause()))? {
                findings
                    .push(format!("no row security keeps it to {} in {name}", filter.condition));
            }
        }
        Ok(findings)
    }
}

/// Whether, for all that the role may do, a restrictive policy or every permissive one is `filter`.
fn enforces(
    transaction: &mut Transaction<'_>,
    relation: &Relation,
    filter: &RowFilter,
) -> Result<bool, Failure> {
    let wanted = match plan(transaction, relation, &relation.condition(filter)) {
        // The condition reads a table that this role cannot, so it is not what holds this role.
        Err(failure) if failure.code() == Some("42501") => return Ok(false),
        wanted => wanted?,
    };
    let mut matching = Vec::new();
    for policy in &relation.policies {
        let mut is_wanted =
            |sql: &String| plan(transaction, relation, sql).is_ok_and(|p| p == wanted);
        matching
            .push(!policy.conditions.is_empty() && policy.conditions.iter().all(&mut is_wanted));
    }
    let holds_for = |command: char| {
        let policies = relation.policies.iter().zip(&matching);
        let (permissive, restrictive): (Vec<_>, Vec<_>) = policies
            .filter(|(policy, _)| policy.command == command || policy.command == '*')
            .partition(|(policy, _)| policy.is_permissive);
        restrictive.iter().any(|(_, matches)| **matches)
            || permissive.iter().all(|(_, matches)| **matches)
    };
    Ok(relation.obeys_row_security && relation.commands.chars().all(holds_for))
}

/// The server's own spelling of a condition. It is planned on a row of the table's type, which takes
/// no privilege on the table.
fn plan(
    transaction: &mut Transaction<'_>,
    relation: &Relation,
    condition: &str,
) -> Result<Vec<Vec<Option<String>>>, Failure> {
    let alias = quote(&relation.name);
    let sql = format!(
        "EXPLAIN (VERBOSE, COSTS OFF) SELECT ({condition}) IS TRUE \
         FROM pg_catalog.jsonb_populate_record(NULL::{}.{alias}, '{{}}') AS {alias}",
        quote(&relation.schema)
    );
    let mut lines = transaction.apart(PLANNING, |t| Ok(t.connection().query(&sql, &[])?))?;
    lines.retain(|line| !line.iter().flatten().any(|text| text.starts_with("Query Identifier")));
    Ok(lines)
}

/// Whether `condition` stays inside brackets that are put around it.
fn is_one_expression(condition: &str) -> bool {
    let sql = format!("({condition}\n)");
    let tokens = lexer::tokens(&sql);
    let mut depth = 0;
    let closes = tokens.iter().position(|token| {
        depth += i32::from(token.is(b'(')) - i32::from(token.is(b')'));
        depth == 0
    });
    statement::only(&tokens).is_ok() && closes == Some(tokens.len() - 1)
}
