//! Finding out what a write can touch, and whether the policy lets it run.

use blastradius_policy::MayWrite;
use blastradius_sql::{Dialect, Token, trimmed};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::confine::{Confined, confine};
use super::failure::Failure;
use super::schema::{Kind, Object, Schema};
use super::secrecy;
use super::syntax::{Target, has_replace, tokens};
use super::table::Table;
use super::touch::{Touch, Verb, observe, prepare};

/// A write that is fit to run on the connection that it was planned on.
pub(super) struct Plan {
    pub(super) sql: String,
    /// Every table that it can change, by itself, by a cascade or by a trigger.
    pub(super) tables: Vec<Table>,
    pub(super) only_adds: bool,
    /// The temporary views that stand in for tables.
    pub(super) covers: Vec<String>,
}

impl Plan {
    pub(super) fn new(
        db: &mut Connection,
        sql: &str,
        schema: &Schema,
        may_write: Option<&MayWrite>,
    ) -> Result<Self, Failure> {
        let sql = trimmed(Dialect::Sqlite, sql);
        let tokens = tokens(sql);
        if tokens.iter().any(|token| token.is(";")) || sql.contains('\0') {
            return Err(Failure::SeveralStatements);
        }
        // As written first, so that a plain mistake gets SQLite's own words.
        prepare(db, sql)?;
        let target = Target::find(&tokens).ok_or(Failure::OtherStatement)?;
        let confined = if schema.resolved.is_some() {
            confine(db, sql, &target, schema)?
        } else {
            Confined { as_written: sql.to_owned(), to_run: sql.to_owned(), covers: Vec::new() }
        };

        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, true)?;
        let mut touches = observe(db, &confined.as_written)?;
        let mut definitions = touches.iter().flat_map(|touch| {
            let table = schema.relation(&touch.table).filter(|_| touch.verb != Verb::Read);
            table.into_iter().chain(touch.through.as_ref().and_then(|name| schema.trigger(name)))
        });
        let replaces = has_replace(sql) || definitions.any(|object| has_replace(&object.sql));
        // Only then does REPLACE show which rows it deletes. It cannot be on for every write: the
        // usual trigger that updates its own table would never end.
        if replaces {
            db.pragma_update(None, "recursive_triggers", true)?;
            touches = observe(db, &confined.as_written)?;
        }

        let tables = changed_tables(db, &touches, &target, schema)?;
        if let Some(may_write) = may_write {
            check_columns(may_write, &tables, &touches, replaces)?;
        }
        if schema.resolved.is_some() {
            // Checking a foreign key reads too, and is none of the author's doing.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
            let own = observe(db, &confined.as_written)?;
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, true)?;
            let indirect = touches.iter().filter(|touch| touch.through.is_some());
            secrecy::check_reads(db, own.iter().chain(indirect), &confined.covers, schema)?;
            for table in &tables {
                secrecy::check_constraints(db, table, &touches, &target, &tokens)?;
            }
        }
        prepare(db, &confined.to_run)?;
        let alters = touches.iter().any(|touch| {
            matches!(touch.verb, Verb::Update | Verb::Delete)
                && tables.iter().any(|table| table.name == touch.table)
        });
        Ok(Self {
            sql: confined.to_run,
            tables,
            only_adds: !alters && !replaces,
            covers: confined.covers,
        })
    }
}

/// `columns` limits what a tool can update, whether or not a given call would change the value.
fn check_columns(
    may_write: &MayWrite,
    tables: &[Table],
    touches: &[Touch],
    replaces: bool,
) -> Result<(), Failure> {
    for Table { name, .. } in tables.iter().filter(|table| may_write.limits_columns(&table.name)) {
        for touch in touches.iter().filter(|touch| touch.table == *name) {
            if touch.verb == Verb::Update && !may_write.allows_update(name, &touch.column) {
                let (table, column) = (name.clone(), touch.column.clone());
                return Err(Failure::ColumnNotListed { table, column });
            }
            if replaces && matches!(touch.verb, Verb::Insert | Verb::Update) {
                return Err(Failure::ReplacesColumns(name.clone()));
            }
        }
    }
    Ok(())
}

fn changed_tables(
    db: &Connection,
    touches: &[Touch],
    target: &Target,
    schema: &Schema,
) -> Result<Vec<Table>, Failure> {
    let mut tables = Vec::<Table>::new();
    for touch in touches.iter().filter(|touch| touch.verb != Verb::Read) {
        let name = &touch.table;
        let is_target = name.eq_ignore_ascii_case(&target.name);
        match schema.relation(name) {
            _ if tables.iter().any(|table| table.name == *name) => {}
            Some(object) if object.kind == Kind::Table && !name.starts_with("sqlite_") => {
                tables.push(Table::read(db, object, schema)?);
            }
            // Its triggers do the writing, and are listed too.
            Some(object) if object.kind == Kind::View => {}
            Some(object) if !is_target && (object.kind == Kind::Shadow || is_index(object)) => {}
            _ => return Err(Failure::Uncountable(name.clone())),
        }
    }
    Ok(tables)
}

/// Whether it is a full-text table that holds no data of its own.
fn is_index(object: &Object) -> bool {
    let tokens = tokens(&object.sql);
    let has = |first, is_second: fn(&Token<'_>) -> bool| {
        tokens.windows(2).any(|pair| pair[0].is(first) && is_second(&pair[1]))
    };
    has("USING", |module| module.is_any(&["fts4", "fts5"])) && has("content", |sign| sign.is("="))
}
