//! Refusing a write whose outcome would depend on what the policy hides.

use blastradius_sql::Token;
use rusqlite::Connection;

use super::failure::Failure;
use super::schema::{Kind, Schema};
use super::syntax::{Target, names, tokens};
use super::table::{Index, Table};
use super::touch::{Touch, Verb};

/// Our views see to the tables that the statement only reads. This sees to the one that it changes,
/// and to triggers, which never meet those views.
pub(super) fn check_reads<'a>(
    db: &Connection,
    touches: impl Iterator<Item = &'a Touch>,
    covers: &[String],
    schema: &Schema,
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
                return Err(Failure::ReadsOpaque { reader, name: name.clone() });
            }
            continue;
        }
        if known.iter().all(|table| table.name != object.name) {
            known.push(Table::read(db, object, schema)?);
        }
        let Some(table) = known.iter().find(|table| table.name == object.name) else { continue };
        if table.conceals(column) || table.shown.is_empty() {
            return Err(Failure::ReadsHidden {
                reader,
                table: name.clone(),
                column: column.clone(),
            });
        }
        if table.filter.is_some() && trigger.is_some_and(|found| selects_from(&found.sql, name)) {
            return Err(Failure::ReadsPastRows { reader, table: name.clone() });
        }
    }
    Ok(())
}

/// The authorizer reports `NEW.x` and `OLD.x` as it does any other read, so the text must tell.
fn selects_from(trigger: &str, table: &str) -> bool {
    tokens(trigger).windows(3).any(|three| {
        let introduces = three[1].is_any(&["FROM", "JOIN", ",", "(", "IN", "."]);
        introduces && !three[0].is_any(&["DELETE", "NEW", "OLD"]) && names(&three[2], table)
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
    let refuse = |kind, column: &String| {
        Err(Failure::TestsGuesses { kind, table: table.name.clone(), column: column.clone() })
    };
    for Index { columns, .. } in table.indexes(db)?.iter().filter(|index| index.is_unique) {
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
            list.iter().take_while(|token| token.depth > 0).any(|token| names(token, column))
        }
        [word, ..] => !word.is("DEFAULT"),
        [] => false,
    }
}
