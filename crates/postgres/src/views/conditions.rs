//! A policy's conditions, with each `:name` read from the transaction's settings.

use std::collections::HashMap;
use std::sync::Arc;

use blastradius_policy::schema::Name;
use blastradius_policy::{Condition, Link, Resolved, RowFilter};
use blastradius_sql::{Dialect, Place, replace_parameters};

use super::naming::setting;
use crate::statement::array;
use crate::wire::{Connection, Error};

/// With no modifier, a `character` is `bpchar`, and no cast cuts a value short.
const TYPE_NAMES: &str = "SELECT pg_catalog.format_type(type, -1)
    FROM pg_catalog.unnest($1::pg_catalog.oid[]) WITH ORDINALITY t(type, place) ORDER BY place";

/// Each table whose own condition the server refuses, with the reason. Nothing is run.
pub fn try_conditions(
    connection: &mut Connection,
    resolved: &Resolved,
) -> Result<Vec<(Name, String)>, Error> {
    let mut faults = Vec::new();
    for table in &resolved.tables {
        let Some(Condition::Own(rule)) = &table.condition else { continue };
        match bound(connection, &table.name, rule) {
            Err(Error::Server(error)) if !error.is_fatal => {
                faults.push((table.name.clone(), error.message));
            }
            other => drop(other?),
        }
    }
    Ok(faults)
}

/// A parameter takes the type that a quoted literal would have in its place.
pub(super) fn bound(
    connection: &mut Connection,
    table: &Name,
    rule: &RowFilter,
) -> Result<RowFilter, Error> {
    let mut count = 0;
    let numbered = replace_parameters(Dialect::Postgres, &rule.sql(), |_, place| {
        count += 1;
        Some(in_place(format!("${count}"), place))
    });
    let types =
        connection.parameter_types(&format!("SELECT FROM {} WHERE {numbered}", table.sql()))?;
    let names = connection.query(TYPE_NAMES, &[&array(types.iter().map(u32::to_string))])?;
    let mut names = names.into_iter().flatten().flatten();
    // In a subquery it is read once, and not for each row. With no value, it is NULL.
    let condition = replace_parameters(Dialect::Postgres, &rule.condition, |name, place| {
        let value = format!("NULLIF(pg_catalog.current_setting('{}', true), '')", setting(name));
        let of = names.next()?;
        // The second cast keeps `= ANY (:list)` from reading as `= ANY (subquery)`.
        let again = if of.ends_with("[]") { format!("::{of}") } else { String::new() };
        Some(in_place(format!("(SELECT {value}::{of}){again}"), place))
    });
    let mut rule = rule.clone();
    rule.condition = condition;
    Ok(rule)
}

fn in_place(value: String, place: Place) -> String {
    if place == Place::AfterIn { format!("({value})") } else { value }
}

/// What [`bound`] gave for each table that has a condition of its own.
#[derive(Default)]
pub(super) struct Bound(pub(super) HashMap<Name, RowFilter>);

impl Bound {
    pub(super) fn condition(&self, table: &Name, condition: &Condition) -> Condition {
        match condition {
            Condition::Own(_) => {
                self.0.get(table).map_or(Condition::TooFar, |rule| Condition::Own(rule.clone()))
            }
            Condition::Follows(links) => {
                Condition::Follows(links.iter().map(|link| self.link(link)).collect())
            }
            Condition::TooFar => Condition::TooFar,
        }
    }

    pub(super) fn link(&self, link: &Link) -> Link {
        Link { condition: Arc::new(self.condition(&link.parent, &link.condition)), ..link.clone() }
    }
}
