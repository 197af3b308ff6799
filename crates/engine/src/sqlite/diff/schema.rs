//! A database's objects, lasting settings and table layouts.

use std::collections::{BTreeMap, BTreeSet};

use blastradius_record::ObjectChange;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result};

use crate::sqlite::dialect::quoted;

/// The settings that are stored in the file. `schema_version` is only a counter.
const LASTING: [&str; 6] =
    ["application_id", "auto_vacuum", "encoding", "journal_mode", "page_size", "user_version"];

pub(super) struct Schema {
    /// By kind and name: an object's SQL, or a pragma's value.
    objects: BTreeMap<(String, String), String>,
    /// The tables that hold rows of their own.
    pub(super) tables: BTreeMap<String, Table>,
}

pub(super) struct Table {
    /// The stored columns.
    pub(super) columns: Vec<String>,
    /// The primary key's columns.
    pub(super) key: Vec<String>,
    /// A name by which the rowid can be read, if there is one.
    pub(super) rowid: Option<&'static str>,
    /// The key is the rowid, so rows come in key order.
    pub(super) key_is_rowid: bool,
    pub(super) is_virtual: bool,
    pub(super) shadow_of: Option<String>,
}

impl Schema {
    pub(super) fn read(db: &Connection) -> Result<Self> {
        let mut objects = BTreeMap::new();
        let mut statement = db.prepare("SELECT type, name, sql FROM sqlite_schema")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            // An index with no SQL belongs to a constraint, which its table's SQL shows.
            if row.get_ref(2)? != ValueRef::Null {
                let [kind, name, sql] = [0, 1, 2].map(|column| text(row.get_ref_unwrap(column)));
                objects.insert((kind, name), sql);
            }
        }
        for name in LASTING {
            let value = db.pragma_query_value(None, name, |row| row.get_ref(0).map(text))?;
            objects.insert(("pragma".to_owned(), name.to_owned()), value);
        }
        // This one is deprecated, and a build of SQLite may lack it.
        let cache = db.pragma_query_value(None, "default_cache_size", |r| r.get_ref(0).map(text));
        objects.extend(cache.map(|size| (("pragma".into(), "default_cache_size".into()), size)));
        Ok(Self { objects, tables: tables(db)? })
    }

    pub(super) fn changes_to(&self, after: &Self) -> Vec<ObjectChange> {
        let keys: BTreeSet<_> = self.objects.keys().chain(after.objects.keys()).collect();
        let change = |key: &(String, String)| ObjectChange {
            kind: key.0.clone(),
            name: key.1.clone(),
            before: self.objects.get(key).cloned(),
            after: after.objects.get(key).cloned(),
        };
        keys.into_iter().map(change).filter(|change| change.before != change.after).collect()
    }
}

fn tables(db: &Connection) -> Result<BTreeMap<String, Table>> {
    let list: Vec<(String, String, bool)> = db
        .prepare(
            "SELECT name, type, wr FROM pragma_table_list
             WHERE schema = 'main' AND type <> 'view' AND name <> 'sqlite_schema'",
        )?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_>>()?;
    let owner = |name: &str, kind: &str| {
        name.rsplit_once('_').filter(|_| kind == "shadow").map(|(owner, _)| owner.to_owned())
    };
    let mut tables = BTreeMap::new();
    for (name, kind, without_rowid) in &list {
        let is_virtual = kind == "virtual";
        // Without shadow tables it stores nothing, or its module is unknown here and what it
        // stores is compared as ordinary tables. So is that of one which cannot be scanned.
        let stores =
            || list.iter().any(|(other, kind, _)| owner(other, kind).as_ref() == Some(name));
        let scans = || db.prepare(&format!("SELECT * FROM {}", quoted(name)))?.exists([]);
        if is_virtual && !(stores() && scans().is_ok()) {
            continue;
        }
        let layout = layout(db, name, *without_rowid)?;
        tables.insert(name.clone(), Table { is_virtual, shadow_of: owner(name, kind), ..layout });
    }
    Ok(tables)
}

fn layout(db: &Connection, table: &str, without_rowid: bool) -> Result<Table> {
    let all: Vec<(String, u32, u8)> = db
        .prepare_cached("SELECT name, pk, hidden FROM pragma_table_xinfo(?)")?
        .query_map([table], |row| row.try_into())?
        .collect::<Result<_>>()?;
    let mut key: Vec<_> = all.iter().filter(|(_, place, _)| *place > 0).collect();
    key.sort_by_key(|(_, place, _)| *place);
    let free = |alias: &&str| !all.iter().any(|(name, ..)| name.eq_ignore_ascii_case(alias));
    let rowid = ["rowid", "_rowid_", "oid"].into_iter().find(free).filter(|_| !without_rowid);
    let indexed_key = db
        .prepare_cached("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'")?
        .exists([table])?;
    // Hidden columns of virtual tables are 1, and generated columns that are not stored are 2.
    let stored = all.iter().filter(|(.., hidden)| matches!(hidden, 0 | 3));
    Ok(Table {
        columns: stored.map(|(name, ..)| name.clone()).collect(),
        key_is_rowid: rowid.is_some() && key.len() == 1 && !indexed_key,
        key: key.into_iter().map(|(name, ..)| name.clone()).collect(),
        rowid,
        is_virtual: false,
        shadow_of: None,
    })
}

fn text(value: ValueRef<'_>) -> String {
    match value {
        ValueRef::Null => String::new(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}
