//! The SQL that makes the views of one relation.

use blastradius_policy::{Mask, ResolvedTable, Visibility};
use blastradius_sql::{Dialect, literal, quote, trimmed};
use serde::{Deserialize, Serialize};

use super::conditions::Bound;
use super::naming::{
    self, CHANGED, IS_NEW, IS_PERMITTED, identifier, key_column, mask_column, qualified,
};
use super::offer::Offers;
use crate::schema::Relation;

/// The comment on a view, by which a server tells whether it fits the policy.
#[derive(Deserialize, Serialize)]
pub(super) struct Label {
    /// A digest of its conditions.
    pub(super) rows: String,
    /// Those that can be read, each with its mask.
    pub(super) columns: Vec<(String, Option<String>)>,
}

/// The columns that are not hidden.
pub(super) fn shown(table: &ResolvedTable) -> impl Iterator<Item = (&str, Option<Mask>)> {
    table.columns.iter().filter_map(|column| match column.visibility {
        Visibility::Shown => Some((column.name.as_str(), None)),
        Visibility::Masked(mask) => Some((column.name.as_str(), Some(mask))),
        Visibility::Hidden => None,
    })
}

pub(super) struct Writer<'a> {
    pub(super) offers: &'a Offers,
    pub(super) bound: &'a Bound,
    pub(super) role: &'a str,
    /// As the script writes it.
    pub(super) grantee: &'a str,
}

impl Writer<'_> {
    /// In SQL, the view of a relation, and its view for writes.
    pub(super) fn names(&self, place: usize) -> [String; 2] {
        let relation = &self.offers.relations[place];
        let schema = naming::schema(self.role, &relation.namespace);
        [&relation.name, &naming::write_view(&relation.name)].map(|name| qualified(&schema, name))
    }

    pub(super) fn read_view(&self, place: usize) -> String {
        let (relation, table) = self.offers.at(place);
        let [view, _] = self.names(place);
        let columns = shown(table).map(|(name, mask)| match (identifier(name), mask) {
            (name, Some(mask)) => format!("{} AS {name}", mask.sql(&name)),
            (name, None) => name,
        });
        let source = match &relation.definition {
            Some(query) => {
                let moved = naming::requalified(query, |namespace, table| {
                    let name =
                        blastradius_policy::schema::Name { namespace: Some(namespace), table };
                    self.offers.resolved.get(&name)?;
                    Some(naming::schema(self.role, &name.namespace?))
                });
                format!(
                    "({}) AS {}",
                    trimmed(Dialect::Postgres, &moved),
                    identifier(&relation.name)
                )
            }
            None => qualified(&relation.namespace, &relation.name),
        };
        // Without the barrier, an error in a client's condition could quote a forbidden row.
        let (options, filter) = match self.condition(table) {
            Some(condition) => {
                (" WITH (security_barrier = true)", format!("\n  WHERE {condition}"))
            }
            None => ("", String::new()),
        };
        let sql = format!(
            "CREATE VIEW {view}{options} AS\n  SELECT {}\n  FROM {source}{filter};\n{}\n\
             GRANT SELECT ON {view} TO {};",
            columns.collect::<Vec<_>>().join(", "),
            label(&view, table, self.offers.rows_digest(place)),
            self.grantee
        );
        if relation.definition.is_none() {
            return sql;
        }
        // It may add up a masked column, or group by a key, which a view does not have.
        let warning = literal(Dialect::Postgres, &format!("the view {} is left out", table.name));
        block(&format!(
            "BEGIN\n{sql}\nEXCEPTION WHEN syntax_error_or_access_rule_violation THEN\n  \
             RAISE WARNING '%: %', {warning}, SQLERRM;\nEND"
        ))
    }

    /// It has every column, so that a hidden one can be set, but only shown ones can be read.
    pub(super) fn write_view(&self, place: usize) -> String {
        let (relation, table) = self.offers.at(place);
        let [_, view] = self.names(place);
        let condition = self.condition(table).unwrap_or_else(|| "true".to_owned());
        // Each subtransaction has an id of its own, after the transaction's.
        let is_new = "pg_catalog.age(xmin) BETWEEN -1000000 AND 0".to_owned();
        let mut added = vec![
            (condition.clone(), IS_PERMITTED.to_owned()),
            (is_new, IS_NEW.to_owned()),
            (changed_columns(relation), CHANGED.to_owned()),
        ];
        for (index, link) in table.references.iter().enumerate() {
            added.push((
                self.bound.link(link).allows_sql(&quote(&relation.name)),
                key_column(index),
            ));
        }
        let mut readable = Vec::new();
        for (name, mask) in shown(table) {
            match mask {
                Some(mask) => added.push((mask.sql(&identifier(name)), mask_column(name))),
                None => readable.push(identifier(name)),
            }
        }
        readable.extend(added.iter().map(|(_, name)| name.clone()));
        let own = relation.columns.iter().map(|column| identifier(&column.name));
        let added = added.iter().map(|(value, name)| format!("\n    {value} AS {name}"));
        format!(
            "CREATE VIEW {view} WITH (security_barrier = true) AS\n  SELECT {}\n  FROM {}\n  \
             WHERE {condition} WITH CHECK OPTION;\n{}\n\
             GRANT SELECT ({}), INSERT, UPDATE, DELETE ON {view} TO {};",
            own.chain(added).collect::<Vec<_>>().join(", "),
            qualified(&relation.namespace, &relation.name),
            label(&view, table, self.offers.writes_digest(place)),
            readable.join(", "),
            self.grantee
        )
    }

    fn condition(&self, table: &ResolvedTable) -> Option<String> {
        let condition = self.bound.condition(&table.name, table.condition.as_ref()?);
        Some(condition.sql(&quote(&table.name.table)))
    }
}

/// In SQL, a JSON list of the columns in which a row differs from the stored row with its key, or
/// NULL if there is none. Whole rows are compared, so a column that is added later counts too.
fn changed_columns(relation: &Relation) -> String {
    let (row, stored) = (identifier(&relation.name), "\"blastradius stored\"");
    let key = relation.primary_key().iter().map(|column| identifier(column));
    let same_key: Vec<_> = key.map(|name| format!("{stored}.{name} = {row}.{name}")).collect();
    if same_key.is_empty() {
        return "NULL::pg_catalog.json".to_owned();
    }
    let fields =
        |row: &str| format!("SELECT * FROM pg_catalog.json_each_text(pg_catalog.to_json({row}.*))");
    format!(
        "(SELECT pg_catalog.to_json(ARRAY(SELECT key FROM ({} EXCEPT {}) AS fields ORDER BY 1)) \
         FROM {} AS {stored} WHERE {} LIMIT 1)",
        fields(&row),
        fields(stored),
        qualified(&relation.namespace, &relation.name),
        same_key.join(" AND ")
    )
}

fn label(view: &str, table: &ResolvedTable, rows: String) -> String {
    let columns = shown(table).map(|(name, mask)| (name.to_owned(), mask.map(|m| m.to_string())));
    let label = serde_json::json!(Label { rows, columns: columns.collect() }).to_string();
    format!("COMMENT ON VIEW {view} IS {};", literal(Dialect::Postgres, &label))
}

/// A `DO` statement, whose quotes nothing in `code` can close.
pub(super) fn block(code: &str) -> String {
    let mut tag = "$sql$".to_owned();
    while code.contains(&tag) {
        tag.insert(1, 'x');
    }
    format!("DO {tag} {code} {tag};")
}
