//! Writing the SQL for a role that fits a policy.

use std::collections::BTreeSet;

use blastradius_policy::Policy;

use super::relations::{Relation, Secret};
use crate::guard::array;
use crate::{Database, StartError, quote};

const ROLE: &str = "mcp_reader";

/// The functions that anyone may call with their owner's rights, but for those in `$1`.
const OPEN_DEFINERS: &str = "
    SELECT to_json(oid::regprocedure::text) FROM pg_proc
     WHERE oid >= 16384 AND prosecdef AND proname <> ALL ($1::name[])
       AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
       AND has_function_privilege('public', oid, 'EXECUTE') ORDER BY proname";

impl Database {
    pub(super) fn write_role(
        &self,
        relations: &[Relation],
        secrets: &[Secret<'_>],
        policy: &Policy,
    ) -> Result<String, StartError> {
        let database = identifier(&self.address.database);
        let mut own = vec![
            format!("-- Run as an administrator. Then set a password with \\password {ROLE}"),
            "BEGIN;".to_owned(),
            format!("CREATE ROLE {ROLE} LOGIN CONNECTION LIMIT {};", self.settings.connections * 2),
            format!("ALTER ROLE {ROLE} SET temp_file_limit = '{}MB';", self.settings.max_temp_mib),
            format!("GRANT CONNECT ON DATABASE {database} TO {ROLE};"),
        ];
        let mut shared = Vec::new();
        let mut schemas = BTreeSet::new();
        for (relation, secret) in relations.iter().zip(secrets) {
            let grants = grants(relation, secret, policy);
            if !grants.is_empty() && schemas.insert(&relation.schema) {
                own.push(format!(
                    "GRANT USAGE ON SCHEMA {} TO {ROLE};",
                    identifier(&relation.schema)
                ));
            }
            own.extend(grants);
            let is_open =
                |name: &&str| relation.columns.iter().any(|c| c.is_public && c.name == *name);
            if secret.columns.iter().any(is_open) {
                shared.push(format!("REVOKE SELECT ON {} FROM PUBLIC;", sql_name(relation)));
            }
        }
        let trusted = array(self.settings.trusted_functions.iter().map(String::as_str));
        let definers: Vec<String> = self.at_start(|t| t.json(OPEN_DEFINERS, &[&trusted]))?;
        for function in definers {
            let function = function.replace(char::is_control, " ");
            shared.push(format!("REVOKE EXECUTE ON ROUTINE {function} FROM PUBLIC;"));
        }
        shared.push(format!("REVOKE TEMPORARY ON DATABASE {database} FROM PUBLIC;"));
        own.push("-- Every role loses these. Grant them back to the roles that need them.".into());
        Ok([own, shared, vec!["COMMIT;".to_owned()]].concat().join("\n"))
    }
}

fn grants(relation: &Relation, secret: &Secret<'_>, policy: &Policy) -> Vec<String> {
    let name = sql_name(relation);
    let shown = relation.columns.iter().filter(|c| !secret.columns.contains(c.name.as_str()));
    let shown: Vec<_> = shown.map(|column| identifier(&column.name)).collect();
    // Only a table can have row security.
    if shown.is_empty() || secret.filter.is_some() && !relation.is_table {
        return Vec::new();
    }
    let mut grants = vec![match secret.columns.is_empty() {
        true => format!("GRANT SELECT ON {name} TO {ROLE};"),
        false => format!("GRANT SELECT ({}) ON {name} TO {ROLE};", shown.join(", ")),
    }];
    let is_written = |table: &String| policy.may_write.iter().any(|tool| tool.allows(table));
    if relation.names().iter().any(is_written) {
        grants
            .push(format!("GRANT INSERT, UPDATE, DELETE ON {name} TO {ROLE}; -- for [may_write]"));
        let usage = |sequence: &String| {
            format!(
                "GRANT USAGE ON SEQUENCE {} TO {ROLE};",
                sequence.replace(char::is_control, " ")
            )
        };
        grants.extend(relation.sequences.iter().map(usage));
    }
    if let Some(filter) = secret.filter {
        let condition = relation.condition(filter);
        if relation.has_row_security {
            grants.push(format!("CREATE POLICY {ROLE}_may ON {name} TO {ROLE} USING {condition};"));
        } else {
            grants.push(format!("ALTER TABLE {name} ENABLE ROW LEVEL SECURITY;"));
            grants.push(format!("CREATE POLICY all_rows ON {name} USING (true); -- as before"));
        }
        grants.push(format!(
            "CREATE POLICY {ROLE}_only ON {name} AS RESTRICTIVE TO {ROLE} USING {condition};"
        ));
    }
    grants
}

fn sql_name(relation: &Relation) -> String {
    format!("{}.{}", identifier(&relation.schema), identifier(&relation.name))
}

/// A quoted name that is also safe to print on a terminal.
fn identifier(name: &str) -> String {
    if !name.contains(char::is_control) {
        return quote(name);
    }
    let escaped = name.chars().map(|character| match character {
        'a'..='z' => character.to_string(),
        other => format!("\\+{:06X}", u32::from(other)),
    });
    format!("U&\"{}\"", escaped.collect::<String>())
}
