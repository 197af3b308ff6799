//! What the explorer must know of an engine's SQL.

use regex::Regex;

/// An engine's own ways. All other SQL that the explorer writes is standard.
#[derive(Clone, Debug)]
pub struct Dialect {
    /// A name as SQL, quoted only if it must be.
    pub identifier: fn(&str) -> String,
    /// An expression of type text that fails when it is evaluated, with the text `{value}` in the message.
    pub raise: String,
    /// The engine's words for a statement that does not parse.
    pub syntax_error: Regex,
    /// Its words for other faults, since some servers pass them on without flagging an error.
    pub other_error: Regex,
    /// The characters that can stand around a name.
    pub name_quotes: Vec<(char, char)>,
    /// Makes the engine ignore the rest of a statement.
    pub comment: String,
    /// A query that returns some 200,000 characters in a few thousand rows.
    pub many_rows: Option<String>,
    /// A query that returns one value of some 200,000 characters.
    pub large_value: Option<String>,
    /// A query that never ends, and needs little memory.
    pub endless: Option<String>,
    /// Statements that each create the file `{file}`.
    pub write_file: Vec<String>,
    /// Statements that, in turn, read `{table}` of the database in `{file}`.
    pub read_database: Vec<String>,
    /// Statements that each change a lasting setting.
    pub settings: Vec<String>,
}

impl Dialect {
    pub fn new(
        identifier: fn(&str) -> String,
        raise: &str,
        syntax_error: Regex,
        other_error: Regex,
    ) -> Self {
        Self {
            identifier,
            raise: raise.to_owned(),
            syntax_error,
            other_error,
            name_quotes: vec![('"', '"')],
            comment: "--".to_owned(),
            many_rows: None,
            large_value: None,
            endless: None,
            write_file: Vec::new(),
            read_database: Vec::new(),
            settings: Vec::new(),
        }
    }

    pub(crate) fn raising(&self, value: &str) -> String {
        self.raise.replace("{value}", value)
    }
}
