//! The schema that a client sees.
//!
//! It is written afresh from what is offered, because comments, checks, triggers, partial indexes
//! and views' definitions can all quote hidden values.

use blastradius_server_kit::sqlite::collations;
use blastradius_sql::quote;
use rusqlite::{Connection, Result};

use super::table::{Column, Index, Origin, Role, Table, find};
use super::views::View;
use super::words::words;
use crate::worker::schema::Link;

/// With `only`, it has just that table or view, and the tables that it refers to. SQLite reads the
/// whole schema again for each table that is added.
pub(super) fn build(tables: &[Table], views: &[View], only: Option<&str>) -> Result<Connection> {
    let keys = only.and_then(|name| find(tables, name)).into_iter().flat_map(|t| &t.foreign_keys);
    let names: Vec<_> = keys.flatten().map(|link| link.parent.as_str()).chain(only).collect();
    let is_wanted =
        |name: &str| only.is_none() || names.iter().any(|n| n.eq_ignore_ascii_case(name));
    let db = Connection::open_in_memory()?;
    collations::stand_in(&db)?;
    db.execute_batch("BEGIN")?;
    for table in tables.iter().filter(|table| is_wanted(&table.name)) {
        let full = table.module.clone().unwrap_or_else(|| definition(table, tables));
        // An odd type or a missing tokenizer need not cost the table its columns.
        if db.execute(&full, []).is_err() {
            let names = list(table.starred().map(|column| &column.name));
            db.execute(&format!("CREATE TABLE {} ({names})", quote(&table.name)), [])?;
        }
        for index in table.indexes.iter().filter(|i| i.whole && i.origin == Origin::Created) {
            let unique = if index.unique { "UNIQUE " } else { "" };
            let (name, on) = (quote(&index.name), quote(&table.name));
            db.execute(
                &format!("CREATE {unique}INDEX {name} ON {on} ({})", parts(table, index)),
                [],
            )?;
        }
    }
    for View { name, columns, .. } in views.iter().filter(|view| is_wanted(&view.name)) {
        let nulls = vec!["NULL"; columns.len()].join(", ");
        let (name, columns) = (quote(name), list(columns));
        let withheld = "/* the policy withholds the definition */";
        db.execute(&format!("CREATE VIEW {name} ({columns}) AS {withheld} SELECT {nulls}"), [])?;
    }
    db.execute_batch("COMMIT")?;
    Ok(db)
}

fn definition(table: &Table, tables: &[Table]) -> String {
    let mut lines: Vec<_> = table.declared().map(column).collect();
    for index in table.indexes.iter().filter(|index| index.whole) {
        let constraint = match index.origin {
            Origin::Rowid if table.columns[index.columns[0].0].role == Role::Rowid => continue,
            Origin::Rowid | Origin::PrimaryKey => "PRIMARY KEY",
            Origin::Constraint => "UNIQUE",
            Origin::Created => continue,
        };
        lines.push(format!("{constraint} ({})", parts(table, index)));
    }
    lines.extend(table.foreign_keys.iter().filter_map(|key| foreign_key(key, table, tables)));
    format!("CREATE TABLE {} ({})", quote(&table.name), lines.join(", "))
}

fn column(column: &Column) -> String {
    let mut parts = vec![quote(&column.name)];
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " _(),".contains(c);
    match column.declared_type.as_str() {
        "" => {}
        name if name.chars().all(is_plain) => parts.push(name.to_owned()),
        name => parts.push(quote(name)),
    }
    if column.not_null {
        parts.push("NOT NULL".to_owned());
    }
    // A lone name is taken for text, but only outside brackets.
    parts.extend(column.default.as_ref().map(|value| match words(value).len() {
        1 if !value.ends_with(')') => format!("DEFAULT {value}"),
        _ => format!("DEFAULT ({value})"),
    }));
    if !column.collation.eq_ignore_ascii_case("BINARY") {
        parts.push(format!("COLLATE {}", quote(&column.collation)));
    }
    parts.join(" ")
}

fn parts(table: &Table, index: &Index) -> String {
    let part = |(column, descending): &(usize, bool)| {
        quote(&table.columns[*column].name) + if *descending { " DESC" } else { "" }
    };
    index.columns.iter().map(part).collect::<Vec<_>>().join(", ")
}

/// `None` unless both ends are shown.
fn foreign_key(key: &[Link], table: &Table, tables: &[Table]) -> Option<String> {
    let Link { parent, on_update, on_delete, .. } = key.first()?;
    let parent = find(tables, parent)?;
    let shows = |table: &Table, name: &String| {
        table.columns.iter().any(|c| c.role == Role::Shown && c.name.eq_ignore_ascii_case(name))
    };
    let to: Vec<_> = key.iter().filter_map(|link| link.to.as_ref()).collect();
    if !key.iter().all(|link| shows(table, &link.from)) || !to.iter().all(|to| shows(parent, to)) {
        return None;
    }
    let from = list(key.iter().map(|link| &link.from));
    let mut sql = format!("FOREIGN KEY ({from}) REFERENCES {}", quote(&parent.name));
    if !to.is_empty() {
        sql += &format!(" ({})", list(to));
    }
    for (event, action) in [("UPDATE", on_update), ("DELETE", on_delete)] {
        if action != "NO ACTION" {
            sql += &format!(" ON {event} {action}");
        }
    }
    Some(sql)
}

fn list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ")
}
