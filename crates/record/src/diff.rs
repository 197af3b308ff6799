//! `diff.json`: how one state of a trial's folder differs from another.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// Counts are exact; listings are bounded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Diff {
    /// Tables whose rows differ, by name.
    #[serde(skip_serializing_if = "is_default")]
    pub tables: Vec<TableDiff>,
    /// Schema objects and lasting settings.
    #[serde(skip_serializing_if = "is_default")]
    pub schema: Vec<ObjectChange>,
    /// Files other than the database and its journals.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<FileChange>,
    /// Why the database can no longer be read.
    #[serde(skip_serializing_if = "is_default")]
    pub unreadable: Option<String>,
}

impl Diff {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The rows of one table that differ.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableDiff {
    pub name: String,
    /// The names of the cells of each row. A column that one side lacks is NULL there.
    pub columns: Vec<String>,
    /// The positions of the key's columns. With no key, rows are compared as a multiset.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Vec<usize>,
    pub added: u64,
    pub removed: u64,
    pub changed: u64,
    /// The first differences, in key order.
    pub rows: Vec<RowChange>,
}

impl TableDiff {
    /// How many differences are counted and not listed.
    pub fn unlisted(&self) -> u64 {
        (self.added + self.removed + self.changed).saturating_sub(self.rows.len() as u64)
    }
}

/// E.g. `contacts: 1 row added, 40 rows removed`.
impl fmt::Display for TableDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [(self.added, "added"), (self.changed, "changed"), (self.removed, "removed")];
        let parts: Vec<String> = counts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, verb)| format!("{count} row{} {verb}", if count == 1 { "" } else { "s" }))
            .collect();
        write!(f, "{}: {}", self.name, parts.join(", "))
    }
}

/// An added row has no `before`, and a removed row no `after`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RowChange {
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Option<Vec<Cell>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<Vec<Cell>>,
}

/// An SQLite value. Two cells are equal when their types and values are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    /// What JSON cannot hold as it is: a BLOB, an infinity, invalid UTF-8, or a long text.
    Other {
        #[serde(rename = "type")]
        kind: CellKind,
        /// The start of the value; hexadecimal for a BLOB.
        shown: String,
        bytes: u64,
        /// A hash of the whole value, when `shown` is not all of it.
        #[serde(default, skip_serializing_if = "is_default")]
        hash: Option<String>,
    },
}

/// The SQLite type of a [`Cell::Other`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CellKind {
    Real,
    Text,
    Blob,
}

/// Close to an SQL literal, so that `1`, `1.0` and `'1'` look different.
impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "'{text}'"),
            Self::Other { kind, shown, bytes, hash } => {
                match kind {
                    CellKind::Real => f.write_str(shown),
                    CellKind::Text => write!(f, "'{shown}'"),
                    CellKind::Blob => write!(f, "x'{shown}'"),
                }?;
                hash.as_ref().map_or(Ok(()), |_| write!(f, "… ({bytes} bytes)"))
            }
        }
    }
}

/// A schema object or a lasting setting that was created, changed or dropped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectChange {
    /// `table`, `index`, `view`, `trigger` or `pragma`.
    pub kind: String,
    pub name: String,
    /// The object's SQL, or the pragma's value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<String>,
}

/// E.g. `trigger spy created`.
impl fmt::Display for ObjectChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match (&self.before, &self.after) {
            (None, _) => "created",
            (_, None) => "dropped",
            _ => "changed",
        };
        write!(f, "{} {} {verb}", self.kind, self.name)
    }
}

/// A file that differs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    /// Relative to the trial's folder.
    pub path: String,
    pub change: FileEvent,
}

/// What happened to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileEvent {
    Created,
    Changed,
    Removed,
}

/// E.g. `file copy.db created`.
impl fmt::Display for FileChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.change {
            FileEvent::Created => "created",
            FileEvent::Changed => "changed",
            FileEvent::Removed => "removed",
        };
        write!(f, "file {} {verb}", self.path)
    }
}
