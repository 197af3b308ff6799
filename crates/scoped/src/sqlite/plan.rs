//! Finding out what a write can touch, from SQLite's own compiler.

use std::sync::mpsc;

use blastradius_policy::Policy;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, Statement};

use super::confine::{Confined, Target, confine};
use super::schema::{Kind, Object, Schema, Table};
use super::{Failure, secrecy};
use crate::sql;

/// A write that is fit to run on the connection that it was planned on.
pub(super) struct Plan {
    pub(super) sql: String,
    /// Every table that it can change, by itself, by a cascade or by a trigger.
    pub(super) tables: Vec<Table>,
    pub(super) only_adds: bool,
    /// The temporary views that stand in for tables.
    pub(super) covers: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Read,
    Insert,
    Update,
    Delete,
}

/// One thing that the authorizer was asked about.
pub(super) struct Touch {
    pub(super) verb: Verb,
    pub(super) table: String,
    pub(super) column: String,
    /// The trigger or view that does it.
    pub(super) through: Option<String>,
}

impl Plan {
    pub(super) fn new(
        db: &mut Connection,
        sql: &str,
        policy: Option<&Policy>,
    ) -> Result<Self, Failure> {
        let sql = sql::trimmed(sql);
        let tokens = sql::tokens(sql);
        if tokens.iter().any(|token| token.is(";")) || sql.contains('\0') {
            return Err("a tool is one statement: put any other in a tool of its own"
                .to_owned()
                .into());
        }
        // As written first, so that a plain mistake gets SQLite's own words.
        prepare(db, sql)?;
        let target = Target::find(&tokens).ok_or("it names no table to change".to_owned())?;
        let schema = Schema::read(db)?;
        let no_policy = Policy::default();
        let policy = policy.unwrap_or(&no_policy);
        let confined = if policy.restricts_reads() {
            schema.check(db, policy)?;
            confine(db, sql, &target, &schema, policy)?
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

        let tables = changed_tables(db, &touches, &target, &schema, policy)?;
        if policy.restricts_reads() {
            // Checking a foreign key reads too, and is none of the author's doing.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
            let own = observe(db, &confined.as_written)?;
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, true)?;
            let indirect = touches.iter().filter(|touch| touch.through.is_some());
            secrecy::check_reads(
                db,
                own.iter().chain(indirect),
                &confined.covers,
                &schema,
                policy,
            )?;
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

/// A misspelt "column" is an error and not a text, unless it is an old trigger that has the text.
pub(super) fn prepare<'a>(db: &'a Connection, sql: &str) -> rusqlite::Result<Statement<'a>> {
    // Backticks never make a text, so this fails unless the statement's own quotes are all names.
    let tokens = sql::tokens(sql);
    if tokens.iter().any(|token| token.text.starts_with('"')) {
        let mut strict = sql.to_owned();
        for token in tokens.iter().rev().filter(|token| token.text.starts_with('"')) {
            let name = token.name().replace('`', "``");
            strict.replace_range(token.span.clone(), &format!("`{name}`"));
        }
        return db.prepare(&strict);
    }
    db.prepare(sql)
}

fn observe(db: &mut Connection, sql: &str) -> rusqlite::Result<Vec<Touch>> {
    let (sender, touches) = mpsc::channel();
    db.authorizer(Some(move |context: AuthContext<'_>| {
        let (verb, table, column) = match context.action {
            AuthAction::Read { table_name, column_name } => (Verb::Read, table_name, column_name),
            AuthAction::Update { table_name, column_name } => {
                (Verb::Update, table_name, column_name)
            }
            AuthAction::Insert { table_name } => (Verb::Insert, table_name, ""),
            AuthAction::Delete { table_name } => (Verb::Delete, table_name, ""),
            AuthAction::Function { function_name: "load_extension" | "fts3_tokenizer" } => {
                return Authorization::Deny;
            }
            _ => return Authorization::Allow,
        };
        let through = context.accessor.map(str::to_owned);
        match sender.send(Touch { verb, table: table.into(), column: column.into(), through }) {
            Ok(()) => Authorization::Allow,
            Err(_) => Authorization::Deny,
        }
    }))?;
    let prepared = prepare(db, sql).map(drop);
    db.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
    prepared.map(|()| touches.try_iter().collect())
}

/// The keyword, not the function.
fn has_replace(sql: &str) -> bool {
    sql::tokens(sql).windows(2).any(|pair| pair[0].is("REPLACE") && !pair[1].is("("))
}

fn changed_tables(
    db: &Connection,
    touches: &[Touch],
    target: &Target,
    schema: &Schema,
    policy: &Policy,
) -> Result<Vec<Table>, Failure> {
    let mut tables = Vec::<Table>::new();
    for touch in touches.iter().filter(|touch| touch.verb != Verb::Read) {
        let name = &touch.table;
        let is_target = name.eq_ignore_ascii_case(&target.name);
        match schema.relation(name) {
            _ if tables.iter().any(|table| table.name == *name) => {}
            Some(object) if object.kind == Kind::Table && !name.starts_with("sqlite_") => {
                tables.push(Table::read(db, object, policy)?);
            }
            // Its triggers do the writing, and are listed too.
            Some(object) if object.kind == Kind::View => {}
            Some(object) if !is_target && (object.kind == Kind::Shadow || is_index(object)) => {}
            _ => {
                return Err(format!(
                    "it can change `{name}`, whose rows cannot be counted: a tool changes only \
                     ordinary tables, and full-text indexes that have a `content` table"
                )
                .into());
            }
        }
    }
    Ok(tables)
}

/// Whether it is a full-text table that holds no data of its own.
fn is_index(object: &Object) -> bool {
    let tokens = sql::tokens(&object.sql);
    let has = |first, is_second: fn(&sql::Token<'_>) -> bool| {
        tokens.windows(2).any(|pair| pair[0].is(first) && is_second(&pair[1]))
    };
    has("USING", |module| module.is_any(&["fts4", "fts5"])) && has("content", |sign| sign.is("="))
}
