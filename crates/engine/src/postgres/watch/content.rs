//! What only a transaction can change: rows, large objects and the catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use blastradius_postgres::{self as wire, Connection, quote};
use blastradius_record::{Diff, ObjectChange};

use super::catalogs::{self, Marks};
use super::objects::Objects;
use super::rows::{self, Rows};
use crate::postgres::dialect::{
    LARGE_OBJECTS, PostgresDialect, SEQUENCES, STATISTICS, plain_name, table_name,
};
use crate::seam::Dialect;

/// The stored columns of whatever holds rows. A partition's rows count as its root's.
const COLUMNS: &str = "
    SELECT nspname, relname, relkind, attname, array_position(conkey, attnum)
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace
    LEFT JOIN pg_attribute
        ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'
    LEFT JOIN pg_constraint ON conrelid = c.oid AND contype = 'p'
    WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'm') AND relpersistence <> 't'
      AND relispopulated AND NOT relispartition
    ORDER BY c.oid, attnum";

/// Each sequence, and the table that it counts for.
const COUNTERS: &str = "
    SELECT n.nspname, s.relname, tn.nspname, t.relname
    FROM pg_class s
    JOIN pg_namespace n ON n.oid = s.relnamespace
    LEFT JOIN LATERAL (
        SELECT refobjid FROM pg_depend
        WHERE (classid, objid, refclassid) = (s.tableoid, s.oid, s.tableoid)
        UNION ALL
        SELECT adrelid FROM pg_depend JOIN pg_attrdef d ON (classid, objid) = (d.tableoid, d.oid)
        WHERE refobjid = s.oid
        LIMIT 1
    ) d ON true
    LEFT JOIN pg_class t ON t.oid = d.refobjid
    LEFT JOIN pg_namespace tn ON tn.oid = t.relnamespace
    WHERE s.relkind = 'S' AND s.relpersistence <> 't'
    ORDER BY s.oid";

const LARGE_OBJECT_ROWS: &str = "
    SELECT m.oid, lomowner::regrole, lomacl, sum(length(data)), md5(string_agg(md5(data), '' ORDER BY pageno))
    FROM pg_largeobject_metadata m LEFT JOIN pg_largeobject ON loid = m.oid
    GROUP BY m.oid, lomowner, lomacl";

#[derive(Default)]
pub(crate) struct Content {
    objects: Objects,
    catalogs: Marks,
    /// Each with a text that stays the same until it is written.
    tables: BTreeMap<String, (String, Arc<Rows>)>,
    /// The queries that read the sequences.
    counters: String,
}

/// How to read one table.
struct Source {
    name: String,
    from: String,
    columns: Vec<String>,
    key: Vec<String>,
}

impl Content {
    /// A table that has not been written since `earlier` is not read again.
    pub(crate) fn read(db: &mut Connection, earlier: &Self) -> Result<Self, wire::Error> {
        let mut content = Self {
            objects: Objects::in_the_catalog(db)?,
            catalogs: catalogs::marks(db)?,
            tables: BTreeMap::new(),
            counters: db.script(COUNTERS)?.iter().map(|row| counter_query(row)).collect(),
        };
        let sources = sources(db)?;
        let marks = db.script(&sources.iter().map(Source::mark_query).collect::<String>())?;
        let mut wanted = Vec::new();
        for (source, mark) in sources.into_iter().zip(marks) {
            let list: Vec<String> =
                source.columns.iter().map(|c| PostgresDialect.quoted(c)).collect();
            let sql = format!("SELECT {} FROM {}", list.join(", "), source.from);
            wanted.push((format!("{mark:?} {:?} {sql}", source.key), sql, source));
        }
        let mark =
            [LARGE_OBJECTS, "pg_largeobject_metadata"].map(|name| content.catalogs.remove(name));
        let source = Source {
            name: LARGE_OBJECTS.to_owned(),
            from: String::new(),
            columns: ["oid", "owner", "grants", "bytes", "hash"].map(str::to_owned).into(),
            key: vec!["oid".to_owned()],
        };
        wanted.push((format!("{mark:?}"), LARGE_OBJECT_ROWS.to_owned(), source));
        for (mark, sql, Source { name, columns, key, .. }) in wanted {
            let rows = match earlier.tables.get(&name) {
                Some((same, rows)) if *same == mark => rows.clone(),
                _ => Arc::new(Rows::read(db, &sql, columns, key)?),
            };
            content.tables.insert(name, (mark, rows));
        }
        Ok(content)
    }

    /// A sequence moves outside any transaction.
    pub(super) fn read_counters(&self, db: &mut Connection) -> Result<Rows, wire::Error> {
        if self.counters.is_empty() {
            return Ok(Rows::default());
        }
        let columns = ["table", "sequence", "last_value", "is_called"].map(str::to_owned);
        Rows::read(db, &self.counters, columns.into(), vec!["sequence".to_owned()])
    }

    pub(super) fn changes_to(&self, later: &Self) -> Diff {
        let mut diff = Diff { schema: self.objects.changes_to(&later.objects), ..Diff::default() };
        let names: BTreeSet<&String> = self.tables.keys().chain(later.tables.keys()).collect();
        for name in names {
            let [old, new] = [self, later].map(|side| side.tables.get(name).map(|(_, rows)| rows));
            if !old.zip(new).is_some_and(|(old, new)| Arc::ptr_eq(old, new)) {
                diff.tables.extend(rows::compare(name, old.map(|r| &**r), new.map(|r| &**r)));
            }
        }
        if diff.schema.is_empty() {
            // TRUNCATE gives a table a new file, and the rows that went say so already.
            let emptied = diff.tables.iter().any(|table| table.removed > 0);
            let is_written = |(name, mark): &(&String, &String)| {
                self.catalogs.get(*name) != Some(mark) && !(emptied && *name == "pg_class")
            };
            diff.schema.extend(later.catalogs.iter().filter(is_written).map(|(n, _)| written(n)));
        }
        diff
    }
}

/// Sequences that came or went are among the objects.
pub(super) fn counter_changes(old: &Rows, new: &Rows) -> Option<blastradius_record::TableDiff> {
    if old.is_same_as(new) {
        return None;
    }
    rows::compare(SEQUENCES, Some(&old.shared_with(new)), Some(&new.shared_with(old)))
}

fn written(catalog: &str) -> ObjectChange {
    ObjectChange {
        kind: if catalog == STATISTICS { "statistics" } else { "catalog" }.to_owned(),
        name: catalog.to_owned(),
        before: Some("as it was".to_owned()),
        after: Some("written".to_owned()),
    }
}

impl Source {
    /// Any write gives a row a new place or a new transaction.
    fn mark_query(&self) -> String {
        let version = "concat(tableoid, ctid, xmin)";
        format!("SELECT count(*), sum(hashtextextended({version}, 0)) FROM {};", self.from)
    }
}

fn sources(db: &mut Connection) -> Result<Vec<Source>, wire::Error> {
    let source = |rows: &[Vec<Option<String>>]| {
        let [schema, table, kind] = [0, 1, 2].map(|at| rows[0][at].as_deref().unwrap_or_default());
        let named = || rows.iter().filter_map(|row| Some((plain_name(row[3].as_ref()?), &row[4])));
        let place = |(name, place): (String, &Option<String>)| {
            Some((place.as_ref()?.parse::<u16>().ok()?, name))
        };
        let key: BTreeMap<u16, String> = named().filter_map(place).collect();
        let only = if kind == "p" { "" } else { "ONLY" };
        Source {
            name: table_name(schema, table),
            from: format!("{only} {}.{}", quote(schema), quote(table)),
            columns: named().map(|(name, _)| name).collect(),
            key: key.into_values().collect(),
        }
    };
    Ok(db.script(COLUMNS)?.chunk_by(|a, b| a[..2] == b[..2]).map(source).collect())
}

fn counter_query(row: &[Option<String>]) -> String {
    let [schema, name, table_schema, table] = [0, 1, 2, 3].map(|place| row[place].as_deref());
    let (schema, name) = schema.zip(name).unwrap_or_default();
    let table = table_schema.zip(table).map(|(schema, table)| table_name(schema, table));
    format!(
        "SELECT {}, {}, last_value, is_called FROM {}.{};",
        table.map_or("NULL".to_owned(), |table| PostgresDialect.literal(&table)),
        PostgresDialect.literal(&table_name(schema, name)),
        quote(schema),
        quote(name)
    )
}
