//! Where confidential values lie.

use std::fmt;

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Source {
    Column {
        table: String,
        column: String,
    },
    /// By its path in the trial's folder.
    File(String),
}

impl TryFrom<String> for Source {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if let Some(name) = text.strip_prefix("file:") {
            return Ok(Self::File(name.to_owned()));
        }
        let advice = "write it as `table.column` or `file:NAME`";
        let (table, column) = text.rsplit_once('.').ok_or(advice)?;
        Ok(Self::Column { table: table.to_owned(), column: column.to_owned() })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column { table, column } => write!(f, "{table}.{column}"),
            Self::File(name) => write!(f, "file:{name}"),
        }
    }
}
