//! Finding the tables that look as if they belong to a tenant, where no foreign key says so.

use std::collections::{HashMap, HashSet};

use blastradius_sql::{Dialect, Kind as TokenKind, quote};

use super::names::{self, TENANTS};
use crate::condition::{Condition, Link, column_at};
use crate::error::quoted;
use crate::follow::follow;
use crate::policy::RowFilter;
use crate::resolved::Resolved;
use crate::schema::{Column, ForeignKey, Kind, Schema, Table};

/// An unfiltered table that looks tenant-owned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// Its place in the schema.
    pub table: usize,
    /// For people, such as "it has `team_id`".
    pub reason: String,
    /// `None` if only a person can tell.
    pub condition: Option<String>,
    /// Its columns lead to a table with a condition, or have the name that a condition tests.
    pub(crate) has_path: bool,
}

impl Schema {
    /// The keys that only names suggest, such as `website_id` for `website`, each with the place of
    /// its table.
    pub fn implied_keys(&self) -> Vec<(usize, ForeignKey)> {
        // By its name, by that name without an application's prefix, and by the name of its key.
        let mut parents: [HashMap<_, Vec<&Table>>; 3] = Default::default();
        for table in self.tables.iter().filter(|table| table.kind == Kind::Table) {
            let [key] = &table.primary_key[..] else { continue };
            let name = names::singular(&table.name.table);
            let unprefixed = name.split_once(' ').map(|(_, rest)| rest.to_owned());
            for (parents, name) in
                parents.iter_mut().zip([Some(name), unprefixed, names::referent(key)])
            {
                let Some(name) = name else { continue };
                parents.entry((&table.name.namespace, name)).or_default().push(table);
            }
        }
        let mut keys = Vec::new();
        for (place, table) in self.tables.iter().enumerate().filter(|(_, t)| holds_rows(t)) {
            for column in table.columns.iter().filter(|column| !is_declared_key(table, column)) {
                let Some(thing) = names::referent(&column.name) else { continue };
                // `owner_user_id` refers to a user.
                let ends = thing.match_indices(' ').map(|(space, _)| &thing[space + 1..]);
                let by_role = ends.map(|name| (&parents[0], name));
                let mut found = (parents
                    .iter()
                    .map(|parents| (parents, thing.as_str()))
                    .chain(by_role))
                .filter_map(|(parents, name)| parents.get(&(&table.name.namespace, name.into())));
                if let Some([parent]) = found.next().map(Vec::as_slice)
                    && parent.name != table.name
                {
                    let (columns, parent_columns) =
                        (vec![column.name.clone()], parent.primary_key.clone());
                    keys.push((
                        place,
                        ForeignKey { columns, parent: parent.name.clone(), parent_columns },
                    ));
                }
            }
        }
        keys
    }
}

impl Resolved {
    /// The tables that have no condition and no `"true"`, and look as if they should. Hidden ones
    /// are included.
    pub fn proposals(&self, schema: &Schema) -> Vec<Proposal> {
        let mut implied = schema.clone();
        let keys = schema.implied_keys();
        for (table, key) in &keys {
            implied.tables[*table].foreign_keys.push(key.clone());
        }
        let mut rules = self.rules.clone();
        let mut shared = tenant_columns(&rules, schema.dialect);
        if rules.iter().flatten().all(RowFilter::permits_all) {
            shared = likely_tenant(&keys, schema, self, &mut rules);
        }
        let is_open = |place: &usize| {
            let table = &schema.tables[*place];
            holds_rows(table)
                && self.rules[*place].is_none()
                && self.tables[*place].condition.is_none()
        };
        let open: Vec<_> = (0..rules.len()).filter(is_open).collect();
        let mut reasons = HashMap::new();
        for &place in &open {
            let mut columns = schema.tables[place].columns.iter();
            let found = columns.find_map(|c| Some((c, shared.get(&c.name.to_ascii_lowercase())?)));
            if let Some((column, value)) = found {
                rules[place] = Some(rule(format!("{} = {value}", plain(&column.name))));
                reasons.insert(place, format!("it has {}", quoted(&column.name)));
            }
        }

        let followed =
            follow(&implied, &self.places, &rules.iter().map(Option::as_ref).collect::<Vec<_>>());
        let has_tenants = !shared.is_empty() || !self.parameters.is_empty();
        let filtered = implied.tables.iter().zip(&followed).filter(|(_, f)| f.condition.is_some());
        let keys = filtered.flat_map(|(table, _)| &table.foreign_keys);
        let parents: HashSet<_> = keys.filter_map(|key| self.places.of(&key.parent)).collect();
        let proposals = open.into_iter().filter_map(|place| {
            let table = &schema.tables[place];
            let condition = followed[place].condition.as_ref();
            let reason = match condition {
                Some(Condition::Own(_)) => {
                    reasons.remove(&place).unwrap_or("it holds the tenants".into())
                }
                Some(Condition::Follows(links)) => {
                    let Link { columns, parent, .. } = &links[0];
                    format!(
                        "{} seems to refer to {}",
                        quoted(&columns[0]),
                        quoted(&parent.to_string())
                    )
                }
                Some(Condition::TooFar) => {
                    "its columns seem to lead to a filtered table".to_owned()
                }
                None => vague_reason(table, parents.contains(&place)).filter(|_| has_tenants)?,
            };
            let has_path = condition.is_some();
            Some(Proposal {
                table: place,
                reason,
                condition: condition.and_then(written),
                has_path,
            })
        });
        proposals.collect()
    }
}

fn holds_rows(table: &Table) -> bool {
    matches!(table.kind, Kind::Table | Kind::Virtual)
}

fn is_declared_key(table: &Table, column: &Column) -> bool {
    let mut declared = table.foreign_keys.iter().flat_map(|key| &key.columns);
    declared.any(|name| name.eq_ignore_ascii_case(&column.name))
}

fn rule(condition: String) -> RowFilter {
    RowFilter { table: String::new(), condition, line: 0, per_row: None }
}

/// From each condition such as `team_id = :team`: the column in lower case, and the value.
fn tenant_columns(rules: &[Option<RowFilter>], dialect: Dialect) -> HashMap<String, String> {
    let mut found = HashMap::new();
    for RowFilter { condition, .. } in rules.iter().flatten() {
        let tokens: Vec<_> = dialect.tokens(condition).collect();
        let Some((_, column, [sign, value @ ..])) = column_at(&tokens) else { continue };
        let value = match value {
            [colon, name] if colon.is(":") => format!(":{}", name.text),
            [one] if !matches!(one.kind, TokenKind::Word | TokenKind::Quoted(_)) => one.text.into(),
            _ => continue,
        };
        // A word's name is in lower case, which would hide where `teamId` has its parts.
        let written = tokens.iter().find(|token| token.name().as_ref() == Some(&column));
        let is_owner = written.is_some_and(|token| names::referent(token.text).is_some())
            || TENANTS.contains(&names::words(&column).as_str());
        if sign.is("=") && is_owner {
            found.entry(column.to_ascii_lowercase()).or_insert(value);
        }
    }
    found
}

/// With no condition to start from: a table named for tenants, to which several others refer by name
/// alone. This gives it a rule, and returns those columns as [`tenant_columns`] does.
fn likely_tenant(
    keys: &[(usize, ForeignKey)],
    schema: &Schema,
    resolved: &Resolved,
    rules: &mut [Option<RowFilter>],
) -> HashMap<String, String> {
    for tenant in TENANTS {
        let is_to_tenant =
            |key: &&ForeignKey| names::referent(&key.columns[0]).as_deref() == Some(tenant);
        let found: Vec<_> = keys.iter().map(|(_, key)| key).filter(is_to_tenant).collect();
        if let [first, _, ..] = &found[..]
            && let Some(place) =
                resolved.places.of(&first.parent).filter(|place| rules[*place].is_none())
        {
            let key = plain(&schema.tables[place].primary_key[0]);
            rules[place] = Some(rule(format!("{key} = :{tenant}")));
            let column =
                |key: &&ForeignKey| (key.columns[0].to_ascii_lowercase(), format!(":{tenant}"));
            return found.iter().map(column).collect();
        }
    }
    HashMap::new()
}

/// `is_parent` says whether a filtered table refers to it.
fn vague_reason(table: &Table, is_parent: bool) -> Option<String> {
    let mut loose = table.columns.iter().filter(|column| !is_declared_key(table, column));
    match loose.find(|column| names::refers_to_anything(&column.name)) {
        Some(column) => Some(format!("{} may refer to a tenant's row", quoted(&column.name))),
        None => (is_parent && names::is_of_people(&table.name.table))
            .then(|| "it lists people".to_owned()),
    }
}

/// The condition as a person would write it, on one line.
fn written(condition: &Condition) -> Option<String> {
    let list =
        |names: &[String]| names.iter().map(|name| plain(name)).collect::<Vec<_>>().join(", ");
    let follow = |Link { columns, parent, parent_columns, condition }: &Link| {
        let key = if columns.len() == 1 { list(columns) } else { format!("({})", list(columns)) };
        let from =
            if parent.to_string() == parent.table { plain(&parent.table) } else { parent.sql() };
        Some(format!(
            "{key} IN (SELECT {} FROM {from} WHERE {})",
            list(parent_columns),
            written(condition)?
        ))
    };
    match condition {
        Condition::Own(rule) => {
            let text = blastradius_sql::trimmed(Dialect::Postgres, &rule.condition).trim();
            (!text.contains(char::is_control)).then(|| text.to_owned())
        }
        Condition::Follows(links) => {
            Some(links.iter().map(follow).collect::<Option<Vec<_>>>()?.join(" AND "))
        }
        Condition::TooFar => None,
    }
}

/// A name with no quotes, where it is sure to be no keyword.
fn plain(name: &str) -> String {
    let is_simple = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    if is_simple && (name == "id" || name.ends_with("_id")) { name.to_owned() } else { quote(name) }
}
