//! An ordinary table, as the policy leaves it.

use blastradius_policy::{Link, ResolvedTable, Visibility};
use blastradius_sql::{Token, quote};
use rusqlite::Connection;

use super::bind::with_caller;
use super::failure::Failure;
use super::schema::{Object, Schema};
use super::syntax::{names, tokens};

#[derive(Default)]
pub(super) struct Table {
    pub(super) name: String,
    sql: String,
    /// The quoted columns that tell its rows apart.
    pub(super) key: Vec<String>,
    pub(super) shown: Vec<String>,
    /// Hidden and masked columns.
    pub(super) concealed: Vec<String>,
    /// Each generated column, with the columns that it is made of.
    generated: Vec<(String, Vec<String>)>,
    /// The condition on the rows that may be shown or changed.
    pub(super) filter: Option<String>,
    /// Its foreign keys to tables that have a condition.
    pub(super) references: Vec<Link>,
}

pub(super) struct Index {
    pub(super) name: String,
    pub(super) is_unique: bool,
    /// Those on which it depends.
    pub(super) columns: Vec<String>,
}

impl Table {
    pub(super) fn read(db: &Connection, object: &Object, schema: &Schema) -> Result<Self, Failure> {
        let name = &object.name;
        let mut statement =
            db.prepare_cached("SELECT name, pk FROM pragma_table_xinfo(?, 'main')")?;
        let columns = statement.query_map([name], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let columns: Vec<(String, bool)> = columns.collect::<Result<_, _>>()?;
        let key = if object.has_rowid {
            let is_free =
                |alias: &&str| columns.iter().all(|(name, _)| !name.eq_ignore_ascii_case(alias));
            let alias = ["rowid", "_rowid_", "oid"].into_iter().find(is_free);
            vec![alias.ok_or_else(|| Failure::NoRowid(name.clone()))?.to_owned()]
        } else {
            columns.iter().filter(|(_, in_key)| *in_key).map(|(name, _)| quote(name)).collect()
        };
        let shown = columns.into_iter().map(|(name, _)| name).collect();
        let whole =
            Self { name: name.clone(), sql: object.sql.clone(), key, shown, ..Self::default() };
        let Some(resolved) = &schema.resolved else { return Ok(whole) };
        let place = resolved.tables.iter().position(|table| table.name.table == *name);
        let place = place.ok_or(Failure::Unfit)?;
        let columns = schema.described[place].columns.iter();
        let generated = columns.filter(|column| !column.computed_from.is_empty());
        let generated = generated.map(|c| (c.name.clone(), c.computed_from.clone())).collect();
        Ok(Self { generated, ..whole }.under(&resolved.tables[place]))
    }

    fn under(self, resolved: &ResolvedTable) -> Self {
        let is_shown = |column: &String| resolved.visibility(column) == Visibility::Shown;
        let (shown, concealed) = self.shown.into_iter().partition(is_shown);
        let filter = resolved.condition_sql().as_deref().map(with_caller);
        Self { shown, concealed, filter, references: resolved.references.clone(), ..self }
    }

    /// A view or a virtual table, of which nothing is known to be free of hidden data.
    pub(super) fn opaque(object: &Object) -> Self {
        Self { name: object.name.clone(), ..Self::default() }
    }

    pub(super) fn conceals(&self, column: &str) -> bool {
        self.concealed.iter().any(|name| name.eq_ignore_ascii_case(column))
    }

    /// Its indexes, and its primary key, which may be none.
    pub(super) fn indexes(&self, db: &Connection) -> rusqlite::Result<Vec<Index>> {
        let mut statement = db.prepare_cached(
            r#"SELECT list.name, list."unique", coalesce(
                 (SELECT sql FROM main.sqlite_schema WHERE type = 'index' AND name = list.name),
                 (SELECT group_concat(format('"%w"', name)) FROM pragma_index_info(list.name, 'main')))
               FROM pragma_index_list(?1, 'main') list
               UNION ALL
               SELECT 'PRIMARY KEY', 1, coalesce(group_concat(format('"%w"', name)), '')
               FROM pragma_table_info(?1, 'main') WHERE pk"#,
        )?;
        let indexes = statement.query_map([&self.name], |row| {
            let columns = self.columns_among(&tokens(row.get_ref(2)?.as_str()?));
            Ok(Index { name: row.get(0)?, is_unique: row.get(1)?, columns })
        })?;
        indexes.collect()
    }

    /// The columns on which each `CHECK` depends.
    pub(super) fn checks(&self) -> Vec<Vec<String>> {
        let tokens = tokens(&self.sql);
        let starts = (0..tokens.len()).filter(|&at| tokens[at].is("CHECK"));
        let columns = |at: usize| {
            let inside = tokens.get(at + 2..).unwrap_or_default();
            let length = inside.iter().take_while(|token| token.depth > tokens[at].depth).count();
            self.columns_among(&inside[..length])
        };
        starts.map(columns).collect()
    }

    /// The columns that the tokens name, and those that these are generated from.
    fn columns_among(&self, tokens: &[Token<'_>]) -> Vec<String> {
        let all = self.shown.iter().chain(&self.concealed);
        let mut found: Vec<_> =
            all.filter(|c| tokens.iter().any(|token| names(token, c))).collect();
        let mut next = 0;
        while let Some(&column) = found.get(next) {
            let sources = self.generated.iter().filter(|(name, _)| name == column);
            for source in sources.flat_map(|(_, sources)| sources) {
                if !found.contains(&source) {
                    found.push(source);
                }
            }
            next += 1;
        }
        found.into_iter().cloned().collect()
    }

    /// Its name in SQL, which no temporary view can take over.
    pub(super) fn qualified(&self) -> String {
        format!("main.{}", quote(&self.name))
    }

    pub(super) fn shown_list(&self) -> String {
        self.shown.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ")
    }
}
