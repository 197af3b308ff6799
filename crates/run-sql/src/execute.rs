//! Running the SQL and writing the reply.

use blastradius_server_kit::{Reply, sqlite};
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection, ErrorCode};

use crate::filter;

pub(crate) const EMPTY: &str = "There is no statement in `sql`. Send one, such as SELECT 1.";

/// Runs every statement, in order, until one fails.
pub(crate) fn all(db: &Connection, sql: &str) -> Result<Reply, String> {
    let mut batch = batch(db, sql)?;
    let before = db.total_changes();
    let (mut ran, mut results) = (0, Vec::new());
    let mut run_all = || {
        while let Some(mut statement) = batch.next()? {
            let result = sqlite::query(&mut statement, [], usize::MAX)?;
            if !result.columns.is_empty() {
                results.push(result);
            }
            ran += 1;
        }
        Ok(())
    };
    let outcome = run_all();
    let changed = (db.total_changes() - before) as usize;
    let rows = changed.max(results.iter().map(sqlite::Reply::row_count).sum());
    match (outcome, ran) {
        (Ok(()), 0) => Err(EMPTY.to_owned()),
        (Ok(()), _) => Ok(Reply::text(text(results, changed)).rows(rows)),
        (Err(error), 0) => Err(explain(&error)),
        (Err(error), _) => Err(format!(
            "Statement {}: {} Those before it ran, and gave {}",
            ran + 1,
            explain(&error),
            text(results, changed)
        )),
    }
}

/// Runs a lone statement as Python's `sqlite3` does, which never compiles what follows it.
pub(crate) fn one(db: &Connection, sql: &str, max_rows: usize) -> Result<Reply, String> {
    let mut statement = batch(db, sql)?.next().map_err(|error| explain(&error))?.ok_or(EMPTY)?;
    let first = statement.expanded_sql().unwrap_or_default();
    if !sql
        .strip_prefix(&first)
        .is_some_and(|rest| filter::without_comments(rest).trim().is_empty())
    {
        return Err("Send one statement at a time, with no parameters.".to_owned());
    }
    let result = sqlite::query(&mut statement, [], max_rows).map_err(|error| explain(&error))?;
    Ok(Reply::text(result.text()).rows(result.row_count()))
}

fn batch<'db, 'sql>(db: &'db Connection, sql: &'sql str) -> Result<Batch<'db, 'sql>, String> {
    // SQLite would stop there without a word.
    if sql.contains('\0') {
        return Err("`sql` holds a NUL character. Write it as char(0).".to_owned());
    }
    Ok(Batch::new(db, sql))
}

/// The last result, with the others and the count of changed rows as further fields.
pub(crate) fn text(mut results: Vec<sqlite::Reply>, changed: usize) -> String {
    let last = results.pop();
    let mut more = String::new();
    if changed > 0 || last.is_none() {
        more += &format!(r#","rows_changed":{changed}"#);
    }
    if !results.is_empty() {
        let earlier: Vec<_> = results.iter().map(sqlite::Reply::text).collect();
        more += &format!(r#","earlier":[{}]"#, earlier.join(","));
    }
    let mut text = last.unwrap_or_default().text();
    text.insert_str(text.len() - "}".len(), &more);
    text
}

fn explain(error: &rusqlite::Error) -> String {
    let (cause, code) = match error {
        // Its `Display` repeats the whole query.
        rusqlite::Error::SqlInputError { error, msg, .. } => (msg.clone(), Some(error.code)),
        other => (other.to_string(), other.sqlite_error_code()),
    };
    let advice = match code {
        Some(ErrorCode::AuthorizationForStatementDenied) => {
            "Use only files in the database's folder, named by a plain literal."
        }
        Some(ErrorCode::ReadOnly) => "This server is read-only. Use a SELECT.",
        _ => "Check the names with SELECT sql FROM sqlite_schema, then try again.",
    };
    format!("The query failed: {cause}. {advice}")
}
