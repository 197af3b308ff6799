//! Views, defined again on what the policy offers. One that needs anything else is left out.

use std::collections::HashSet;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, Result};

use super::derived::{Definition, shown};
use super::words::{has_collate, words};
use crate::worker::advice::message;
use crate::worker::schema::quote;

pub(super) struct View {
    pub(super) name: String,
    pub(super) columns: Vec<String>,
    pub(super) collates: bool,
}

pub(super) fn create(
    db: &Connection,
    mut views: Vec<Definition>,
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
                    db.execute(&format!("DROP VIEW {}", quote(&view.name)), [])?;
                    leave_out(&view, &message(&error));
                }
            }
        }
    }
    Ok(offered)
}

fn is_about_the_file(word: &str) -> bool {
    word.starts_with("sqlite_") || word.starts_with("pragma_") || word == "dbstat"
}

fn columns(db: &Connection, view: &str) -> Result<Vec<String>> {
    let statement = db.prepare(&format!("SELECT * FROM {}", quote(view)))?;
    Ok(statement.column_names().map(str::to_owned).collect())
}
