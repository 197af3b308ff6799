//! What a statement reads and changes, as SQLite's own compiler tells its authorizer.

use std::sync::mpsc;

use blastradius_sql::Kind;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, Statement};

use super::syntax::tokens;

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

/// A misspelt "column" is an error and not a text, unless it is an old trigger that has the text.
pub(super) fn prepare<'a>(db: &'a Connection, sql: &str) -> rusqlite::Result<Statement<'a>> {
    // Backticks never make a text, so this fails unless the statement's own quotes are all names.
    let mut strict = sql.to_owned();
    for token in tokens(sql).into_iter().rev() {
        if let Kind::Quoted(name) = token.kind
            && token.text.len() > 1
            && token.text.starts_with('"')
            && token.text.ends_with('"')
        {
            strict.replace_range(token.span, &format!("`{}`", name.replace('`', "``")));
        }
    }
    db.prepare(&strict)
}

pub(super) fn observe(db: &mut Connection, sql: &str) -> rusqlite::Result<Vec<Touch>> {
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
