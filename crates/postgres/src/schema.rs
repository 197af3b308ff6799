//! The database's tables and views, as its catalog has them.

use blastradius_policy::schema::{Column, ForeignKey, Kind, Name, Schema, Table};
use blastradius_sql::Dialect;
use serde::Deserialize;

use crate::wire::{Connection, Error};

/// How the comment starts on each schema of views that `--print-role` made.
pub(crate) const MARK: &str = "blastradius views of the role ";

/// A row of `schema.sql`.
#[derive(Deserialize)]
pub(crate) struct Relation {
    pub(crate) namespace: String,
    namespace_comment: Option<String>,
    pub(crate) name: String,
    /// As in `pg_class.relkind`.
    pub(crate) kind: char,
    is_partition: bool,
    pub(crate) columns: Vec<Attribute>,
    keys: Vec<Key>,
}

#[derive(Deserialize)]
pub(crate) struct Attribute {
    pub(crate) name: String,
    declared_type: String,
    not_null: bool,
    computed_from: Vec<String>,
}

/// A foreign key, or with no parent the primary key.
#[derive(Deserialize)]
struct Key {
    columns: Vec<String>,
    parent: Option<(String, String)>,
    parent_columns: Vec<String>,
}

/// What a policy must know of the database. It reads no rows, and needs no privilege.
pub fn read_schema(connection: &mut Connection) -> Result<Schema, Error> {
    let mut relations = Relation::all(connection)?;
    relations.retain(|relation| relation.reader().is_none());
    Ok(schema_of(&relations))
}

pub(crate) fn schema_of(relations: &[Relation]) -> Schema {
    Schema { dialect: Dialect::Postgres, tables: relations.iter().map(Relation::table).collect() }
}

impl Relation {
    pub(crate) fn all(connection: &mut Connection) -> Result<Vec<Self>, Error> {
        // Compiling this query would take far longer than running it.
        connection.queue("SELECT pg_catalog.set_config('jit', 'off', true) = ''", &[])?;
        connection.queue(include_str!("sql/schema.sql"), &[])?;
        connection.send()?;
        crate::wire::from_json(&connection.rows()?[1..])
    }

    /// The role for which `--print-role` made this view, if it did.
    pub(crate) fn reader(&self) -> Option<&str> {
        self.namespace_comment.as_deref()?.strip_prefix(MARK)
    }

    fn table(&self) -> Table {
        let name = |namespace: &String, table: &String| Name {
            namespace: Some(namespace.clone()),
            table: table.clone(),
        };
        let columns = self.columns.iter().map(|column| Column {
            name: column.name.clone(),
            declared_type: column.declared_type.clone(),
            not_null: column.not_null,
            computed_from: column.computed_from.clone(),
        });
        let foreign_keys = self.keys.iter().filter_map(|key| {
            Some(ForeignKey {
                columns: key.columns.clone(),
                parent: key.parent.as_ref().map(|(namespace, table)| name(namespace, table))?,
                parent_columns: key.parent_columns.clone(),
            })
        });
        let primary_key = self.keys.iter().find(|key| key.parent.is_none());
        Table {
            name: name(&self.namespace, &self.name),
            kind: match self.kind {
                // Its rows are read through its root.
                _ if self.is_partition => Kind::Internal,
                'v' => Kind::View,
                'm' | 'f' => Kind::Virtual,
                _ => Kind::Table,
            },
            columns: columns.collect(),
            primary_key: primary_key.map(|key| key.columns.clone()).unwrap_or_default(),
            foreign_keys: foreign_keys.collect(),
        }
    }
}

/// Each table whose own condition the server refuses, with the reason. Nothing is run.
pub fn try_conditions(
    connection: &mut Connection,
    resolved: &blastradius_policy::Resolved,
) -> Result<Vec<(Name, String)>, Error> {
    let mut faults = Vec::new();
    for table in &resolved.tables {
        let Some(blastradius_policy::Condition::Own(rule)) = &table.condition else { continue };
        let mut count = 0;
        let condition =
            blastradius_sql::replace_parameters(Dialect::Postgres, &rule.sql(), |_, _| {
                count += 1;
                Some(format!("${count}"))
            });
        connection.queue_parse(
            "",
            &format!("SELECT FROM {} WHERE {condition}", table.name.sql()),
            &[],
        )?;
        connection.send()?;
        match connection.rows() {
            Err(Error::Server(error)) if !error.is_fatal => {
                faults.push((table.name.clone(), error.message));
            }
            other => drop(other?),
        }
    }
    Ok(faults)
}
