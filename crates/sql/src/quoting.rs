//! Writing names and text so that they stay names and text.

use crate::lexer::Dialect;

/// A name, always in quotes. Both engines read it alike.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A string. On PostgreSQL it means the same whatever `standard_conforming_strings` is.
pub fn literal(dialect: Dialect, text: &str) -> String {
    let inner = text.replace('\'', "''");
    if dialect == Dialect::Postgres && inner.contains('\\') {
        format!("E'{}'", inner.replace('\\', "\\\\"))
    } else {
        format!("'{inner}'")
    }
}
