//! What a policy must know of a database. Each engine has its own reader of this.

use std::collections::HashMap;
use std::fmt;

use blastradius_sql::{Dialect, quote};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    pub dialect: Dialect,
    pub tables: Vec<Table>,
}

/// A table's name. It displays as a policy writes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name {
    /// What PostgreSQL calls its schema. `None` on SQLite.
    pub namespace: Option<String>,
    pub table: String,
}

/// A table or a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub name: Name,
    pub kind: Kind,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    pub foreign_keys: Vec<ForeignKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Table,
    View,
    /// It gets its data from elsewhere: a full-text or foreign table, or a materialized view.
    Virtual,
    /// The engine's own. It is never shown, and needs no review.
    Internal,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub declared_type: String,
    pub not_null: bool,
    /// The columns that a generated one may depend on.
    pub computed_from: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub parent: Name,
    /// Empty for the parent's primary key.
    pub parent_columns: Vec<String>,
}

impl Name {
    /// The name in SQL, qualified so that no temporary table can take its place.
    pub fn sql(&self) -> String {
        let namespace = self.namespace.as_deref().map_or("main".to_owned(), quote);
        format!("{namespace}.{}", quote(&self.table))
    }

    /// The names, in lower case, by which a policy restricts it. A bare name restricts that table in
    /// every namespace.
    pub(crate) fn spellings(&self) -> Vec<String> {
        let full = self.namespace.iter().map(|namespace| format!("{namespace}.{}", self.table));
        full.chain([self.table.clone()]).map(|name| name.to_ascii_lowercase()).collect()
    }

    /// Those by which a policy shows it. A bare name must not show a copy in another namespace.
    pub(crate) fn own_spellings(&self) -> Vec<String> {
        let mut spellings = self.spellings();
        if self.other_namespace().is_some() {
            spellings.pop();
        }
        spellings
    }

    fn other_namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|namespace| *namespace != "public")
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.other_namespace() {
            Some(namespace) => write!(out, "{namespace}.{}", self.table),
            None => out.write_str(&self.table),
        }
    }
}

impl Table {
    /// The column of just this name, or else one in another case.
    pub fn column(&self, name: &str) -> Option<&Column> {
        let exact = self.columns.iter().find(|column| column.name == name);
        exact.or_else(|| self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name)))
    }
}

impl Column {
    pub(crate) fn is_integer(&self) -> bool {
        const INTEGERS: [&str; 9] = [
            "int",
            "integer",
            "tinyint",
            "smallint",
            "mediumint",
            "bigint",
            "int2",
            "int4",
            "int8",
        ];
        let name = self.declared_type.split(['(', ' ']).next().unwrap_or_default();
        INTEGERS.iter().any(|integer| integer.eq_ignore_ascii_case(name))
    }
}

/// Finds a table's place in its schema, by any name that a policy may give it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Places {
    names: Vec<Name>,
    by_spelling: HashMap<String, Vec<usize>>,
}

impl Places {
    pub(crate) fn new(schema: &Schema) -> Self {
        let mut places = Self::default();
        for (place, table) in schema.tables.iter().enumerate() {
            places.names.push(table.name.clone());
            for spelling in table.name.spellings() {
                places.by_spelling.entry(spelling).or_default().push(place);
            }
        }
        places
    }

    pub(crate) fn all(&self, name: &str) -> &[usize] {
        self.by_spelling.get(&name.to_ascii_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// Of several, the one that displays as `name`.
    pub(crate) fn written(&self, name: &str) -> Option<usize> {
        self.all(name).iter().copied().min_by_key(|place| {
            let own = self.names[*place].to_string();
            (own != name, !own.eq_ignore_ascii_case(name))
        })
    }

    /// SQLite ignores case, and PostgreSQL does not.
    pub(crate) fn of(&self, name: &Name) -> Option<usize> {
        let is_it = |place: &usize| name.namespace.is_none() || self.names[*place] == *name;
        self.all(&name.spellings()[0]).iter().copied().find(is_it)
    }
}
