//! A tool's parameters: their declarations, their schema, and the check of what a model sends.

mod declare;
mod scalar;

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json, json};

pub(crate) use self::declare::ParamFile;
use self::scalar::Scalar;
use crate::sql::{self, Statement};

/// An argument that has passed its checks.
#[derive(Clone, Debug, PartialEq, PartialOrd, serde::Serialize)]
#[serde(untagged)]
pub(crate) enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Number(f64),
    Text(String),
    /// `YYYY-MM-DD`
    Date(String),
    List(Vec<Value>),
}

impl Value {
    /// The items of a list, or else the value itself. NULL has none.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::Null => &[],
            Self::List(items) => items,
            other => std::slice::from_ref(other),
        }
    }
}

pub(crate) struct Param {
    pub(crate) name: String,
    pub(crate) line: usize,
    /// A query that gives the allowed values.
    pub(crate) from: Option<String>,
    kind: Kind,
    description: Option<String>,
    /// What stands for an argument that is left out. With `None`, one is required.
    default: Option<Value>,
}

enum Kind {
    Scalar(Scalar),
    List {
        item: Scalar,
        min_items: usize,
        max_items: usize,
    },
    /// The model gives a key, and the SQL under it takes the place of the mark.
    Sort(BTreeMap<String, String>),
    /// The name of the caller's token. The model neither sees nor sets it.
    Caller,
}

impl Param {
    pub(crate) fn is_caller(&self) -> bool {
        matches!(self.kind, Kind::Caller)
    }

    pub(crate) fn sort_choices(&self) -> Option<&BTreeMap<String, String>> {
        match &self.kind {
            Kind::Sort(choices) => Some(choices),
            _ => None,
        }
    }

    /// The SQL in its declaration.
    pub(crate) fn sql(&self) -> impl Iterator<Item = &str> {
        let fragments = self.sort_choices().into_iter().flat_map(BTreeMap::values);
        self.from.iter().chain(fragments).map(String::as_str)
    }

    /// A value of its type, with which SQL can be prepared.
    pub(crate) fn sample(&self) -> Value {
        match &self.kind {
            Kind::Scalar(scalar) => scalar.sample(),
            Kind::List { item, .. } => Value::List(vec![item.sample()]),
            Kind::Sort(choices) => Value::Text(choices.keys().next().cloned().unwrap_or_default()),
            Kind::Caller => Value::Text(String::new()),
        }
    }

    /// The error completes the sentence "It must be …".
    fn accept(&self, given: &Json) -> Result<Value, String> {
        match &self.kind {
            Kind::Scalar(scalar) => scalar.accept(given),
            Kind::List { item, min_items, max_items } => {
                let fits = |items: &&Vec<_>| (*min_items..=*max_items).contains(&items.len());
                let items = given.as_array().filter(fits);
                let items = items.ok_or(format!("a list of {min_items} to {max_items} items"))?;
                let values: Result<_, _> = items.iter().map(|given| item.accept(given)).collect();
                values.map(Value::List).map_err(|rule| format!("a list of which each is {rule}"))
            }
            Kind::Sort(choices) => match given.as_str() {
                Some(key) if choices.contains_key(key) => Ok(Value::Text(key.to_owned())),
                _ => Err(format!("one of {}", json!(choices.keys().collect::<Vec<_>>()))),
            },
            Kind::Caller => Err("left out".to_owned()),
        }
    }

    fn schema(&self) -> Option<Json> {
        let mut schema = match &self.kind {
            Kind::Scalar(scalar) => scalar.schema(),
            Kind::List { item, min_items, max_items } => json!({
                "type": "array", "items": item.schema(), "minItems": min_items, "maxItems": max_items,
            }),
            Kind::Sort(choices) => {
                json!({ "type": "string", "enum": choices.keys().collect::<Vec<_>>() })
            }
            Kind::Caller => return None,
        };
        if let Some(description) = &self.description {
            schema["description"] = description.as_str().into();
        }
        if let Some(default) = self.default.as_ref().filter(|value| **value != Value::Null) {
            schema["default"] = json!(default);
        }
        Some(schema)
    }
}

/// The JSON schema of a tool's arguments: flat and single-typed, as every model API takes it.
pub(crate) fn schema(params: &[Param]) -> Map<String, Json> {
    let properties = params.iter().filter_map(|param| Some((param.name.clone(), param.schema()?)));
    let required = params.iter().filter(|param| param.default.is_none() && !param.is_caller());
    let required: Vec<_> = required.map(|param| param.name.as_str()).collect();
    let mut schema = Map::new();
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), Json::Object(properties.collect()));
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    schema
}

/// A value for each parameter, in their order, or what the model must put right.
pub(crate) fn values(
    params: &[Param],
    arguments: &Map<String, Json>,
    caller: Option<&str>,
) -> Result<Vec<Value>, String> {
    let offered = || params.iter().filter(|param| !param.is_caller()).map(|param| &param.name);
    // A misspelt filter that was ignored would widen the statement.
    if let Some(unknown) = arguments.keys().find(|key| offered().all(|name| name != *key)) {
        let unknown: String = unknown.chars().take(100).collect();
        let known = json!(offered().collect::<Vec<_>>());
        return Err(format!("There is no argument `{unknown}`. This tool takes {known}."));
    }
    let value = |param: &Param| {
        let name = &param.name;
        match arguments.get(name) {
            _ if param.is_caller() => match caller {
                Some(caller) => Ok(Value::Text(caller.to_owned())),
                None => Err("The tool needs to know who is calling. Tell the user.".to_owned()),
            },
            None | Some(Json::Null) => {
                param.default.clone().ok_or_else(|| format!("The argument `{name}` is missing."))
            }
            Some(given) => param
                .accept(given)
                .map_err(|rule| format!("Invalid argument `{name}`: it must be {rule}.")),
        }
    };
    params.iter().map(value).collect()
}

/// Puts in the chosen sort orders, which come from the file. Every other value stays bound.
pub(crate) fn statement(sql: &str, params: &[Param], values: &[Value]) -> Statement {
    let pairs = || params.iter().zip(values);
    let sql = sql::replace_marks(sql, |mark, _| match pairs().find(|(p, _)| p.name == mark)? {
        (param, Value::Text(key)) => Some(sql::trimmed(&param.sort_choices()?[key]).to_owned()),
        _ => None,
    });
    let bound = pairs().filter(|(param, _)| param.sort_choices().is_none());
    let values = bound.map(|(param, value)| (param.name.clone(), value.clone())).collect();
    Statement { sql, values }
}
