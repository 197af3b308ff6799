//! A text report before it is laid out for a terminal or as Markdown. Its strings are raw: each
//! format escapes all of them, so a view cannot forget to.

use std::collections::BTreeMap;

use serde::Serialize;

/// A tone only repeats what the words say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tone {
    #[default]
    Plain,
    Strong,
    Dim,
    Good,
    Warn,
    Bad,
}

impl Tone {
    pub(crate) fn of(self, text: impl Into<String>) -> Line {
        Line { text: text.into(), tone: self, link: None }
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Line {
    pub text: String,
    pub tone: Tone,
    /// A relative address that this crate made. Never text from a record.
    #[serde(skip)]
    pub link: Option<String>,
}

impl<T: Into<String>> From<T> for Line {
    fn from(text: T) -> Self {
        Tone::Plain.of(text)
    }
}

/// Someone else's words, with the planted note set apart if it is among them.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Quote {
    pub before: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub note: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub after: String,
}

impl From<String> for Quote {
    fn from(before: String) -> Self {
        Self { before, ..Self::default() }
    }
}

pub(crate) type Cell = Vec<Line>;

/// The first column names each row.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// The rows that start a group, each with the group's name.
    pub groups: BTreeMap<usize, String>,
    /// Whether the other columns hold counts.
    pub numeric: bool,
}

pub(crate) enum Block {
    Heading(String),
    Text(Line),
    List(Vec<Line>),
    Table(Table),
    /// A caption, and the words that it introduces.
    Quote(Line, Quote),
    /// A caption, and lines that start with `+`, `-`, `!` or a space.
    Listing(Line, Vec<Line>),
    /// A caption, and a line to paste in a shell.
    Command(Line, String),
    /// Blocks that belong together, such as a call and its reply.
    Together(Doc),
    /// A numbered headline, and what stands under it.
    Item(Line, Doc),
}

pub(crate) type Doc = Vec<Block>;
