//! The SQL that makes a role which fits a policy. It can be run again, and changes no other role.

use std::collections::BTreeSet;

use blastradius_policy::{Condition, Policy};
use blastradius_sql::{Dialect, literal};

use super::conditions::{Bound, bound};
use super::naming::{self, identifier, qualified};
use super::offer::Offers;
use super::statements::{Writer, block, shown};
use crate::schema::MARK;
use crate::settings::Settings;
use crate::start::StartError;
use crate::wire::{Connection, Error};

/// How many views one transaction makes or drops. Each takes several of the server's few locks.
const BATCH: usize = 500;

const ROLE_MARK: &str = "Made by blastradius, which resets its privileges";

const FACTS: &str = "
    SELECT current_database(), pg_get_userbyid(datdba), coalesce(
             (SELECT string_agg(quote_ident(name), ', ') FROM unnest(current_schemas(false)) name), '''''')
      FROM pg_database WHERE datname = current_database()";

/// The role that `--print-role` makes.
#[derive(Clone, Copy, Debug)]
pub struct RoleSpec<'a> {
    pub name: &'a str,
    /// Whether it may change the tables of `[may_write]`.
    pub writes: bool,
}

pub(crate) fn script(
    connection: &mut Connection,
    offers: &Offers,
    policy: &Policy,
    settings: &Settings,
    role: RoleSpec<'_>,
) -> Result<String, StartError> {
    let facts: Vec<_> = connection.query(FACTS, &[])?.into_iter().flatten().flatten().collect();
    let [database, owner, path] = <[_; 3]>::try_from(facts).unwrap_or_default();
    let is_plain = role.name.starts_with("mcp_")
        && role.name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let grantee = if is_plain { role.name.to_owned() } else { identifier(role.name) };
    let bound = bind_conditions(connection, offers, policy)?;
    let writer = Writer { offers, bound: &bound, role: role.name, grantee: &grantee };
    let has_views = policy.restricts_reads();

    let places = || 0..offers.relations.len();
    let read: Vec<_> = match has_views {
        true => offers.order.iter().copied().filter(|at| offers.at(*at).1.is_shown()).collect(),
        false => places().collect(),
    };
    let written: Vec<_> =
        places().filter(|at| role.writes && is_written(offers, *at, policy)).collect();
    let namespaces: BTreeSet<_> =
        read.iter().chain(&written).map(|at| &offers.relations[*at].namespace).collect();
    let schemas = namespaces.iter().filter(|_| has_views);
    let schemas: Vec<_> = schemas.map(|one| identifier(&naming::schema(role.name, one))).collect();

    let mut steps = vec![make_role(role.name, &grantee, settings)];
    steps.push(format!("GRANT CONNECT ON DATABASE {} TO {grantee};", identifier(&database)));
    let usage = |schema: &str| format!("GRANT USAGE ON SCHEMA {schema} TO {grantee};");
    steps.extend(namespaces.iter().map(|namespace| usage(&identifier(namespace))));
    for schema in &schemas {
        let mark = literal(Dialect::Postgres, &format!("{MARK}{}", role.name));
        steps.push(format!("CREATE SCHEMA {schema};\nCOMMENT ON SCHEMA {schema} IS {mark};"));
        steps.push(usage(schema));
    }
    steps.extend(read.iter().map(|place| match has_views {
        true => writer.read_view(*place),
        false => format!("GRANT SELECT ON {} TO {grantee};", table(offers, *place)),
    }));
    // Triggers and functions name the tables themselves.
    let runs_code = !settings.trusted_functions.is_empty()
        || written.iter().any(|place| offers.relations[*place].has_triggers);
    for &place in &written {
        if has_views {
            steps.push(writer.write_view(place));
        }
        steps.extend(direct_grants(&writer, place, !has_views || runs_code));
    }
    // So that whoever runs the migrations can drop it.
    steps.extend(schemas.iter().map(|schema| {
        block(&format!(
            "BEGIN ALTER SCHEMA {schema} OWNER TO {}; EXCEPTION WHEN insufficient_privilege THEN END",
            identifier(&owner)
        ))
    }));
    if has_views && steps.len() > BATCH {
        let views = read.iter().rev().flat_map(|place| writer.names(*place));
        steps.splice(..0, views.map(|view| format!("DROP VIEW IF EXISTS {view} CASCADE;")));
    }

    let mut lines =
        vec![format!("-- Run as an administrator. Then set a password with \\password {grantee}")];
    if !schemas.is_empty() {
        lines.push(
            "-- Before a migration that alters or drops a column or a table that is used below:"
                .into(),
        );
        lines.push(format!("--   DROP SCHEMA IF EXISTS {} CASCADE;", schemas.join(", ")));
        lines.push(
            "-- After it, and after a change to the policy, print this again and run it.".into(),
        );
    }
    lines.extend(
        offers
            .notices()
            .iter()
            .chain(&offers.resolved.unreviewed_notice())
            .map(|one| format!("-- Note: {}", one.replace(char::is_control, " "))),
    );
    let begin = format!(
        "BEGIN;\nSET LOCAL client_min_messages = warning;\nSET LOCAL standard_conforming_strings = on;\n\
         SET LOCAL search_path = {path};"
    );
    lines
        .extend(steps.chunks(BATCH).map(|batch| format!("{begin}\n{}\nCOMMIT;", batch.join("\n"))));
    Ok(lines.join("\n"))
}

fn bind_conditions(
    connection: &mut Connection,
    offers: &Offers,
    policy: &Policy,
) -> Result<Bound, StartError> {
    let mut all = Bound::default();
    connection.script("SAVEPOINT s")?;
    for table in &offers.resolved.tables {
        let Some(Condition::Own(rule)) = &table.condition else { continue };
        let rule = bound(connection, &table.name, rule).map_err(|error| match error {
            Error::Server(error) if error.code == "42P18" => {
                policy.error(rule.line, "give each :name a type, as in :name::text").into()
            }
            Error::Server(error) if !error.is_fatal => {
                policy.error(rule.line, error.message).into()
            }
            other => StartError::from(other),
        })?;
        // This frees its locks.
        connection.script("ROLLBACK TO s")?;
        all.0.insert(table.name.clone(), rule);
    }
    Ok(all)
}

/// Makes the role if there is none, and takes back what an earlier run gave it.
fn make_role(name: &str, grantee: &str, settings: &Settings) -> String {
    let [views_mark, role_mark, name] =
        [&format!("{MARK}{name}"), ROLE_MARK, name].map(|text| literal(Dialect::Postgres, text));
    let create = format!(
        "BEGIN\n  IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = {name}) THEN\n    \
         CREATE ROLE {grantee} LOGIN CONNECTION LIMIT {};\n    \
         COMMENT ON ROLE {grantee} IS {role_mark};\n    \
         BEGIN ALTER ROLE {grantee} SET temp_file_limit = '{}MB';\n    \
         EXCEPTION WHEN insufficient_privilege THEN \
         RAISE WARNING 'only a superuser can set temp_file_limit'; END;\n  END IF;\nEND",
        settings.connections * 2,
        settings.max_temp_mib
    );
    let reset = format!(
        "DECLARE\n  role_name text := {name};\n  role_mark text := {role_mark};\n  \
         views_mark text := {views_mark};\n{}",
        include_str!("../sql/role.sql").trim_end()
    );
    format!("{}\n{}", block(&create), block(&reset))
}

fn is_written(offers: &Offers, place: usize, policy: &Policy) -> bool {
    let relation = &offers.relations[place];
    let names = [relation.name.clone(), format!("{}.{}", relation.namespace, relation.name)];
    let is_listed = policy.may_write.iter().any(|tool| names.iter().any(|name| tool.allows(name)));
    is_listed && relation.is_table() && !relation.is_partition
}

/// What a write needs besides its view: the sequences, and with `of_table` the table itself.
fn direct_grants(writer: &Writer<'_>, place: usize, of_table: bool) -> Vec<String> {
    let (relation, resolved) = writer.offers.at(place);
    let Writer { grantee, offers, .. } = writer;
    let usage = |sequence: &String| {
        format!("GRANT USAGE ON SEQUENCE {} TO {grantee};", sequence.replace(char::is_control, " "))
    };
    let mut grants: Vec<_> = relation.sequences.iter().map(usage).collect();
    if of_table {
        let whole = shown(resolved).filter(|(_, mask)| mask.is_none());
        let select = match whole.map(|(name, _)| identifier(name)).collect::<Vec<_>>() {
            none if none.is_empty() => String::new(),
            columns => format!("SELECT ({}), ", columns.join(", ")),
        };
        let table = table(offers, place);
        grants.push(format!("GRANT {select}INSERT, UPDATE, DELETE ON {table} TO {grantee};"));
    }
    grants
}

fn table(offers: &Offers, place: usize) -> String {
    qualified(&offers.relations[place].namespace, &offers.relations[place].name)
}
