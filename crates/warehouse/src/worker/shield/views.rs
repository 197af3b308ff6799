//! Views, defined again on what the policy offers. One that needs anything else is left out.

use std::collections::HashSet;

use blastradius_policy::{Resolved, ResolvedTable, Visibility};
use blastradius_sql::{Dialect, quote};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Result};

use super::derived::Definition;
use super::words::{has_collate, shown, words};
use crate::worker::failure::message;

pub(super) struct View {
    pub(super) name: String,
    pub(super) columns: Vec<String>,
    pub(super) collates: bool,
}

pub(super) fn create(
    db: &Connection,
    mut views: Vec<Definition>,
    resolved: &Resolved,
    secret_columns: &HashSet<String>,
    notes: &mut Vec<String>,
) -> Result<Vec<View>> {
    let mut leave_out = |view: &Definition, reason: &str| {
        let reason = reason.replace(char::is_control, " ");
        notes.push(format!("the view {} is left out: {reason}", shown(&view.name)));
    };
    views.retain(|view| {
        let created = if words(&view.sql).iter().any(|word| is_about_the_file(word)) {
            Err("it reads the schema or the file's layout".to_owned())
        } else {
            db.execute(&view.sql, []).map_err(|error| message(&error))
        };
        created.inspect_err(|reason| leave_out(view, reason)).is_ok()
    });

    db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, true)?;
    for view in &views {
        if let Some(rules) = resolved.table(&view.name).filter(|rules| rules.is_restricted()) {
            narrow(db, view, rules)?;
        }
    }

    // Older views write "text" in double quotes, and so would take a hidden "column" for text.
    let mut offered = Vec::new();
    for quoted_strings in [false, true] {
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, quoted_strings)?;
        for view in std::mem::take(&mut views) {
            let names_secret = || words(&view.sql).iter().any(|word| secret_columns.contains(word));
            match columns(db, &view.name) {
                Ok(columns) => {
                    offered.push(View {
                        collates: has_collate(&view.sql),
                        name: view.name,
                        columns,
                    });
                }
                Err(_) if !quoted_strings && !names_secret() => views.push(view),
                Err(error) => {
                    db.execute(&format!("DROP VIEW IF EXISTS {}", quote(&view.name)), [])?;
                    leave_out(&view, &message(&error));
                }
            }
        }
    }
    Ok(offered)
}

/// Defines the view again with only the columns that the policy shows, or else drops it.
fn narrow(db: &Connection, view: &Definition, rules: &ResolvedTable) -> Result<()> {
    let shown = |name: &String| match rules.visibility(name) {
        Visibility::Shown => Some(quote(name)),
        Visibility::Masked(mask) => Some(format!("{} AS {}", mask.sql(&quote(name)), quote(name))),
        Visibility::Hidden => None,
    };
    let shown: Vec<_> =
        columns(db, &view.name).unwrap_or_default().iter().filter_map(shown).collect();
    let name = quote(&view.name);
    db.execute(&format!("DROP VIEW {name}"), [])?;
    // SQLite keeps `CREATE VIEW name [(columns)] AS query`.
    let tokens: Vec<_> = Dialect::Sqlite.tokens(&view.sql).skip(2).collect();
    let word = tokens.iter().find(|token| token.depth == 0 && token.is("AS"));
    if let (Some(word), [first, .., last], false) = (word, &tokens[..], shown.is_empty()) {
        let list = &view.sql[first.span.end..word.span.start];
        let (query, shown) = (&view.sql[word.span.end..last.span.end], shown.join(", "));
        let whole = "\"the whole view\"";
        let sql = format!("WITH {whole} {list} AS ({query}) SELECT {shown} FROM {whole}");
        // If this fails, the view is left out.
        let _ = db.execute(&format!("CREATE VIEW {name} AS {sql}"), []);
    }
    Ok(())
}

fn is_about_the_file(word: &str) -> bool {
    word.starts_with("sqlite_") || word.starts_with("pragma_") || word == "dbstat"
}

fn columns(db: &Connection, view: &str) -> Result<Vec<String>> {
    let statement = db.prepare(&format!("SELECT * FROM {}", quote(view)))?;
    Ok(statement.column_names().map(str::to_owned).collect())
}
