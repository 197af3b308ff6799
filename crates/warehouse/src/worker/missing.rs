//! What to do when the database needs something that only its application has.

use super::call::Call;
use super::failure::message;
use super::schema::{self, Kind};
use crate::page::clip;

/// Advice for an error that comes of a missing collation, function, tokenizer or module.
/// `subject` is the SQL, or the name of the table, that met it.
pub(super) fn advise(call: &Call<'_>, error: &rusqlite::Error, subject: &str) -> Option<String> {
    let message = message(error);
    let advice = if message.starts_with("no such collation") {
        "This server lacks that collation, which is the application's own. The column can be read, \
         but to compare, sort or group it, put COLLATE BINARY or COLLATE NOCASE after it. If \
         it is the primary key, also write the others as +column in WHERE and ORDER BY."
            .to_owned()
    } else if message.starts_with("unknown function") {
        "A generated column calls that function, which only the application has. Name the other \
         columns in place of *."
            .to_owned()
    } else if let Some(name) = message.strip_prefix("no such function: ") {
        if !is_called_by_a_view(call, name) || contains(subject, &format!("{name}(")) {
            return None;
        }
        format!(
            "A view calls that function, which only the application has. Query the tables in the \
             view's definition, which {} gives.",
            call.names.columns()
        )
    } else if message.contains("no such tokenizer") || message.contains("unknown tokenizer") {
        format!(
            "Only the application has that tokenizer, so MATCH cannot work. Search the text with \
             LIKE.{}",
            storage(call, subject)
        )
    } else if message.starts_with("no such module") {
        format!(
            "That virtual table needs an extension that this server lacks.{}",
            storage(call, subject)
        )
    } else {
        return None;
    };
    Some(advice)
}

fn contains(text: &str, part: &str) -> bool {
    text.to_ascii_lowercase().contains(&part.to_ascii_lowercase())
}

fn is_called_by_a_view(call: &Call<'_>, function: &str) -> bool {
    let sql = "SELECT 1 FROM sqlite_schema WHERE type = 'view' AND instr(lower(sql), lower(?))";
    let called = || call.db.prepare(sql)?.exists([format!("{function}(")]);
    // A policy offers only views that can run, and withholds their definitions.
    call.shield.is_none() && called().unwrap_or(false)
}

/// A sentence that names the ordinary tables behind the virtual ones in `subject`, or nothing.
fn storage(call: &Call<'_>, subject: &str) -> String {
    // A policy offers none of them.
    if call.shield.is_some() {
        return String::new();
    }
    let tables = schema::tables(call.db).unwrap_or_default();
    let owners = tables.iter().filter(|t| t.kind == Kind::Virtual && contains(subject, &t.name));
    let prefixes: Vec<_> = owners.map(|table| format!("{}_", table.name)).collect();
    let stores = tables.iter().filter(|t| prefixes.iter().any(|prefix| t.name.starts_with(prefix)));
    let names: Vec<_> = stores.take(8).map(|t| format!("`{}`", clip(&t.name, 100))).collect();
    if names.is_empty() {
        return String::new();
    }
    format!(" Its data is kept in tables that can be read: {}.", names.join(", "))
}
