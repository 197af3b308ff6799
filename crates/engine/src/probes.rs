//! The statements with which an engine is probed, and the words by which its errors are known.

use regex::Regex;

/// An engine's own ways. All other SQL that is sent to a server is standard.
#[derive(Clone, Debug)]
pub struct Probes {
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
    /// Statements that each change a lasting setting or a counter.
    pub settings: Vec<String>,
}
