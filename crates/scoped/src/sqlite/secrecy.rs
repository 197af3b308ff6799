//! Refusing a write whose outcome would depend on what the policy hides.

use blastradius_policy::Policy;
use rusqlite::Connection;

use super::Failure;
use super::confine::Target;
use super::plan::{Touch, Verb};
use super::schema::{Kind, Schema, Table};
use crate::sql::{self, Token};

/// Our views see to the tables that the statement only reads. This sees to the one that it changes,
/// and to triggers, which never meet those views.
pub(super) fn check_reads<'a>(
    db: &Connection,
    touches: impl Iterator<Item = &'a Touch>,
    covers: &[String],
    schema: &Schema,
    policy: &Policy,
) -> Result<(), Failure> {
    let mut known = Vec::<Table>::new();
    for touch in touches.filter(|touch| touch.verb == Verb::Read) {
        let trigger = touch.through.as_ref().and_then(|name| schema.trigger(name));
        let is_ours = |name: &String| covers.iter().any(|ours| ours.eq_ignore_ascii_case(name));
        // SQLite also reports each table of which no column is needed, without saying for whom.
        let is_unattributed = touch.column.is_empty() && touch.through.is_none();
        if is_unattributed || trigger.is_none() && touch.through.as_ref().is_some_and(is_ours) {
            continue;
        }
        let Some(object) = schema.relation(&touch.table) else { continue };
        let reader =
            trigger.map_or("it".to_owned(), |found| format!("the trigger `{}`", found.name));
        let Touch { table: name, column, .. } = touch;
        if object.kind != Kind::Table {
            // A trigger that keeps a full-text index in step finds its rows by their id.
            if trigger.is_some() && !["rowid", "docid"].contains(&&*column.to_ascii_lowercase()) {
                return Err(format!("{reader} reads `{name}`, which may hold hidden data").into());
            }
            continue;
        }
        if known.iter().all(|table| table.name != object.name) {
            known.push(Table::read(db, object, policy)?);
        }
        let Some(table) = known.iter().find(|table| table.name == object.name) else { continue };
        if table.conceals(column) || policy.hides_table(name) {
            return Err(format!("{reader} reads `{name}.{column}`, which the policy hides").into());
        }
        if table.filter.is_some() && trigger.is_some_and(|found| selects_from(&found.sql, name)) {
            return Err(format!("{reader} selects from `{name}`, past the policy's [rows]").into());
        }
    }
    Ok(())
}

/// The authorizer reports `NEW.x` and `OLD.x` as it does any other read, so the text must tell.
fn selects_from(trigger: &str, table: &str) -> bool {
    sql::tokens(trigger).windows(3).any(|three| {
        let introduces = three[1].is_any(&["FROM", "JOIN", ",", "(", "IN", "."]);
        introduces && !three[0].is_any(&["DELETE", "NEW", "OLD"]) && three[2].names(table)
    })
}

/// A constraint that compares a value of the model's choice with a hidden one answers guesses.
pub(super) fn check_constraints(
    db: &Connection,
    table: &Table,
    touches: &[Touch],
    target: &Target,
    statement: &[Token<'_>],
) -> Result<(), Failure> {
    if table.concealed.is_empty() {
        return Ok(());
    }
    let is_updated = |column: &String| {
        touches.iter().any(|touch| {
            touch.verb == Verb::Update && touch.table == table.name && touch.column == *column
        })
    };
    let is_inserted = |column: &String| {
        target.is_insert
            && target.name.eq_ignore_ascii_case(&table.name)
            && inserts(&statement[target.last + 1..], column)
    };
    let refuse = |kind: &str, column: &String| {
        let name = &table.name;
        Err(format!(
            "a {kind} constraint would test guesses at `{name}.{column}`, which the policy hides"
        )
        .into())
    };
    for columns in table.indexes(db, true)? {
        let is_guess = |hidden| is_inserted(hidden) || columns.iter().any(is_updated);
        if let Some(hidden) = columns.iter().find(|c| table.conceals(c) && is_guess(*c)) {
            return refuse("UNIQUE", hidden);
        }
    }
    for columns in table.checks().iter().filter(|columns| columns.iter().any(is_updated)) {
        if let Some(hidden) = columns.iter().find(|c| table.conceals(c) && !is_updated(c)) {
            return refuse("CHECK", hidden);
        }
    }
    Ok(())
}

/// Whether an `INSERT`, from just after its table's name, gives the column a value.
fn inserts(rest: &[Token<'_>], column: &str) -> bool {
    let rest = if rest.first().is_some_and(|word| word.is("AS")) { &rest[2..] } else { rest };
    match rest {
        [open, list @ ..] if open.is("(") => {
            list.iter().take_while(|token| token.depth > 0).any(|token| token.names(column))
        }
        [word, ..] => !word.is("DEFAULT"),
        [] => false,
    }
}
