//! Holding the policy against the file's schema, to find what is offered.

use std::collections::{HashMap, HashSet};

use blastradius_policy::schema::{Kind as PolicyKind, Schema};
use blastradius_policy::{Condition, Policy, Reason, Resolved, ResolvedTable, Visibility};
use blastradius_server_kit::sqlite::read_schema;
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::derived::{self, Definition};
use super::real::Real;
use super::table::Table;
use super::words::shown;
use super::{copies, filter};
use crate::worker::failure::Unavailable;
use crate::worker::schema::{self, Kind, text};

pub(super) struct Offer {
    pub(super) schema: Schema,
    pub(super) resolved: Resolved,
    pub(super) tables: Vec<Table>,
    /// Those that the policy shows. They may yet need something that it hides.
    pub(super) views: Vec<Definition>,
    /// The names of hidden and masked columns, in lower case.
    pub(super) secret_columns: HashSet<String>,
    pub(super) notes: Vec<String>,
}

pub(super) fn read(db: &mut Connection, policy: &Policy) -> Result<Offer, Unavailable> {
    // Older views write "text" in double quotes.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, true)?;
    let schema = read_schema(db)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    let resolved = policy.enforce(&schema)?;
    let mut notes = Vec::new();
    let mut hidden_views = HashSet::new();
    for table in &resolved.tables {
        if table.kind == PolicyKind::View {
            check_view(policy, table, &mut notes)?;
            hidden_views.extend((!table.is_shown()).then(|| table.name.table.to_ascii_lowercase()));
        }
        for column in table.columns.iter().filter(|column| column.reason == Reason::Computed) {
            let name = shown(&format!("{}.{}", table.name, column.name));
            notes.push(format!(
                "{name} is hidden too: it is computed from a hidden or masked column"
            ));
        }
    }

    let definitions = definitions(db)?;
    let tables = real_tables(db, &resolved, &definitions)?;
    // A parent's fault is reported on its own line, and a misspelt name in its condition must not
    // pass for a column of its child.
    let is_own = |real: &&Real| matches!(real.condition, Some(Condition::Own(_)));
    let others = tables.iter().filter(|real| !is_own(real));
    let left_out = derived::left_out(&tables, &definitions, &hidden_views, &mut notes);
    let is_offered = |real: &Real| !left_out.contains(&real.table.name.to_ascii_lowercase());
    let mut offered = Vec::new();
    for real in tables.iter().filter(is_own).chain(others.filter(|real| is_offered(real))) {
        let filter = filter::check(db, real, &tables, policy)?;
        if is_offered(real) {
            if real.condition == Some(Condition::TooFar) {
                let (name, advice) = (shown(&real.table.name), "Give it a condition of its own");
                notes.push(format!("{name} shows no row: its keys cannot be followed. {advice}"));
            }
            offered.push(real.offer(db, filter)?);
        }
    }
    offered.sort_by_cached_key(|table| table.name.to_ascii_lowercase());
    copies::note(&offered, &tables, &definitions, &mut notes);
    let is_shown_view = |view: &Definition| {
        view.kind == "view" && !hidden_views.contains(&view.name.to_ascii_lowercase())
    };
    let views = definitions.into_iter().filter(is_shown_view).collect();
    let secret_columns = derived::secret_columns(&tables);
    Ok(Offer { schema, resolved, tables: offered, views, secret_columns, notes })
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

/// In order of name, in lower case.
fn real_tables(
    db: &Connection,
    resolved: &Resolved,
    definitions: &[Definition],
) -> rusqlite::Result<Vec<Real>> {
    let of_tables = definitions.iter().filter(|definition| definition.kind == "table");
    let sql: HashMap<_, _> = of_tables.map(|d| (d.name.to_ascii_lowercase(), &d.sql)).collect();
    let mut tables = Vec::new();
    for table in schema::tables(db)?.into_iter().filter(|table| table.kind != Kind::View) {
        let rules = resolved.table(&table.name).ok_or(rusqlite::Error::InvalidQuery)?;
        // A virtual table whose module is missing has no columns, and is left out for that.
        let columns = match schema::all_columns(db, &table.name) {
            Err(_) if table.kind == Kind::Virtual => Vec::new(),
            columns => columns?,
        };
        // An internal table is never offered, and that alone makes no secret of what it holds.
        let is_unnamed = rules.columns.iter().all(|column| column.reason == Reason::Internal);
        let with_visibility = |column: schema::Column| {
            let is_open = column.argument || (table.kind == Kind::Internal && is_unnamed);
            let seen = if is_open { Visibility::Shown } else { rules.visibility(&column.name) };
            (column, seen)
        };
        tables.push(Real {
            sql: sql.get(&table.name.to_ascii_lowercase()).map_or("", |sql| sql).to_owned(),
            columns: columns.into_iter().map(with_visibility).collect(),
            indexes: match table.kind {
                Kind::Virtual => Vec::new(),
                _ => Real::indexes(db, &table.name)?,
            },
            condition: rules.condition.clone(),
            table,
        });
    }
    Ok(tables)
}

/// Restricting part of a view by its name would promise a secrecy that its tables do not keep.
fn check_view(
    policy: &Policy,
    view: &ResolvedTable,
    notes: &mut Vec<String>,
) -> Result<(), blastradius_policy::Error> {
    let name = shown(&view.name.table);
    if view.columns.is_empty() {
        notes.push(format!("the view {name} is left out: it cannot run on this database"));
    }
    if !view.is_shown() || !view.is_restricted() {
        return Ok(());
    }
    let names_column = |entry: &str| {
        let mut names = view.columns.iter().map(|column| format!("{}.{}", view.name, column.name));
        names.any(|name| name.eq_ignore_ascii_case(entry))
    };
    let hidden = policy.never_read.iter().filter(|e| names_column(&e.name)).map(|e| e.line);
    let masked = policy.masks.iter().filter(|e| names_column(&e.name)).map(|e| e.line);
    let filtered = view.condition.iter().flat_map(Condition::rules).map(|rule| rule.line);
    let Some(line) = hidden.chain(masked).chain(filtered).next() else { return Ok(()) };
    let advice = "Restrict those, and the view will follow";
    Err(policy.error(
        line,
        format!("{name} is a view, and its tables would still show the data. {advice}"),
    ))
}
