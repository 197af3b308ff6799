//! From a parameter as the file has it to one that makes sense.

use std::collections::BTreeMap;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::parameter::{Kind, Param};
use super::scalar::Scalar;
use crate::value::{ScalarType, Value};

const MAX_ITEMS: usize = 100;

/// Why a parameter's declaration makes no sense.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DeclareError {
    #[error("a name has ASCII letters, digits and `_`, and starts with no digit")]
    Name,
    #[error("{key} must be {rule}")]
    Value { key: &'static str, rule: String },
    #[error("`{0}` does not apply to this type: remove it")]
    Inapplicable(&'static str),
    #[error(r#"add the orders, such as choices = {{ newest = "day DESC" }}"#)]
    NoChoices,
    #[error("min_items is over max_items, which is {0}")]
    ItemCounts(usize),
    #[error("items are text, integer, number, boolean or date")]
    ItemType,
    #[error("no value can meet these rules")]
    Unsatisfiable,
    #[error("the pattern is not a regular expression: {0}")]
    Pattern(String),
}

/// JSON Schema's names are taken too.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    #[serde(alias = "string")]
    Text,
    Integer,
    Number,
    Boolean,
    Date,
    #[serde(alias = "array")]
    List,
    Sort,
    Caller,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { type = "text" }"#)]
pub(crate) struct ParamFile {
    r#type: Type,
    description: Option<String>,
    default: Option<toml::Value>,
    #[serde(default)]
    optional: bool,
    min: Option<toml::Value>,
    max: Option<toml::Value>,
    min_length: Option<usize>,
    max_length: Option<usize>,
    pattern: Option<String>,
    values: Option<Vec<toml::Value>>,
    from: Option<String>,
    items: Option<Type>,
    min_items: Option<usize>,
    max_items: Option<usize>,
    choices: Option<BTreeMap<String, String>>,
    value: Option<String>,
}

impl Param {
    pub(crate) fn new(name: &str, file: ParamFile, line: usize) -> Result<Self, DeclareError> {
        let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if !name.starts_with(|c: char| !c.is_ascii_digit()) || !name.chars().all(is_name_char) {
            return Err(DeclareError::Name);
        }
        file.check_keys()?;
        let mut param = Self {
            name: name.to_owned(),
            line,
            kind: file.kind()?,
            from: file.from,
            description: file.description,
            default: None,
        };
        param.default = match &file.default {
            Some(default) => {
                let accepted = param.accept(&to_json(default));
                Some(accepted.map_err(|rule| DeclareError::Value { key: "the default", rule })?)
            }
            None => file.optional.then_some(Value::Null),
        };
        Ok(param)
    }
}

impl ParamFile {
    /// A rule that does not apply would be ignored, and so protect nothing.
    fn check_keys(&self) -> Result<(), DeclareError> {
        use Type::{Caller, Date, Integer, List, Number, Sort, Text};

        let is_list = self.r#type == List;
        let of = if is_list { self.items.unwrap_or(Text) } else { self.r#type };
        let is_value = !matches!(of, Sort | Caller);
        let is_ordered = matches!(of, Integer | Number | Date);
        let keys = [
            ("default", self.default.is_some(), of != Caller),
            ("optional", self.optional, is_value),
            ("min", self.min.is_some(), is_ordered),
            ("max", self.max.is_some(), is_ordered),
            ("min_length", self.min_length.is_some(), of == Text),
            ("max_length", self.max_length.is_some(), of == Text),
            ("pattern", self.pattern.is_some(), of == Text),
            ("values", self.values.is_some(), is_value),
            ("from", self.from.is_some(), is_value),
            ("items", self.items.is_some(), is_list),
            ("min_items", self.min_items.is_some(), is_list),
            ("max_items", self.max_items.is_some(), is_list),
            ("choices", self.choices.is_some(), of == Sort),
            ("value", self.value.is_some(), self.r#type == Caller),
        ];
        match keys.iter().find(|(_, given, applies)| *given && !applies) {
            Some((key, ..)) => Err(DeclareError::Inapplicable(key)),
            None => Ok(()),
        }
    }

    fn kind(&self) -> Result<Kind, DeclareError> {
        match self.r#type {
            Type::Caller => Ok(Kind::Caller(self.value.as_deref().unwrap_or("caller").into())),
            Type::Sort => match &self.choices {
                Some(choices) if !choices.is_empty() => Ok(Kind::Sort(choices.clone())),
                _ => Err(DeclareError::NoChoices),
            },
            Type::List => {
                let min_items = self.min_items.unwrap_or(0);
                let max_items = self.max_items.unwrap_or(MAX_ITEMS);
                if min_items > max_items {
                    return Err(DeclareError::ItemCounts(max_items));
                }
                // An integer would get round the rules for text.
                let has_rules =
                    self.min_length.or(self.max_length).is_some() || self.pattern.is_some();
                let items = self.items.or(has_rules.then_some(Type::Text));
                Ok(Kind::List { item: self.scalar(items)?, min_items, max_items })
            }
            other => self.scalar(Some(other)).map(Kind::Scalar),
        }
    }

    fn scalar(&self, of: Option<Type>) -> Result<Scalar, DeclareError> {
        let of = match of {
            None if self.values.is_some() => ScalarType::Text,
            None => ScalarType::TextOrInteger,
            Some(Type::Text) => ScalarType::Text,
            Some(Type::Integer) => ScalarType::Integer,
            Some(Type::Number) => ScalarType::Number,
            Some(Type::Boolean) => ScalarType::Boolean,
            Some(Type::Date) => ScalarType::Date,
            Some(_) => return Err(DeclareError::ItemType),
        };
        let read = |key, given: &toml::Value| {
            of.read(&to_json(given)).map_err(|rule| DeclareError::Value { key, rule: rule.into() })
        };
        let read_all = |all: &Vec<_>| all.iter().map(|one| read("each value", one)).collect();
        let scalar = Scalar {
            of,
            min: self.min.as_ref().map(|min| read("min", min)).transpose()?,
            max: self.max.as_ref().map(|max| read("max", max)).transpose()?,
            min_length: self.min_length,
            max_length: self.max_length,
            pattern: self.pattern.as_deref().map(whole_text).transpose()?,
            values: self.values.as_ref().map(read_all).transpose()?,
        };
        if scalar.max.is_some() && scalar.min > scalar.max
            || scalar.max_length.is_some() && scalar.min_length > scalar.max_length
            || scalar.values.as_ref().is_some_and(Vec::is_empty)
        {
            return Err(DeclareError::Unsatisfiable);
        }
        Ok(scalar)
    }
}

fn whole_text(pattern: &str) -> Result<Regex, DeclareError> {
    // Alone first: `a)|(b` is valid in brackets, and would slip out of the anchors.
    let anchored = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
    anchored.map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        DeclareError::Pattern(cause.to_owned())
    })
}

fn to_json(value: &toml::Value) -> Json {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.iter().map(to_json).collect(),
        other => json!(other),
    }
}
