//! One table as it is in the file, and how much of it is offered.

use blastradius_policy::{Condition, Visibility};
use blastradius_server_kit::sqlite::collations;
use blastradius_sql::quote;
use rusqlite::{Connection, Result};

use super::table::{Affinity, Column, Filter, Index, Origin, Role, Sort, Table};
use crate::worker::schema::{self, pragma, text};

pub(super) struct Real {
    pub(super) table: schema::Table,
    pub(super) sql: String,
    /// Each column, and how much of it may be seen.
    pub(super) columns: Vec<(schema::Column, Visibility)>,
    pub(super) indexes: Vec<RealIndex>,
    pub(super) condition: Option<Condition>,
}

pub(super) struct RealIndex {
    name: String,
    origin: Origin,
    unique: bool,
    partial: bool,
    parts: Vec<Part>,
}

struct Part {
    /// `None` for an expression.
    column: Option<String>,
    collation: String,
    descending: bool,
}

/// `tables` are in order of name, in lower case.
pub(super) fn find<'a>(tables: &'a [Real], name: &str) -> Option<&'a Real> {
    let key = |real: &Real| real.table.name.to_ascii_lowercase();
    tables.binary_search_by_key(&name.to_ascii_lowercase(), key).ok().map(|place| &tables[place])
}

pub(super) fn collation(db: &Connection, table: &str, column: &str) -> String {
    let name = db.column_metadata(Some("main"), table, column).ok().and_then(|details| details.1);
    name.map_or("BINARY".into(), |name| name.to_string_lossy().into_owned())
}

impl Real {
    pub(super) fn indexes(db: &Connection, table: &str) -> Result<Vec<RealIndex>> {
        let mut indexes = pragma(db, "index_list", table, |row| {
            let name = text(row, "name")?.unwrap_or_default();
            let parts = pragma(db, "index_xinfo", &name, |row| {
                let part = Part {
                    column: text(row, "name")?,
                    collation: text(row, "coll")?.unwrap_or_default(),
                    descending: row.get("desc")?,
                };
                Ok(row.get::<_, bool>("key")?.then_some(part))
            })?;
            let origin = match text(row, "origin")?.as_deref() {
                Some("pk") => Origin::PrimaryKey,
                Some("u") => Origin::Constraint,
                _ => Origin::Created,
            };
            let parts = parts.into_iter().flatten().collect();
            let (unique, partial) = (row.get("unique")?, row.get("partial")?);
            Ok(RealIndex { name, origin, unique, partial, parts })
        })?;
        // SQLite lists the newest first.
        indexes.reverse();
        Ok(indexes)
    }

    fn primary_index(&self) -> Option<&RealIndex> {
        self.indexes.iter().find(|index| index.origin == Origin::PrimaryKey)
    }

    /// The `INTEGER PRIMARY KEY`: a key with no index of its own.
    fn rowid_column(&self) -> Option<&schema::Column> {
        let mut columns = self.columns.iter().map(|(column, _)| column);
        columns.find(|column| column.key > 0).filter(|_| self.primary_index().is_none())
    }

    /// Whether the order in which the rows are stored comes from values that may not be seen.
    pub(super) fn has_secret_key(&self) -> bool {
        let stored_by_key = self.table.without_rowid || self.rowid_column().is_some();
        stored_by_key
            && self.columns.iter().any(|(c, seen)| c.key > 0 && *seen != Visibility::Shown)
    }

    fn has_secret_order(&self) -> bool {
        let is_shown = |part: &Part| {
            let mut shown = self.columns.iter().filter(|(_, seen)| *seen == Visibility::Shown);
            shown.any(|(column, _)| part.column.as_ref() == Some(&column.name))
        };
        self.has_secret_key() || !self.indexes.iter().flat_map(|index| &index.parts).all(is_shown)
    }

    /// What tells the rows apart, as SQL. Empty if columns have taken every name for the rowid.
    pub(super) fn key(&self) -> Vec<String> {
        if let Some(index) = self.primary_index().filter(|_| self.table.without_rowid) {
            return index.parts.iter().map(Part::sql).collect();
        }
        // A virtual table's key has no index that can be read.
        if self.table.without_rowid {
            let key = self.columns.iter().filter(|(column, _)| column.key > 0);
            return key.map(|(column, _)| quote(&column.name)).collect();
        }
        let is_free =
            |name: &&str| !self.columns.iter().any(|c| c.0.name.eq_ignore_ascii_case(name));
        match self.rowid_column() {
            Some(column) => vec![quote(&column.name)],
            None => ["_rowid_", "rowid", "oid"]
                .into_iter()
                .filter(is_free)
                .take(1)
                .map(Into::into)
                .collect(),
        }
    }

    pub(super) fn offer(&self, db: &Connection, filter: Option<Filter>) -> Result<Table> {
        let name = &self.table.name;
        let mut table = Table {
            name: name.clone(),
            from: format!("main.{}", quote(name)),
            columns: Vec::new(),
            rowid: None,
            key: self.key(),
            order: Vec::new(),
            in_rowid_order: false,
            has_secret_order: self.has_secret_order(),
            indexes: Vec::new(),
            filter,
            foreign_keys: schema::foreign_keys(db, name)?,
            module: (self.table.kind == schema::Kind::Virtual).then(|| self.sql.clone()),
        };
        for (column, seen) in self.columns.iter().filter(|(_, seen)| *seen != Visibility::Hidden) {
            table.columns.push(self.column(db, column, *seen, table.filter.is_some()));
        }
        self.choose_rowid(&mut table);
        table.indexes.extend(
            self.indexes.iter().filter_map(|index| index.offer(&table.columns)).collect::<Vec<_>>(),
        );
        self.choose_order(&mut table);

        // Going from another index to the row would compare keys, with a collation that is missing.
        if let Some(index) = self.primary_index().filter(|_| self.table.without_rowid)
            && index.parts.iter().any(|part| !collations::is_built_in(&part.collation))
        {
            table.from += &format!(" INDEXED BY {}", quote(&index.name));
            table.columns.iter_mut().for_each(|column| column.searchable = false);
        }
        Ok(table)
    }

    fn column(
        &self,
        db: &Connection,
        real: &schema::Column,
        seen: Visibility,
        filtered: bool,
    ) -> Column {
        if let Visibility::Masked(mask) = seen {
            let sql = mask.sql(&quote(&real.name));
            let masked = Column::bare(&real.name, sql, Role::Masked, Affinity::Text);
            return Column {
                searchable: false,
                declared_type: "TEXT".into(),
                not_null: real.not_null,
                ..masked
            };
        }
        let collation = collation(db, &self.table.name, &real.name);
        // Computing it for a forbidden row could raise an error, and so reveal that row.
        let may_fail = filtered && real.generated == Some("virtual");
        let role = match real.argument {
            true if real.name.eq_ignore_ascii_case(&self.table.name) => Role::Handle,
            true => Role::Argument,
            false => Role::Shown,
        };
        Column {
            name: real.name.clone(),
            sql: quote(&real.name),
            role,
            affinity: Affinity::of(&real.declared_type, self.table.strict),
            searchable: collations::is_built_in(&collation) && !may_fail,
            collation,
            declared_type: real.declared_type.clone(),
            not_null: real.not_null,
            default: real.default.clone(),
        }
    }

    fn choose_rowid(&self, table: &mut Table) {
        if self.table.without_rowid || self.has_secret_key() {
            return;
        }
        if let Some(key) = self.rowid_column() {
            table.rowid = table.columns.iter().position(|column| column.name == key.name);
        // The gaps in a filtered table's rowids would count its forbidden rows.
        } else if table.filter.is_none() {
            table.rowid = Some(table.columns.len());
            let sql = table.key[0].clone();
            table.columns.push(Column::bare("rowid", sql, Role::Rowid, Affinity::Integer));
        }
        table.indexes.extend(table.rowid.map(|column| Index {
            name: "rowid".to_owned(),
            origin: Origin::Rowid,
            columns: vec![(column, false)],
            whole: true,
            unique: true,
        }));
    }

    fn choose_order(&self, table: &mut Table) {
        let ascending = |sql| Sort { sql, descending: false };
        if table.module.is_some() {
            return;
        }
        if self.has_secret_key() {
            for Column { sql, .. } in &table.columns {
                table.order.push(ascending(format!("({sql}) COLLATE BINARY")));
                // 1 and 1.0 sort as equals, and so do 0.0 and -0.0, but they print differently.
                let sign = format!("CASE typeof({sql}) WHEN 'real' THEN atan2({sql}, -1) END");
                table.order.push(ascending(sign));
            }
            // What this still decides is the order of rows that look alike.
            table.order.extend(table.key.iter().cloned().map(ascending));
        } else if let Some(index) = self.primary_index().filter(|_| self.table.without_rowid) {
            let sort = |part: &Part| Sort { sql: part.sql(), descending: part.descending };
            table.order = index.parts.iter().map(sort).collect();
        } else {
            table.order.push(ascending(table.key[0].clone()));
            table.in_rowid_order = true;
        }
    }
}

impl Part {
    fn sql(&self) -> String {
        let known = collations::is_built_in(&self.collation);
        let collation = if known { &self.collation } else { "BINARY" };
        format!("{} COLLATE {collation}", quote(self.column.as_deref().unwrap_or_default()))
    }
}

impl RealIndex {
    fn offer(&self, offered: &[Column]) -> Option<Index> {
        let find = |part: &Part| {
            let matches = |column: &Column| {
                column.role == Role::Shown
                    && part.column.as_ref() == Some(&column.name)
                    && part.collation.eq_ignore_ascii_case(&column.collation)
            };
            Some((offered.iter().position(matches)?, part.descending))
        };
        let columns: Vec<_> = self.parts.iter().map_while(find).collect();
        let whole = columns.len() == self.parts.len();
        let Self { name, origin, unique, partial, .. } = self;
        // A partial index's condition may quote a secret.
        (!partial && !columns.is_empty()).then(|| Index {
            name: name.clone(),
            origin: *origin,
            columns,
            whole,
            unique: *unique && whole,
        })
    }
}
