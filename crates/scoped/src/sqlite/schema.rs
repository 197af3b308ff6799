//! What planning a write must know of the database.

use blastradius_policy::{Policy, RowFilter, Visibility};
use rusqlite::Connection;

use super::Failure;
use crate::sql::{self, Token};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Table,
    View,
    Virtual,
    /// A table in which a virtual one keeps its data.
    Shadow,
    Trigger,
}

pub(super) struct Object {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) sql: String,
    has_rowid: bool,
}

pub(super) struct Schema(Vec<Object>);

impl Schema {
    pub(super) fn read(db: &Connection) -> rusqlite::Result<Self> {
        let mut statement = db.prepare(
            "SELECT s.name, coalesce(l.type, 'trigger'), s.sql, l.wr IS 0
             FROM main.sqlite_schema s
             LEFT JOIN (SELECT * FROM pragma_table_list WHERE schema = 'main' LIMIT -1 OFFSET 0) l
               ON l.name = s.name AND s.type <> 'trigger'
             WHERE s.type <> 'index'",
        )?;
        let objects = statement.query_map([], |row| {
            let kind = match row.get_ref(1)?.as_str()? {
                "table" => Kind::Table,
                "view" => Kind::View,
                "virtual" => Kind::Virtual,
                "shadow" => Kind::Shadow,
                _ => Kind::Trigger,
            };
            let sql = String::from_utf8_lossy(row.get_ref(2)?.as_bytes()?).into_owned();
            Ok(Object { name: row.get(0)?, kind, sql, has_rowid: row.get(3)? })
        })?;
        objects.collect::<Result<_, _>>().map(Self)
    }

    /// Fails if the policy names what is not there. A column renamed since the start would
    /// otherwise be shown.
    pub(super) fn check(&self, db: &Connection, policy: &Policy) -> Result<(), Failure> {
        let masked = policy.masks.iter().map(|entry| &entry.name);
        let names = policy.never_read.iter().map(|entry| &entry.name).chain(masked);
        let names: Vec<_> = names.map(|name| name.to_ascii_lowercase()).collect();
        let mut columns_of = db.prepare("SELECT name FROM pragma_table_xinfo(?, 'main')")?;
        let mut tables = Vec::new();
        for object in self.0.iter().filter(|object| object.kind != Kind::Trigger) {
            let prefix = format!("{}.", object.name.to_ascii_lowercase());
            let mut columns = Vec::<String>::new();
            if names.iter().any(|name| name.starts_with(&prefix)) {
                let found = columns_of.query_map([&object.name], |row| row.get(0))?;
                columns = found.collect::<Result<_, _>>()?;
            }
            tables.push(blastradius_policy::Table::new(&object.name, columns));
        }
        // Its advice would name columns that are hidden.
        let unfit = |_| "the policy no longer fits the database; restart the server to see why";
        Ok(policy.check(&tables).map_err(unfit).map_err(str::to_owned)?)
    }

    /// A table or a view.
    pub(super) fn relation(&self, name: &str) -> Option<&Object> {
        self.0.iter().find(|one| one.kind != Kind::Trigger && one.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn trigger(&self, name: &str) -> Option<&Object> {
        self.0.iter().find(|one| one.kind == Kind::Trigger && one.name.eq_ignore_ascii_case(name))
    }
}

/// An ordinary table, as the policy leaves it.
#[derive(Default)]
pub(super) struct Table {
    pub(super) name: String,
    sql: String,
    /// The quoted columns that tell its rows apart.
    pub(super) key: Vec<String>,
    pub(super) shown: Vec<String>,
    /// Hidden and masked columns, and generated ones beside them, which may be made of those.
    pub(super) concealed: Vec<String>,
    /// The condition on the rows that may be shown or changed.
    pub(super) filter: Option<String>,
}

impl Table {
    pub(super) fn read(db: &Connection, object: &Object, policy: &Policy) -> Result<Self, Failure> {
        struct Column {
            name: String,
            in_key: bool,
            generated: bool,
        }

        let name = &object.name;
        let mut statement =
            db.prepare("SELECT name, pk, hidden FROM pragma_table_xinfo(?, 'main')")?;
        let columns = statement.query_map([name], |row| {
            Ok(Column { name: row.get(0)?, in_key: row.get(1)?, generated: row.get(2)? })
        })?;
        let columns: Vec<_> = columns.collect::<Result<_, _>>()?;
        let key = if object.has_rowid {
            let is_free =
                |alias: &&str| columns.iter().all(|c| !c.name.eq_ignore_ascii_case(alias));
            let alias = ["rowid", "_rowid_", "oid"].into_iter().find(is_free);
            let hidden_rowid = || format!("the columns of `{name}` take every name of its rowid");
            vec![alias.ok_or_else(hidden_rowid)?.to_owned()]
        } else {
            columns.iter().filter(|column| column.in_key).map(|c| sql::quoted(&c.name)).collect()
        };
        let is_listed =
            |column: &Column| policy.visibility(name, &column.name) != Visibility::Shown;
        let any_listed = columns.iter().any(is_listed);
        let (concealed, shown): (Vec<_>, Vec<_>) =
            columns.iter().partition(|column| is_listed(column) || column.generated && any_listed);
        Ok(Self {
            name: name.clone(),
            sql: object.sql.clone(),
            key,
            shown: shown.iter().map(|column| column.name.clone()).collect(),
            concealed: concealed.iter().map(|column| column.name.clone()).collect(),
            filter: policy.row_filter(name).map(RowFilter::sql),
        })
    }

    /// A view or a virtual table, of which nothing is known to be free of hidden data.
    pub(super) fn opaque(object: &Object) -> Self {
        Self { name: object.name.clone(), ..Self::default() }
    }

    pub(super) fn conceals(&self, column: &str) -> bool {
        self.concealed.iter().any(|name| name.eq_ignore_ascii_case(column))
    }

    /// The columns on which the primary key and each index depend.
    pub(super) fn indexes(
        &self,
        db: &Connection,
        only_unique: bool,
    ) -> rusqlite::Result<Vec<Vec<String>>> {
        let mut statement = db.prepare(
            r#"SELECT coalesce(
                 (SELECT sql FROM main.sqlite_schema WHERE type = 'index' AND name = list.name),
                 (SELECT group_concat(format('"%w"', name)) FROM pragma_index_info(list.name, 'main')))
               FROM pragma_index_list(?1, 'main') list WHERE list."unique" OR NOT ?2
               UNION ALL
               SELECT coalesce(group_concat(format('"%w"', name)), '')
               FROM pragma_table_info(?1, 'main') WHERE pk"#,
        )?;
        let definitions =
            statement.query_map((&self.name, only_unique), |row| row.get::<_, String>(0))?;
        definitions.map(|sql| Ok(self.columns_among(&sql::tokens(&sql?)))).collect()
    }

    /// The columns on which each `CHECK` depends.
    pub(super) fn checks(&self) -> Vec<Vec<String>> {
        let tokens = sql::tokens(&self.sql);
        let starts = (0..tokens.len()).filter(|&at| tokens[at].is("CHECK"));
        let columns = |at: usize| {
            let inside = tokens.get(at + 2..).unwrap_or_default();
            let length = inside.iter().take_while(|token| token.depth > tokens[at].depth).count();
            self.columns_among(&inside[..length])
        };
        starts.map(columns).collect()
    }

    fn columns_among(&self, tokens: &[Token<'_>]) -> Vec<String> {
        let all = self.shown.iter().chain(&self.concealed);
        all.filter(|column| tokens.iter().any(|token| token.names(column))).cloned().collect()
    }

    /// Its name in SQL, which no temporary view can take over.
    pub(super) fn qualified(&self) -> String {
        format!("main.{}", sql::quoted(&self.name))
    }

    pub(super) fn shown_list(&self) -> String {
        self.shown.iter().map(|name| sql::quoted(name)).collect::<Vec<_>>().join(", ")
    }
}
