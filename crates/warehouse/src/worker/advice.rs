//! Turning a failure into a message that says what to do next.

use std::fs::File;

use rusqlite::ErrorCode;

use super::call::Call;
use super::failure::{Failure, message};
use super::nearest::{nearest_columns, nearest_functions, nearest_tables};
use super::rules::Refusal;
use super::{missing, os};
use crate::page::clip;

/// For a model that called a tool whose SQL it neither wrote nor sees.
pub(super) fn explain_fixed(call: &Call<'_>, failure: Failure) -> String {
    let Failure::Sqlite(error) = &failure else { return explain(call, failure, "") };
    let advice = trouble(call, error);
    let advice = advice.as_deref().unwrap_or("Check the arguments, or tell the user.");
    format!("The query failed: {}. {advice}", clip(&message(error), 300))
}

/// For the person who wrote a server's statement.
pub(super) fn explain_to_author(call: &Call<'_>, failure: Failure, sql: &str) -> String {
    let Failure::Sqlite(error) = &failure else { return explain(call, failure, sql) };
    if let Some(refusal) = take_refusal(call) {
        return refused(&refusal);
    }
    let message = clip(&message(error), 300);
    let nearest = if let Some(name) = message.strip_prefix("no such table: ") {
        nearest_tables(call, name)
    } else if let Some(name) = message.strip_prefix("no such column: ") {
        nearest_columns(call, name, sql)
    } else {
        return message;
    };
    let hidden = if call.shield.is_some() { "The policy may hide it." } else { "" };
    format!("{message}. {nearest}{hidden}").trim_end_matches([' ', '.']).to_owned()
}

fn take_refusal(call: &Call<'_>) -> Option<Refusal> {
    let in_catalogue = call.shield.and_then(|shield| shield.take_refusal());
    call.db.take_refusal().or(in_catalogue)
}

/// For a model that wrote `sql`.
pub(super) fn explain(call: &Call<'_>, failure: Failure, sql: &str) -> String {
    let refusal = take_refusal(call);
    let text = match failure {
        Failure::Sqlite(error) => match refusal {
            Some(refusal) => refused(&refusal),
            None if is_write(&error) => refused(&Refusal::Write),
            // SQLite's message can quote a value of any size.
            None => {
                let (message, advice) = (message(&error), advise(call, &error, sql));
                format!("The query failed: {}. {advice}", clip(&message, 300))
            }
        },
        Failure::Refused(refusal) => refused(&refusal),
        Failure::Empty => "There is no statement to run. Send one query, such as a SELECT.".into(),
        Failure::Several => "Refused: there is more than one statement, so none was run. Send one \
            query in each call, with nothing but comments after its semicolon."
            .into(),
        Failure::Nul => "Refused: the SQL holds a NUL character. Write it as char(0).".into(),
        Failure::Parameters => {
            "The query has a placeholder such as ? or :name, and this tool binds \
            none. Write the value in the SQL, with text in 'single quotes'."
                .into()
        }
        Failure::TooWide => call.limits.too_wide(),
        Failure::Mixed => "Refused: under this server's policy, one query cannot read both the \
            schema and the rows. Send one query for each."
            .into(),
        Failure::NoSuchTable(name) => {
            format!(
                "There is no table or view `{}`. {}",
                clip(&name, 100),
                tables_like(call, &name)
            )
        }
    };
    clip(&text, call.limits.max_chars - 4)
}

/// SQLite turns some writes down itself, before the authorizer hears of them.
fn is_write(error: &rusqlite::Error) -> bool {
    let message = message(error);
    message.starts_with("table ") && message.ends_with(" may not be modified")
        || message.starts_with("cannot modify ")
}

fn refused(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Write => "Refused: this tool is read-only, and that statement is not a read. \
            Nothing was changed. Use SELECT; for scratch data, use WITH or VALUES."
            .into(),
        Refusal::OtherFile => "Refused: this tool reads one database and cannot attach another \
            file. Use the tables that it has."
            .into(),
        Refusal::Transaction => "Refused: this tool holds no transaction open. Send the SELECT \
            alone: it sees one consistent state of the database."
            .into(),
        Refusal::Pragma(name) => format!(
            "Refused: this use of PRAGMA {} is not one that only reports. Use one that does, such \
             as table_info(name), index_list(name) or foreign_key_list(name).",
            clip(name, 100)
        ),
        Refusal::Function(name) => {
            format!("Refused: {name}() reaches outside the database. Rewrite the query without it.")
        }
        Refusal::Withheld(what) => format!(
            "Refused: {} is not available under this server's policy. Use SELECT, EXPLAIN QUERY \
             PLAN, or a PRAGMA that describes a table, such as table_info(name).",
            clip(what, 100)
        ),
        Refusal::Rowid(table) => format!(
            "Refused: `{}` has no rowid under this server's policy. Use its columns.",
            clip(table, 100)
        ),
    }
}

fn advise(call: &Call<'_>, error: &rusqlite::Error, sql: &str) -> String {
    let message = message(error);
    // The sqlite3 shell adds these two, so they are often taken for part of SQLite.
    if message.eq_ignore_ascii_case("no such function: regexp") {
        return "Use LIKE or GLOB instead.".into();
    }
    if message.eq_ignore_ascii_case("no such table: generate_series") {
        return "Count with WITH RECURSIVE instead.".into();
    }
    if let Some(advice) = missing::advise(call, error, sql).or_else(|| trouble(call, error)) {
        return advice;
    }
    if let Some(name) = message.strip_prefix("no such table: ") {
        return tables_like(call, name.strip_prefix("main.").unwrap_or(name));
    }
    if let Some(name) = message.strip_prefix("no such column: ") {
        let nearest = nearest_columns(call, name, sql);
        return format!("{nearest}Call {} to see the columns.", call.names.columns());
    }
    if let Some(name) = message.strip_prefix("no such function: ") {
        let nearest = nearest_functions(call, name);
        return format!("{nearest}Use SQLite's functions: PRAGMA function_list names them.");
    }
    if message.starts_with("ambiguous column name") {
        return "Put the table's name or alias before it, as in t.name.".into();
    }
    let place = match error {
        rusqlite::Error::SqlInputError { offset, .. } => {
            usize::try_from(*offset).ok().and_then(|offset| sql.get(offset..))
        }
        _ => None,
    };
    format!(
        "{}Correct the query, in SQLite's dialect, and try again; {} gives the columns.",
        place.map(|rest| format!("See `{}`. ", clip(rest, 40))).unwrap_or_default(),
        call.names.columns()
    )
}

/// Advice for a failure that is no mistake in the SQL.
fn trouble(call: &Call<'_>, error: &rusqlite::Error) -> Option<String> {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Some(locked(call.file)),
        Some(ErrorCode::OutOfMemory | ErrorCode::TooBig) => Some(too_large(call)),
        _ if message(error).ends_with("out of memory") => Some(too_large(call)),
        Some(
            ErrorCode::DatabaseCorrupt
            | ErrorCode::NotADatabase
            | ErrorCode::CannotOpen
            | ErrorCode::ReadOnly
            | ErrorCode::SystemIoFailure
            | ErrorCode::DiskFull,
        ) => Some("The fault is in the file or the disk, not in the query. Tell the user.".into()),
        _ => None,
    }
}

pub(super) fn locked(database: &File) -> String {
    let holder = os::exclusive_holder(database);
    let holder = holder.map_or_else(|| "Another process".to_owned(), |id| format!("Process {id}"));
    format!(
        "{holder} holds the lock. If it is writing, try again in a moment. Some applications keep \
         the lock for as long as they run: if this repeats, ask the user to close the application \
         or to serve a copy of the file."
    )
}

fn too_large(call: &Call<'_>) -> String {
    let limit = call.limits.max_memory;
    format!("A query may use {limit} MiB. Work on fewer rows or shorter values.")
}

fn tables_like(call: &Call<'_>, name: &str) -> String {
    format!("{}Call {} to see what there is.", nearest_tables(call, name), call.names.list)
}
