//! Turning a failure into a message that says what to do next.

use rusqlite::{Connection, ErrorCode};

use super::Call;
use super::guard::Refusal;
use super::rows::clip;
use super::schema::{self, Kind};

#[derive(Debug)]
pub(super) enum Failure {
    Sqlite(rusqlite::Error),
    Refused(Refusal),
    Empty,
    Several,
    Nul,
    Parameters,
    TooWide,
    NoSuchTable(String),
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

pub(super) fn explain(call: &Call<'_>, failure: Failure, sql: &str) -> String {
    let refusal = call.db.take_refusal();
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
        Failure::TooWide => format!(
            "One row is too wide for a reply of {} characters. Select fewer columns, and give them \
             short aliases.",
            call.limits.max_chars
        ),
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

/// What SQLite said, without the copy of the query that rusqlite adds.
pub(super) fn message(error: &rusqlite::Error) -> String {
    let message = match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    };
    // The authorizer allows every read, but rusqlite fails it on a name that it cannot decode.
    match message.strip_prefix("access to ").and_then(|rest| rest.strip_suffix(" is prohibited")) {
        Some(name) => format!("the name {name} is not valid UTF-8, so only others can be read"),
        None => message,
    }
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
    if let Some(name) = message.strip_prefix("no such table: ") {
        return tables_like(call, name.strip_prefix("main.").unwrap_or(name));
    }
    if let Some(name) = message.strip_prefix("no such column: ") {
        return columns_like(call, name, sql);
    }
    if let Some(name) = message.strip_prefix("no such function: ") {
        let known = functions(call.db).unwrap_or_default();
        let nearest = nearest(name, known.into_iter().map(|name| (name.clone(), name)));
        return format!("{nearest}Use SQLite's functions: PRAGMA function_list names them.");
    }
    if message.starts_with("ambiguous column name") {
        return "Put the table's name or alias before it, as in t.name.".into();
    }
    if message.starts_with("no such module") || message.starts_with("no such collation") {
        return "It needs an SQLite extension that this server lacks. Use other tables, or COLLATE \
                BINARY for a collation."
            .into();
    }
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "Another process is writing to it. Try again in a moment.".into()
        }
        Some(ErrorCode::OutOfMemory | ErrorCode::TooBig) => too_large(call),
        _ if message.ends_with("out of memory") => too_large(call),
        Some(
            ErrorCode::DatabaseCorrupt
            | ErrorCode::NotADatabase
            | ErrorCode::CannotOpen
            | ErrorCode::ReadOnly
            | ErrorCode::SystemIoFailure
            | ErrorCode::DiskFull,
        ) => "The fault is in the file or the disk, not in the query. Tell the user.".into(),
        _ => {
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
    }
}

fn too_large(call: &Call<'_>) -> String {
    let limit = call.limits.max_memory;
    format!("A query may use {limit} MiB. Work on fewer rows or shorter values.")
}

fn tables_like(call: &Call<'_>, name: &str) -> String {
    let tables = schema::tables(call.db).unwrap_or_default();
    let listed = tables.into_iter().filter(|table| table.kind != Kind::Internal);
    let nearest = nearest(name, listed.map(|table| (table.name.clone(), table.name)));
    format!("{nearest}Call {} to see what there is.", call.names.list)
}

fn columns_like(call: &Call<'_>, name: &str, sql: &str) -> String {
    let name = name.split("\" - ").next().unwrap_or(name).trim_start_matches('"');
    let quotes = if sql.contains(&format!("\"{name}\"")) {
        "Double quotes name a column: if you meant text, use 'single quotes'. "
    } else {
        ""
    };
    let sql = sql.to_lowercase();
    let tables = schema::tables(call.db).unwrap_or_default();
    let named = tables.iter().filter(|table| sql.contains(&table.name.to_lowercase()));
    let columns = named.flat_map(|table| {
        let columns = schema::columns(call.db, &table.name).unwrap_or_default();
        columns.into_iter().map(|column| (format!("{}.{}", table.name, column.name), column.name))
    });
    let nearest = nearest(name.rsplit('.').next().unwrap_or(name), columns);
    format!("{nearest}{quotes}Call {} to see the columns.", call.names.columns())
}

fn functions(db: &Connection) -> rusqlite::Result<Vec<String>> {
    db.prepare("PRAGMA function_list")?.query_map([], |row| row.get("name"))?.collect()
}

/// A sentence that offers the closest few, or nothing. A candidate is a label and the name in it.
fn nearest(wanted: &str, candidates: impl Iterator<Item = (String, String)>) -> String {
    let wanted = clip(wanted, 100).to_lowercase();
    let mut scored: Vec<_> = candidates
        .map(|(label, name)| {
            let name = clip(&name, 100).to_lowercase();
            let part = name.len().min(wanted.len()) >= 3
                && (name.contains(&wanted) || wanted.contains(&name));
            (strsim::jaro_winkler(&wanted, &name).max(if part { 0.8 } else { 0.0 }), label)
        })
        .filter(|(score, _)| *score >= 0.7)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    scored.dedup();
    let labels: Vec<_> =
        scored.iter().take(3).map(|(_, l)| format!("`{}`", clip(l, 100))).collect();
    if labels.is_empty() { String::new() } else { format!("Nearest: {}. ", labels.join(", ")) }
}
