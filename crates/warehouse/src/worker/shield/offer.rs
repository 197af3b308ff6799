//! Holding the policy against the file's schema, to find what is offered.

use std::collections::{HashMap, HashSet};

use blastradius_policy::{Policy, Visibility};
use rusqlite::Connection;

use super::copies;
use super::derived::{self, Definition};
use super::filter::Filter;
use super::real::Real;
use super::table::Table;
use crate::worker::schema::{self, Kind, text};
use crate::worker::source::Unavailable;

pub(super) struct Offer {
    pub(super) tables: Vec<Table>,
    /// Those that the policy does not name. They may yet need something that it hides.
    pub(super) views: Vec<Definition>,
    /// The names of hidden and masked columns, in lower case.
    pub(super) secret_columns: HashSet<String>,
    pub(super) notes: Vec<String>,
}

pub(super) fn read(db: &mut Connection, policy: &Policy) -> Result<Offer, Unavailable> {
    // This comes first, because a query brings SQLite's copy of the schema up to date.
    let definitions = definitions(db)?;
    let names = schema::names(db)?;
    policy.check(&names)?;
    let views: Vec<_> = definitions.iter().filter(|d| d.kind == "view").cloned().collect();
    for view in names.iter().filter(|table| views.iter().any(|view| view.name == table.name)) {
        check_view(policy, view)?;
    }

    let mut notes = Vec::new();
    let mut tables = real_tables(db, policy, &definitions)?;
    for table in &mut tables {
        derived::hide_generated(table, &mut notes);
    }
    let secret_columns = derived::secret_columns(&tables);
    let left_out = derived::left_out(&tables, &definitions, policy, &mut notes);
    let is_offered = |real: &&Real| !left_out.contains(&real.table.name.to_ascii_lowercase());

    let mut offered = Vec::new();
    for real in tables.iter().filter(is_offered) {
        let rule = policy.row_filter(&real.table.name);
        let filter = rule.map(|rule| {
            Filter::check(db, real, &tables, rule).map_err(|reason| policy.error(rule.line, reason))
        });
        offered.push(real.offer(db, filter.transpose()?)?);
    }
    copies::note(&offered, &tables, &definitions, policy, &mut notes);
    let views = views.into_iter().filter(|view| !policy.hides_table(&view.name)).collect();
    Ok(Offer { tables: offered, views, secret_columns, notes })
}

fn definitions(db: &Connection) -> rusqlite::Result<Vec<Definition>> {
    let mut statement = db.prepare("SELECT type, name, tbl_name, sql FROM sqlite_schema")?;
    let rows = statement.query_map([], |row| {
        let field = |name| text(row, name).map(Option::unwrap_or_default);
        Ok(Definition {
            kind: field("type")?,
            name: field("name")?,
            table: field("tbl_name")?,
            sql: field("sql")?,
        })
    })?;
    rows.collect()
}

fn real_tables(
    db: &Connection,
    policy: &Policy,
    definitions: &[Definition],
) -> rusqlite::Result<Vec<Real>> {
    let of_tables = definitions.iter().filter(|definition| definition.kind == "table");
    let sql: HashMap<_, _> = of_tables.map(|d| (d.name.to_ascii_lowercase(), &d.sql)).collect();
    let mut tables = Vec::new();
    for table in schema::tables(db)?.into_iter().filter(|table| table.kind != Kind::View) {
        // A virtual table whose module is missing has no columns, and is left out for that.
        let columns = match schema::all_columns(db, &table.name) {
            Err(_) if table.kind == Kind::Virtual => Vec::new(),
            columns => columns?,
        };
        let with_visibility = |column: schema::Column| {
            let seen = policy.visibility(&table.name, &column.name);
            (column, seen)
        };
        tables.push(Real {
            sql: sql.get(&table.name.to_ascii_lowercase()).map_or("", |sql| sql).to_owned(),
            columns: columns.into_iter().map(with_visibility).collect(),
            indexes: match table.kind {
                Kind::Virtual => Vec::new(),
                _ => Real::indexes(db, &table.name)?,
            },
            table,
        });
    }
    Ok(tables)
}

/// Hiding part of a view would promise a secrecy that its tables do not keep.
fn check_view(
    policy: &Policy,
    view: &blastradius_policy::Table,
) -> Result<(), blastradius_policy::Error> {
    if policy.hides_table(&view.name) {
        return Ok(());
    }
    let restricted = |column: &&String| policy.visibility(&view.name, column) != Visibility::Shown;
    let line_of = |column: &String| {
        let hidden = policy.never_read.iter().map(|entry| (&entry.name, entry.line));
        let masked = policy.masks.iter().map(|entry| (&entry.name, entry.line));
        let wanted = format!("{}.{column}", view.name);
        hidden
            .chain(masked)
            .find(|(name, _)| name.eq_ignore_ascii_case(&wanted))
            .map(|entry| entry.1)
    };
    let filter = policy.row_filter(&view.name).map(|filter| filter.line);
    let Some(line) = view.columns.iter().find(restricted).and_then(line_of).or(filter) else {
        return Ok(());
    };
    let message = format!(
        "{} is a view, and its tables would still show the data. Restrict those, and the view \
         will follow",
        derived::shown(&view.name)
    );
    Err(policy.error(line, message))
}
