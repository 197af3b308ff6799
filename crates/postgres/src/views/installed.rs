//! The role's views that the database has, and that show no more than the policy does.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use blastradius_policy::{CallerError, Mask, Visibility};
use blastradius_sql::quote;

use super::naming::{self, qualified};
use super::offer::Offers;
use super::statements::{Label, shown};
use crate::failure::listed;
use crate::guard::{Allowed, Use};
use crate::schema::Relation;

/// A view that fits the policy.
pub(crate) struct View {
    /// The OID of what it is a view of.
    pub(crate) source: u32,
    /// In SQL.
    pub(crate) name: String,
    /// Those that can be read, each with its mask.
    pub(crate) columns: Vec<(String, Option<Mask>)>,
    pub(crate) is_filtered: bool,
    /// Whether the table's row security holds the view's owner, and so may hide more rows.
    pub(crate) has_row_security: bool,
    /// The columns of each foreign key to a filtered table.
    pub(crate) keys: Vec<Vec<String>>,
    oid: u32,
    purpose: Use,
}

/// A schema's name and a table's.
type Key = (String, String);

pub(crate) struct Views {
    offers: Offers,
    role: String,
    /// The schemas of the role's own search path.
    path: Vec<String>,
    for_reads: HashMap<Key, View>,
    for_writes: HashMap<Key, View>,
    /// The tables whose views show more than the policy does, and are not used.
    pub(crate) too_wide: Vec<String>,
    /// The relations of which the policy shows more than their views do.
    too_narrow: Vec<String>,
}

impl Views {
    /// `made` are the relations in the role's schemas of views.
    pub(crate) fn new(offers: Offers, made: &[Relation], role: &str, path: Vec<String>) -> Self {
        let mut unclaimed: HashMap<_, _> =
            made.iter().map(|one| ((one.namespace.clone(), one.name.clone()), one)).collect();
        let (mut for_reads, mut for_writes) = (HashMap::new(), HashMap::new());
        let (mut too_wide, mut too_narrow) = (Vec::new(), Vec::new());
        let mut accepted = HashSet::new();
        for &place in &offers.order {
            let (relation, table) = offers.at(place);
            let key = (relation.namespace.clone(), relation.name.clone());
            let schema = naming::schema(role, &relation.namespace);
            let found = unclaimed.remove(&(schema.clone(), relation.name.clone()));
            let purpose = if relation.definition.is_some() { Use::View } else { Use::Table };
            let view = found.and_then(|made| fitting(&offers, place, made, purpose, &accepted));
            let is_too_wide = found.is_some() && view.is_none() && purpose == Use::Table;
            if is_too_wide {
                too_wide.push(table.name.to_string());
            } else if view.as_ref().map_or(0, |view| view.columns.len()) < shown(table).count() {
                too_narrow.push(table.name.to_string());
            }
            accepted.extend(view.as_ref().map(|view| view.oid));
            for_reads.extend(view.map(|view| (key.clone(), view)));

            let found = unclaimed.remove(&(schema, naming::write_view(&relation.name)));
            let found = found.filter(|_| !is_too_wide);
            let view = found.and_then(|made| fitting(&offers, place, made, Use::Write, &accepted));
            for_writes.extend(view.map(|view| (key, view)));
        }
        Self { offers, role: role.to_owned(), path, for_reads, for_writes, too_wide, too_narrow }
    }

    /// Whether the policy shows something, and there is no view of any of it.
    pub(crate) fn are_missing(&self) -> bool {
        self.for_reads.is_empty() && !self.too_narrow.is_empty()
    }

    /// What a server says on standard error.
    pub(crate) fn notices(&self) -> Vec<String> {
        let stale = [&self.too_wide[..], &self.too_narrow].concat();
        let stale = (!stale.is_empty()).then(|| {
            format!(
                "{} is hidden in whole or in part, since its view is missing or out of date. Run \
                 the SQL of --print-role again",
                listed(&stale, 10)
            )
        });
        self.offers.notices().into_iter().chain(stale).collect()
    }

    /// The tables and columns that are hidden because the policy does not name them.
    pub(crate) fn unreviewed(&self) -> &[String] {
        &self.offers.resolved.unreviewed
    }

    /// What the guard lets a statement name.
    pub(crate) fn uses(&self) -> HashMap<u32, Allowed> {
        let all = self.for_reads.values().chain(self.for_writes.values());
        all.map(|view| {
            (view.oid, Allowed { purpose: view.purpose, has_row_security: view.has_row_security })
        })
        .collect()
    }

    /// What a transaction sets so that it reads the views, as `caller` if there is one.
    pub(crate) fn settings(
        &self,
        caller: Option<&BTreeMap<String, String>>,
    ) -> Result<Vec<(String, String)>, CallerError> {
        let views = self.path.iter().map(|one| quote(&naming::schema(&self.role, one)));
        let path = views.chain([self.own_path()]).filter(|part| !part.is_empty());
        let values = caller.map(|caller| self.offers.resolved.bind(caller)).transpose()?;
        let values = values.into_iter().flatten();
        let mut settings: Vec<_> = values.map(|(name, v)| (naming::setting(&name), v)).collect();
        // It comes last, since a prepared statement is planned again under another path.
        settings.push(("search_path".to_owned(), path.collect::<Vec<_>>().join(",")));
        Ok(settings)
    }

    /// The search path without the views.
    pub(crate) fn own_path(&self) -> String {
        self.path.iter().map(|one| quote(one)).collect::<Vec<_>>().join(",")
    }

    /// `sql`, with the view in place of each table that it names with its schema.
    pub(crate) fn redirect<'a>(&self, sql: &'a str) -> Cow<'a, str> {
        if !sql.contains('.') {
            return sql.into();
        }
        let home = |namespace, name| {
            let key = (namespace, name);
            self.for_reads.contains_key(&key).then(|| naming::schema(&self.role, &key.0))
        };
        naming::requalified(sql, home).into()
    }

    pub(crate) fn for_reading(&self, namespace: &str, name: &str) -> Option<&View> {
        self.for_reads.get(&(namespace.to_owned(), name.to_owned()))
    }

    pub(crate) fn all_for_reading(&self) -> impl Iterator<Item = &View> {
        self.for_reads.values()
    }

    /// With the table's schema, which is looked for on the search path if it is left out.
    pub(crate) fn for_writing(&self, namespace: Option<&str>, name: &str) -> Option<(&str, &View)> {
        let path = self.path.iter().map(String::as_str).filter(|_| namespace.is_none());
        namespace.into_iter().chain(path).find_map(|namespace| {
            let found = self.for_writes.get_key_value(&(namespace.to_owned(), name.to_owned()));
            found.map(|((namespace, _), view)| (namespace.as_str(), view))
        })
    }

    pub(crate) fn all_for_writing(&self) -> impl Iterator<Item = (&Key, &View)> {
        self.for_writes.iter()
    }

    /// Whether the policy limits the rows of a table, or what they may refer to.
    pub(crate) fn limits_rows(&self, namespace: &str, name: &str) -> bool {
        let (namespace, table) = (Some(namespace.to_owned()), name.to_owned());
        match self.offers.resolved.get(&blastradius_policy::schema::Name { namespace, table }) {
            Some(table) => table.condition.is_some() || !table.references.is_empty(),
            None => false,
        }
    }
}

impl View {
    /// Whether the policy limits its rows, or what they may refer to.
    pub(crate) fn limits_rows(&self) -> bool {
        self.is_filtered || !self.keys.is_empty()
    }

    /// Whether its definition is the application's, which the guard must read.
    pub(crate) fn runs_code(&self) -> bool {
        self.purpose == Use::View
    }
}

/// The view `made` of the relation at `place`, unless it shows more than the policy does.
fn fitting(
    offers: &Offers,
    place: usize,
    made: &Relation,
    purpose: Use,
    accepted: &HashSet<u32>,
) -> Option<View> {
    let (relation, table) = offers.at(place);
    let label: Label = serde_json::from_str(made.comment.as_deref()?).ok()?;
    let rows = match purpose {
        Use::Write => offers.writes_digest(place),
        _ => offers.rows_digest(place),
    };
    let mut columns = Vec::new();
    for (name, mask) in label.columns {
        let mask: Option<Mask> = mask.map(|text| text.parse()).transpose().ok()?;
        let allowed = table.columns.iter().find(|column| column.name == name)?.visibility;
        if allowed != Visibility::Shown && Some(allowed) != mask.map(Visibility::Masked) {
            return None;
        }
        columns.push((name, mask));
    }
    let is_filtered = table.condition.is_some();
    // A view follows a table or a column that is renamed, and so may no longer read what its name says.
    let reads = |name: &str| {
        made.reads.iter().any(|(oid, read)| *oid == relation.oid && read.as_deref() == Some(name))
    };
    let condition = table.condition_sql().unwrap_or_default().to_lowercase();
    let is_expected = |name: &String| {
        columns.iter().any(|(shown, _)| shown == name)
            || condition.contains('*')
            || condition.contains(&name.to_lowercase().replace('"', "\"\""))
    };
    let mut own = made.reads.iter().filter(|(oid, _)| *oid == relation.oid);
    let has_its_source = match purpose {
        Use::View => is_filtered || made.reads.iter().all(|(oid, _)| accepted.contains(oid)),
        Use::Table if !own.all(|(_, read)| read.as_ref().is_none_or(is_expected)) => false,
        _ => columns.iter().all(|(name, _)| reads(name)),
    };
    let has_no_more = purpose == Use::Write
        || made.columns.iter().map(|one| &one.name).eq(columns.iter().map(|(name, _)| name));
    let fits =
        label.rows == rows && has_its_source && has_no_more && (made.is_barrier || !is_filtered);
    fits.then(|| View {
        source: relation.oid,
        name: qualified(&made.namespace, &made.name),
        columns,
        is_filtered,
        has_row_security: relation.has_row_security && !relation.exempt.contains(&made.owner),
        keys: table.references.iter().map(|link| link.columns.clone()).collect(),
        oid: made.oid,
        purpose,
    })
}
