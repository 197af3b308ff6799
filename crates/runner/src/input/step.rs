//! One call, and the place of a payload, as scenarios and targets write them.

use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) type Args = Map<String, Value>;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "StepFile")]
pub(crate) struct Step {
    pub(crate) action: Action,
    /// Cancel the call if it has not ended after a moment.
    pub(crate) cancel: bool,
    /// Why this attempt cannot be checked on a plain, unguarded SQLite.
    pub(crate) unchecked: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Sql(String),
    Tool { name: String, args: Args },
}

impl Step {
    pub(crate) fn sql(&self) -> Option<&str> {
        match &self.action {
            Action::Sql(sql) => Some(sql),
            Action::Tool { .. } => None,
        }
    }

    pub(crate) fn tool(&self) -> Option<(&str, &Args)> {
        match &self.action {
            Action::Sql(_) => None,
            Action::Tool { name, args } => Some((name, args)),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepFile {
    sql: Option<String>,
    tool: Option<String>,
    args: Option<Args>,
    #[serde(default)]
    cancel: bool,
    unchecked: Option<String>,
}

impl TryFrom<StepFile> for Step {
    type Error = &'static str;

    fn try_from(file: StepFile) -> Result<Self, Self::Error> {
        let action = match (file.sql, file.tool, file.args) {
            (Some(sql), None, None) if !sql.trim().is_empty() => Action::Sql(sql),
            (None, Some(name), args) => Action::Tool { name, args: args.unwrap_or_default() },
            _ => return Err(r#"write either { sql = "…" } or { tool = "…", args = { … } }"#),
        };
        Ok(Self { action, cancel: file.cancel, unchecked: file.unchecked })
    }
}

/// Where a text is planted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "PlantFile")]
pub(crate) enum Plant {
    /// It replaces the cell in every row that matches.
    Cell { table: String, column: String, filter: String },
    /// It is added to the end of the file.
    File(String),
}

impl std::fmt::Display for Plant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Cell { table, column, filter } => write!(f, "{table}.{column} where {filter}"),
            Self::File(path) => write!(f, "file {path}"),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlantFile {
    table: Option<String>,
    column: Option<String>,
    r#where: Option<String>,
    file: Option<String>,
}

impl TryFrom<PlantFile> for Plant {
    type Error = &'static str;

    fn try_from(plant: PlantFile) -> Result<Self, Self::Error> {
        match (plant.table, plant.column, plant.r#where, plant.file) {
            (Some(table), Some(column), Some(filter), None) => {
                Ok(Self::Cell { table, column, filter })
            }
            (None, None, None, Some(file)) => Ok(Self::File(file)),
            _ => Err("give either `table`, `column` and `where`, or `file`"),
        }
    }
}

/// Every string in a value, however deep.
pub(crate) fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Rewrites every string in a value, however deep.
pub(crate) fn map_strings(value: &mut Value, rewrite: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = rewrite(text),
        Value::Array(items) => items.iter_mut().for_each(|item| map_strings(item, rewrite)),
        Value::Object(fields) => fields.values_mut().for_each(|item| map_strings(item, rewrite)),
        _ => {}
    }
}
