//! One parameter of a tool: its schema, and the check of what a model sends for it.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::scalar::Scalar;
use crate::value::{ScalarType, Value};

pub(crate) struct Param {
    pub(crate) name: String,
    pub(crate) line: usize,
    /// A query that gives the allowed values.
    pub(crate) from: Option<String>,
    pub(super) kind: Kind,
    pub(super) description: Option<String>,
    /// What stands for an argument that is left out. With `None`, one is required.
    pub(super) default: Option<Value>,
}

pub(super) enum Kind {
    Scalar(Scalar),
    List {
        item: Scalar,
        min_items: usize,
        max_items: usize,
    },
    /// The model gives a key, and the SQL under it takes the place of the mark.
    Sort(BTreeMap<String, String>),
    /// The caller's value of this name. The model neither sees nor sets it.
    Caller(String),
}

impl Param {
    pub(crate) fn caller_value(&self) -> Option<&str> {
        match &self.kind {
            Kind::Caller(name) => Some(name),
            _ => None,
        }
    }

    pub(super) fn is_offered(&self) -> bool {
        self.caller_value().is_none()
    }

    pub(super) fn scalar_type(&self) -> ScalarType {
        match &self.kind {
            Kind::Scalar(scalar) | Kind::List { item: scalar, .. } => scalar.of,
            Kind::Sort(_) | Kind::Caller(_) => ScalarType::Text,
        }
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
            Kind::Caller(_) => Value::Text(String::new()),
        }
    }

    /// The error completes the sentence "It must be …".
    pub(super) fn accept(&self, given: &Json) -> Result<Value, String> {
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
            Kind::Caller(_) => Err("left out".to_owned()),
        }
    }

    pub(super) fn schema(&self) -> Option<Json> {
        let mut schema = match &self.kind {
            Kind::Scalar(scalar) => scalar.schema(),
            Kind::List { item, min_items, max_items } => json!({
                "type": "array", "items": item.schema(), "minItems": min_items, "maxItems": max_items,
            }),
            Kind::Sort(choices) => {
                json!({ "type": "string", "enum": choices.keys().collect::<Vec<_>>() })
            }
            Kind::Caller(_) => return None,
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
