//! The database's tables and views, as its catalog has them.

use blastradius_policy::schema::{Column, ForeignKey, Kind, Name, Schema, Table};
use blastradius_sql::Dialect;
use serde::Deserialize;

use crate::wire::{Connection, Error, from_json};

/// How the comment starts on each schema of views that `--print-role` made.
pub(crate) const MARK: &str = "blastradius views of the role ";

const SETTINGS_NOW: &str = "SELECT current_setting('search_path'), current_setting('jit')";
const SET: &str = "SELECT set_config('search_path', $1, true), set_config('jit', $2, true)";

/// A row of `schema.sql`.
#[derive(Deserialize)]
pub(crate) struct Relation {
    pub(crate) oid: u32,
    pub(crate) namespace: String,
    namespace_comment: Option<String>,
    pub(crate) name: String,
    /// As in `pg_class.relkind`.
    pub(crate) kind: char,
    pub(crate) is_partition: bool,
    /// Only for a view that `--print-role` made.
    pub(crate) comment: Option<String>,
    pub(crate) columns: Vec<Attribute>,
    keys: Vec<Key>,
    /// Those that it inherits from, or is a partition of.
    pub(crate) parents: Vec<u32>,
    /// A view's query, in which every name is qualified.
    pub(crate) definition: Option<String>,
    /// The relations, and their columns, that a view reads.
    pub(crate) reads: Vec<(u32, Option<String>)>,
    pub(crate) reads_whole_rows: bool,
    pub(crate) reads_the_catalog: bool,
    /// Whether a view calls a function that may read any table.
    pub(crate) calls_functions: bool,
    pub(crate) is_barrier: bool,
    pub(crate) owner: u32,
    pub(crate) has_row_security: bool,
    /// The roles that its row security does not hold.
    pub(crate) exempt: Vec<u32>,
    pub(crate) has_triggers: bool,
    /// In SQL, those that its defaults draw from.
    pub(crate) sequences: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct Attribute {
    pub(crate) name: String,
    declared_type: String,
    not_null: bool,
    pub(crate) computed_from: Vec<String>,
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
        let kept = connection.query(SETTINGS_NOW, &[])?.concat();
        // Compiling the query would take far longer than running it.
        connection.queue(SET, &["", "off"])?;
        connection.queue(include_str!("sql/schema.sql"), &[])?;
        connection.queue(SET, &kept.iter().flatten().map(String::as_str).collect::<Vec<_>>())?;
        connection.send()?;
        let rows = connection.rows()?;
        from_json(rows.get(1..rows.len().saturating_sub(1)).unwrap_or_default())
    }

    /// The role for which `--print-role` made this view, if it did.
    pub(crate) fn reader(&self) -> Option<&str> {
        self.namespace_comment.as_deref()?.strip_prefix(MARK)
    }

    pub(crate) fn is_table(&self) -> bool {
        matches!(self.kind, 'r' | 'p')
    }

    pub(crate) fn primary_key(&self) -> &[String] {
        self.keys.iter().find(|key| key.parent.is_none()).map_or(&[], |key| &key.columns)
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
            primary_key: self.primary_key().to_vec(),
            foreign_keys: foreign_keys.collect(),
        }
    }
}
