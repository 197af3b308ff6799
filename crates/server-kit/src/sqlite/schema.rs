//! Reading a database's schema, to resolve a policy against.
//!
//! It uses PRAGMA statements and not their table-valued forms, which a table can shadow.

use std::collections::HashMap;

use blastradius_policy::schema::{Column, ForeignKey, Kind, Name, Schema, Table};
use blastradius_sql::{Dialect, Token, quote};
use rusqlite::{Connection, Result, Row};

/// Every table and view of `main`, in order of name, with the columns that `SELECT *` gives. A view
/// or a virtual table that cannot run has none.
pub fn read_schema(db: &Connection) -> Result<Schema> {
    // This comes first, because a query brings SQLite's copy of the schema up to date.
    let sql = "SELECT name, sql FROM main.sqlite_schema WHERE type = 'table'";
    let definitions = rows(db, sql, |row| Ok((text(row, "name")?, text(row, "sql")?)))?;
    let definitions: HashMap<_, _> = definitions.into_iter().collect();
    let mut names = rows(db, "PRAGMA main.table_list", |row| {
        let name = text(row, "name")?;
        let kind = match text(row, "type")?.as_str() {
            _ if name.starts_with("sqlite_") => Kind::Internal,
            "shadow" => Kind::Internal,
            "view" => Kind::View,
            "virtual" => Kind::Virtual,
            _ => Kind::Table,
        };
        Ok((name, kind))
    })?;
    names.sort_by_cached_key(|(name, _)| name.to_ascii_lowercase());
    let tables = names.into_iter().map(|(name, kind)| {
        let definition = definitions.get(&name).map_or("", String::as_str);
        let (columns, primary_key) = match columns(db, &name, definition) {
            Err(_) if matches!(kind, Kind::View | Kind::Virtual) => Default::default(),
            found => found?,
        };
        let foreign_keys = foreign_keys(db, &name)?;
        let name = Name { namespace: None, table: name };
        Ok(Table { name, kind, columns, primary_key, foreign_keys })
    });
    Ok(Schema { dialect: Dialect::Sqlite, tables: tables.collect::<Result<_>>()? })
}

/// The columns, and those of the primary key.
fn columns(db: &Connection, table: &str, definition: &str) -> Result<(Vec<Column>, Vec<String>)> {
    const ARGUMENT: u8 = 1;
    let (mut columns, mut key, mut generated) = (Vec::new(), Vec::new(), Vec::new());
    rows(db, &format!("PRAGMA main.table_xinfo({})", quote(table)), |row| {
        let name = text(row, "name")?;
        match row.get("hidden")? {
            0 => {}
            ARGUMENT => return Ok(()),
            _ => generated.push(columns.len()),
        }
        let place: u32 = row.get("pk")?;
        if place > 0 {
            key.push((place, name.clone()));
        }
        // SQLite lets some keys be NULL. A policy must follow the same keys as on PostgreSQL.
        let not_null = place > 0 || row.get("notnull")?;
        let declared_type = text(row, "type")?;
        columns.push(Column { name, declared_type, not_null, computed_from: Vec::new() });
        Ok(())
    })?;
    for place in generated {
        columns[place].computed_from = sources(definition, &columns, place);
    }
    key.sort();
    Ok((columns, key.into_iter().map(|(_, name)| name).collect()))
}

/// SQLite does not say what a generated column depends on. Any token that spells a column's name is
/// taken for it, strings included, so a mistake hides too much and never too little.
fn sources(definition: &str, columns: &[Column], place: usize) -> Vec<String> {
    let spells = |token: &Token<'_>, column: &Column| {
        let name = token.name().or_else(|| token.string());
        name.is_some_and(|name| name.eq_ignore_ascii_case(&column.name))
    };
    let inside: Vec<_> = Dialect::Sqlite.tokens(definition).filter(|t| t.depth > 0).collect();
    let own = inside.split(|token| token.depth == 1 && token.is(",")).nth(place);
    let own = own.filter(|own| own.first().is_some_and(|first| spells(first, &columns[place])));
    let is_source = |column: &&Column| {
        let mut expression = own.into_iter().flatten().skip(1).skip_while(|token| !token.is("AS"));
        own.is_none() || expression.any(|token| spells(token, column))
    };
    columns.iter().filter(is_source).map(|column| column.name.clone()).collect()
}

/// In the order of the table's definition.
fn foreign_keys(db: &Connection, table: &str) -> Result<Vec<ForeignKey>> {
    let mut keys: Vec<ForeignKey> = Vec::new();
    rows(db, &format!("PRAGMA main.foreign_key_list({})", quote(table)), |row| {
        if row.get::<_, u32>("seq")? == 0 {
            let parent = Name { namespace: None, table: text(row, "table")? };
            keys.push(ForeignKey { columns: Vec::new(), parent, parent_columns: Vec::new() });
        }
        if let Some(key) = keys.last_mut() {
            key.columns.push(text(row, "from")?);
            key.parent_columns.extend(Some(text(row, "to")?).filter(|name| !name.is_empty()));
        }
        Ok(())
    })?;
    keys.reverse();
    Ok(keys)
}

fn rows<T>(db: &Connection, sql: &str, read: impl FnMut(&Row<'_>) -> Result<T>) -> Result<Vec<T>> {
    db.prepare(sql)?.query_map([], read)?.collect()
}

/// Empty for NULL.
fn text(row: &Row<'_>, column: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(row.get_ref(column)?.as_bytes().unwrap_or_default()).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_generated_columns_are_read_however_they_are_written() {
        let db = Connection::open_in_memory().unwrap();
        let script = "CREATE TABLE p(a, b, PRIMARY KEY (b, a));
            CREATE TABLE \"c(\"(\"x,\"\"Y\" INT(1, 2) DEFAULT ')', -- z, w
              z NOT NULL REFERENCES q(id), [g g] AS (abs(`x,\"y`) /* , z */),
              FOREIGN KEY (z, \"x,\"\"Y\") REFERENCES P);
            CREATE VIEW broken AS SELECT * FROM gone;";
        db.execute_batch(script).unwrap();
        let tables = read_schema(&db).unwrap().tables;
        let [broken, child, parent, _] = &tables[..] else { panic!("{tables:?}") };
        assert_eq!((broken.kind, broken.columns.len()), (Kind::View, 0));
        assert_eq!(parent.primary_key, ["b", "a"]);
        assert_eq!(child.columns[2].computed_from, ["x,\"Y"]);
        assert_eq!(child.foreign_keys[0].parent_columns, ["id"]);
        assert_eq!(child.foreign_keys[1].columns, ["z", "x,\"Y"]);
        assert!(child.foreign_keys[1].parent_columns.is_empty());
    }
}
