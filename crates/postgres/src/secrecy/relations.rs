//! Where the data that a policy hides can be found.

use std::collections::{BTreeMap, BTreeSet};

use blastradius_policy::{Policy, RowFilter, Table, Visibility};
use serde::Deserialize;

use crate::guard::lexer::{self, Kind};
use crate::quote;

/// A row of `relations.sql`.
#[derive(Deserialize)]
pub(super) struct Relation {
    oid: u32,
    pub(super) schema: String,
    pub(super) name: String,
    pub(super) is_table: bool,
    pub(super) columns: Vec<Column>,
    parents: Vec<u32>,
    /// The relations, and their columns, that a view reads.
    reads: Vec<(u32, Option<String>)>,
    reads_whole_rows: bool,
    /// Whether it is a materialized view of a function, which may have read anything.
    stores_a_function: bool,
    /// Whether it is a `security_invoker` view, through which the reader's privileges hold.
    pub(super) runs_as_reader: bool,
    pub(super) has_row_security: bool,
    pub(super) obeys_row_security: bool,
    /// What the role may do, in the letters of `pg_policy.polcmd`.
    pub(super) commands: String,
    /// Those that apply to the role.
    pub(super) policies: Vec<RowPolicy>,
    pub(super) sequences: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) is_readable: bool,
    pub(super) is_public: bool,
    computed_from: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct RowPolicy {
    pub(super) command: char,
    pub(super) is_permissive: bool,
    pub(super) conditions: Vec<String>,
}

/// What must be kept back of one relation.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Secret<'a> {
    pub(super) columns: BTreeSet<&'a str>,
    pub(super) filter: Option<&'a RowFilter>,
}

impl Relation {
    /// A name without a schema stands for that table in every schema.
    pub(super) fn names(&self) -> [String; 2] {
        [format!("{}.{}", self.schema, self.name), self.name.clone()]
    }

    pub(super) fn as_tables(&self) -> [Table; 2] {
        self.names().map(|name| Table::new(name, self.column_names()))
    }

    /// The filter in brackets. It may be a parent's, whose name must then give way to this one's.
    pub(super) fn condition(&self, filter: &RowFilter) -> String {
        let mut sql = filter.condition.clone();
        let table = filter.table.rsplit('.').next().unwrap_or_default();
        for pair in lexer::tokens(&filter.condition).windows(2).rev() {
            if let Kind::Word(name) | Kind::Quoted(name) = &pair[0].kind
                && name.eq_ignore_ascii_case(table)
                && pair[1].is(b'.')
            {
                sql.replace_range(pair[0].span.clone(), &quote(&self.name));
            }
        }
        if sql.contains("--") { format!("({sql}\n)") } else { format!("({sql})") }
    }

    fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// No privilege shows part of a value, so a masked column is hidden whole.
    pub(super) fn is_named_column(&self, policy: &Policy, column: &str) -> bool {
        self.names().iter().any(|table| policy.visibility(table, column) != Visibility::Shown)
    }

    fn named_by<'a>(&'a self, policy: &'a Policy) -> Secret<'a> {
        Secret {
            columns: self.column_names().filter(|c| self.is_named_column(policy, c)).collect(),
            filter: self.names().iter().find_map(|table| policy.row_filter(table)),
        }
    }
}

/// The secret of each relation: what the policy names, and whatever holds the same data.
pub(super) fn secrets<'a>(relations: &'a [Relation], policy: &'a Policy) -> Vec<Secret<'a>> {
    let index: BTreeMap<_, _> = relations.iter().enumerate().map(|(i, r)| (r.oid, i)).collect();
    let mut secrets: Vec<_> = relations.iter().map(|relation| relation.named_by(policy)).collect();
    let parents = |relation: &'a Relation| relation.parents.iter().filter_map(|oid| index.get(oid));

    // A partition or a child holds some of its parent's rows.
    settle(&mut secrets, |secrets| {
        for (own, relation) in relations.iter().enumerate() {
            for &parent in parents(relation) {
                let Secret { columns, filter } = secrets[parent].clone();
                secrets[own].columns.extend(columns);
                secrets[own].filter = secrets[own].filter.or(filter);
            }
        }
    });
    settle(&mut secrets, |secrets| {
        for (own, relation) in relations.iter().enumerate() {
            let Secret { columns, filter } = secrets[own].clone();
            // A parent shows its children's rows, under its own privileges and policies alone.
            for &parent in parents(relation) {
                let is_unfiltered = filter.is_some() && filter != secrets[parent].filter;
                let shown = relations[parent].column_names();
                secrets[parent]
                    .columns
                    .extend(shown.filter(|c| is_unfiltered || columns.contains(c)));
            }
            let shows_secret = |(oid, column): &(u32, Option<String>)| {
                index.get(oid).is_some_and(|&source| {
                    let Secret { columns, filter } = &secrets[source];
                    filter.is_some()
                        || relation.reads_whole_rows && !columns.is_empty()
                        || column.as_deref().is_some_and(|column| columns.contains(column))
                        || columns.len() == relations[source].columns.len()
                })
            };
            let is_derived = relation.stores_a_function || relation.reads.iter().any(shows_secret);
            let derived = relation.columns.iter().filter(|column| {
                is_derived
                    || column.computed_from.iter().any(|from| columns.contains(from.as_str()))
            });
            secrets[own].columns.extend(derived.map(|column| column.name.as_str()));
        }
    });
    secrets
}

/// Repeats `spread` until it changes nothing.
fn settle<'a>(secrets: &mut Vec<Secret<'a>>, spread: impl Fn(&mut Vec<Secret<'a>>)) {
    loop {
        let before = secrets.clone();
        spread(secrets);
        if *secrets == before {
            return;
        }
    }
}
