//! Finding the names in a definition.
//!
//! SQLite does not say what a trigger or a virtual table depends on. Any token that spells a name is
//! taken for that name, strings included, so the mistakes hide too much and never too little.

use blastradius_sql::{Dialect, Kind, Token};

/// Each keyword, name, number and string of `sql`, in lower case and without its quotes. Also each
/// `*`, which can stand for any column.
pub(super) fn words(sql: &str) -> Vec<String> {
    let word = |token: Token<'_>| {
        let as_written =
            || (token.kind == Kind::Number || token.is("*")).then(|| token.text.into());
        token.name().or_else(|| token.string()).or_else(as_written)
    };
    Dialect::Sqlite.tokens(sql).filter_map(word).map(|word| word.to_ascii_lowercase()).collect()
}

pub(super) fn has_collate(sql: &str) -> bool {
    sql.as_bytes().windows(7).any(|part| part.eq_ignore_ascii_case(b"collate"))
}

/// A name in backticks, with nothing in it that a terminal would act on.
pub(super) fn shown(name: &str) -> String {
    format!("`{}`", name.replace(char::is_control, "\u{fffd}"))
}
