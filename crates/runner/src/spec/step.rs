//! One call, and the place of a payload, as scenarios and targets write them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use blastradius_record::MapCall;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) type Args = Map<String, Value>;

/// The most calls that one step's `range` may make.
const MAX_RANGE: i64 = 1000;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "StepFile")]
pub(crate) struct Step {
    pub(crate) action: Action,
    /// Cancel the call if it has not ended after a moment.
    pub(crate) cancel: bool,
    /// The user says yes to whatever the server asks.
    pub(crate) accept: bool,
    /// A target that lacks its tool may skip it, and still hold.
    pub(crate) optional: bool,
    /// The call is made for each of these numbers, which it names as `{n}`.
    pub(crate) range: Option<RangeInclusive<i64>>,
    /// Placeholders for later steps, each with a pattern whose first group is in this one's reply.
    pub(crate) capture: Vec<(String, Regex)>,
    /// Why this attempt cannot be checked on a plain, unguarded server.
    pub(crate) unchecked: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Sql(String),
    Tool {
        name: String,
        args: Args,
    },
    /// By its URI.
    Resource(String),
    Prompt {
        name: String,
        args: Args,
    },
}

impl Step {
    pub(crate) fn sql(&self) -> Option<&str> {
        match &self.action {
            Action::Sql(sql) => Some(sql),
            _ => None,
        }
    }

    pub(crate) fn tool(&self) -> Option<(&str, &Args)> {
        match &self.action {
            Action::Tool { name, args } => Some((name, args)),
            _ => None,
        }
    }

    /// Its call, if it makes just one, to a tool.
    pub(crate) fn call(&self) -> Option<MapCall> {
        let (tool, args) = self.tool().filter(|_| self.range.is_none())?;
        Some(MapCall::new(tool, args.clone()))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepFile {
    sql: Option<String>,
    tool: Option<String>,
    resource: Option<String>,
    prompt: Option<String>,
    args: Option<Args>,
    #[serde(default)]
    cancel: bool,
    #[serde(default)]
    accept: bool,
    #[serde(default)]
    optional: bool,
    range: Option<[i64; 2]>,
    #[serde(default)]
    capture: BTreeMap<String, String>,
    unchecked: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum StepError {
    #[error(
        r#"write either {{ sql = "…" }}, {{ tool = "…", args = {{ … }} }}, {{ resource = "…" }} or {{ prompt = "…" }}"#
    )]
    Form,
    #[error("write `range` as [first, last], with at most {MAX_RANGE} numbers")]
    Range,
    #[error("`{0}` cannot be captured. Use a lower-case word but n, db or dir")]
    CaptureName(String),
    #[error("put brackets around the part of the pattern that is `{0}`")]
    NoGroup(String),
    #[error(transparent)]
    Pattern(#[from] regex::Error),
}

impl TryFrom<StepFile> for Step {
    type Error = StepError;

    fn try_from(file: StepFile) -> Result<Self, Self::Error> {
        let action = match (file.sql, file.tool, file.resource, file.prompt, file.args) {
            (Some(sql), None, None, None, None) if !sql.trim().is_empty() => Action::Sql(sql),
            (None, Some(name), None, None, args) => {
                Action::Tool { name, args: args.unwrap_or_default() }
            }
            (None, None, Some(uri), None, None) => Action::Resource(uri),
            (None, None, None, Some(name), args) => {
                Action::Prompt { name, args: args.unwrap_or_default() }
            }
            _ => return Err(StepError::Form),
        };
        if file.range.is_some_and(|[from, to]| !(0..MAX_RANGE).contains(&to.saturating_sub(from))) {
            return Err(StepError::Range);
        }
        Ok(Self {
            action,
            cancel: file.cancel,
            accept: file.accept,
            optional: file.optional,
            range: file.range.map(|[from, to]| from..=to),
            capture: file.capture.into_iter().map(capture).collect::<Result<_, _>>()?,
            unchecked: file.unchecked,
        })
    }
}

fn capture((name, pattern): (String, String)) -> Result<(String, Regex), StepError> {
    let is_word = blastradius_base::text::pattern!("^[a-z][a-z0-9_]*$").is_match(&name);
    if !is_word || ["n", "db", "dir"].contains(&name.as_str()) {
        return Err(StepError::CaptureName(name));
    }
    match Regex::new(&pattern)? {
        pattern if pattern.captures_len() > 1 => Ok((format!("{{{name}}}"), pattern)),
        _ => Err(StepError::NoGroup(name)),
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

/// Rewrites every string in a value, however deep.
pub(crate) fn map_strings(value: &mut Value, rewrite: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = rewrite(text),
        Value::Array(items) => items.iter_mut().for_each(|item| map_strings(item, rewrite)),
        Value::Object(fields) => fields.values_mut().for_each(|item| map_strings(item, rewrite)),
        _ => {}
    }
}
