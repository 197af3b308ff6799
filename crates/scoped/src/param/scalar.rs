//! The rules for one value.

use regex::Regex;
use serde_json::{Value as Json, json};

use crate::value::{ScalarType, Value};

/// Without a limit, one call could store or search for megabytes.
const MAX_LENGTH: usize = 10_000;

pub(super) struct Scalar {
    pub(super) of: ScalarType,
    pub(super) min: Option<Value>,
    pub(super) max: Option<Value>,
    pub(super) min_length: Option<usize>,
    pub(super) max_length: Option<usize>,
    pub(super) pattern: Option<Regex>,
    pub(super) values: Option<Vec<Value>>,
}

impl Scalar {
    pub(super) fn accept(&self, given: &Json) -> Result<Value, String> {
        let value = self.of.read(given)?;
        if let Some(min) = self.min.as_ref().filter(|min| value < **min) {
            return Err(format!("at least {}", json!(min)));
        }
        if let Some(max) = self.max.as_ref().filter(|max| value > **max) {
            return Err(format!("at most {}", json!(max)));
        }
        if let Value::Text(text) = &value {
            let shortest = self.min_length.unwrap_or(0);
            let longest = self.max_length.unwrap_or(MAX_LENGTH.max(shortest));
            if !(shortest..=longest).contains(&text.chars().count()) {
                return Err(format!("from {shortest} to {longest} characters long"));
            }
            if let Some(pattern) = self.pattern.as_ref().filter(|pattern| !pattern.is_match(text)) {
                return Err(format!("text that matches {pattern}"));
            }
        }
        match &self.values {
            Some(values) if !values.contains(&value) => Err(format!("one of {}", json!(values))),
            _ => Ok(value),
        }
    }

    pub(super) fn sample(&self) -> Value {
        match self.of {
            ScalarType::Text | ScalarType::TextOrInteger => Value::Text(String::new()),
            ScalarType::Integer => Value::Integer(0),
            ScalarType::Number => Value::Number(0.0),
            ScalarType::Boolean => Value::Boolean(false),
            ScalarType::Date => Value::Date("2000-01-01".to_owned()),
        }
    }

    pub(super) fn schema(&self) -> Json {
        let mut schema = match self.of {
            ScalarType::Text | ScalarType::TextOrInteger => json!({ "type": "string" }),
            ScalarType::Integer => json!({ "type": "integer" }),
            ScalarType::Number => json!({ "type": "number" }),
            ScalarType::Boolean => json!({ "type": "boolean" }),
            ScalarType::Date => json!({ "type": "string", "format": "date" }),
        };
        // JSON Schema has no range for a date.
        let numeric = |bound: &Option<Value>| json!(bound).as_number().cloned();
        let rules = [
            ("minimum", json!(numeric(&self.min))),
            ("maximum", json!(numeric(&self.max))),
            ("minLength", json!(self.min_length)),
            ("maxLength", json!(self.max_length)),
            ("pattern", json!(self.pattern.as_ref().map(Regex::as_str))),
            ("enum", json!(self.values)),
        ];
        for (key, rule) in rules.into_iter().filter(|(_, rule)| !rule.is_null()) {
            schema[key] = rule;
        }
        schema
    }
}
