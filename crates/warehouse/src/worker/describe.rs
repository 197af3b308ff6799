//! Describing one table or view.

use blastradius_server_kit::sqlite::collations;
use blastradius_sql::quote;
use rusqlite::{Connection, OptionalExtension, Result};
use serde_json::{Value, json};

use super::call::Call;
use super::failure::{Failure, message};
use super::missing;
use super::schema::{self, Column, Kind, Link, Table, pragma, text};
use super::watchdog::Watchdog;
use crate::description::{Description, SAMPLE_BYTES};
use crate::page::{Shown, clip};
use crate::{Rows, wire};

const CATALOG: &str = "sqlite_schema or pragma_table_xinfo()";

pub(super) fn describe(call: &Call<'_>, name: &str, watchdog: &Watchdog) -> Result<Rows, Failure> {
    let shielded = call.shield.map(|shield| shield.catalogue_of(Some(name))).transpose()?;
    let catalogue = shielded.as_ref().unwrap_or(call.db);
    let max_chars = call.limits.max_chars;
    let wanted = if name.eq_ignore_ascii_case("sqlite_master") { "sqlite_schema" } else { name };
    let table = schema::tables(catalogue)?
        .into_iter()
        .filter(|table| call.shield.is_none() || table.kind != Kind::Internal)
        .find(|table| table.name.eq_ignore_ascii_case(wanted))
        .ok_or_else(|| Failure::NoSuchTable(name.to_owned()))?;
    // Under a policy, the catalogue's views are empty shells whose columns have no type.
    let typed = if table.kind == Kind::View { call.db } else { catalogue };
    // A view or a virtual table that cannot run has no columns, and its samples will say why.
    let columns = schema::columns(typed, &table.name).unwrap_or_default();
    let structure = structure(catalogue, &table, &columns)?;
    let mut described = Description { structure, samples: None };

    let mut bare = described.clone();
    bare.structure["note"] = "Sample rows took too long, and are left out.".into();
    watchdog.settle_for(move || bare.clone().reply(max_chars, CATALOG));
    match collations::exact(|| samples(call.db, &table.name)) {
        Ok(rows) => described.samples = Some(rows),
        Err(error) => {
            let advice = missing::advise(call, &error, &table.name).unwrap_or_default();
            let error = clip(&message(&error), 200);
            let note = format!("Sample rows could not be read: {error}. {advice}");
            described.structure["note"] = note.trim_end().into();
        }
    }
    Ok(described.reply(max_chars, CATALOG))
}

fn structure(db: &Connection, table: &Table, columns: &[Column]) -> Result<Value> {
    let mut key_is_indexed = false;
    let indexes = pragma(db, "index_list", &table.name, |row| {
        let name = text(row, "name")?.unwrap_or_default();
        key_is_indexed |= text(row, "origin")?.as_deref() == Some("pk");
        // An expression has no name, and shows as null.
        let columns = pragma(db, "index_info", &name, |row| text(row, "name"))?;
        let (unique, partial): (bool, bool) = (row.get("unique")?, row.get("partial")?);
        Ok(json!({ "name": name, "columns": columns, "unique": unique, "partial": partial }))
    })?;
    let described = columns.iter().map(|column| {
        // A key with no index of its own is the rowid, which is never NULL. Other keys can be.
        let is_rowid = column.key > 0 && !key_is_indexed && table.kind != Kind::Virtual;
        let mut described = json!({
            "name": column.name,
            "type": column.declared_type,
            "nullable": !column.not_null && !is_rowid,
        });
        if let Some(default) = &column.default {
            described["default"] = default.as_str().into();
        }
        if let Some(generated) = column.generated {
            described["generated"] = generated.into();
        }
        described
    });
    let sql = "SELECT sql FROM sqlite_schema WHERE name = ? AND type IN ('table', 'view')";
    let definition = db.query_row(sql, [&table.name], |row| text(row, "sql")).optional()?;
    Ok(json!({
        "table": table.name,
        "type": table.kind.name(),
        "columns": described.collect::<Vec<_>>(),
        "primary_key": primary_key(columns),
        "foreign_keys": foreign_keys(db, &table.name)?,
        "indexes": indexes,
        "definition": definition,
    }))
}

fn primary_key(columns: &[Column]) -> Vec<&str> {
    let mut key: Vec<_> = columns.iter().filter(|column| column.key > 0).collect();
    key.sort_by_key(|column| column.key);
    key.into_iter().map(|column| column.name.as_str()).collect()
}

fn foreign_keys(db: &Connection, table: &str) -> Result<Vec<Value>> {
    let keys = schema::foreign_keys(db, table)?.into_iter().map(|key| {
        let Link { parent, to, on_update, on_delete, .. } = &key[0];
        let references = match to {
            Some(_) => json!(key.iter().map(|link| &link.to).collect::<Vec<_>>()),
            None => json!(primary_key(&schema::columns(db, parent).unwrap_or_default())),
        };
        Ok(json!({
            "columns": key.iter().map(|link| &link.from).collect::<Vec<_>>(),
            "table": parent,
            "references": references,
            "on_update": on_update,
            "on_delete": on_delete,
        }))
    });
    keys.collect()
}

fn samples(db: &Connection, table: &str) -> Result<Vec<String>> {
    let mut statement = db.prepare(&format!("SELECT * FROM {} LIMIT 3", quote(table)))?;
    let rows = statement.query_map([], |row| {
        let value = |column| Ok(Shown::within(row.get_ref(column)?, SAMPLE_BYTES));
        let values: Result<Vec<_>> = (0..row.as_ref().column_count()).map(value).collect();
        Ok(wire::json(&values?))
    })?;
    rows.collect()
}
