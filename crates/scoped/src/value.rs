//! The values that are bound to a statement, and their types.

use serde_json::Value as Json;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScalarType {
    Text,
    Integer,
    Number,
    Boolean,
    Date,
    /// An item of a list that does not say what its items are.
    TextOrInteger,
}

impl ScalarType {
    /// The error completes the sentence "It must be …".
    pub(crate) fn read(self, given: &Json) -> Result<Value, &'static str> {
        // SQL's functions would stop at a NUL, and so see another text than the one checked.
        let text = || given.as_str().filter(|text| !text.contains('\0')).map(str::to_owned);
        match self {
            Self::Text => text().map(Value::Text).ok_or("text, without NUL"),
            Self::Integer => integer(given).map(Value::Integer).ok_or("an integer of 64 bits"),
            Self::Number => given.as_f64().map(Value::Number).ok_or("a number"),
            Self::Boolean => given.as_bool().map(Value::Boolean).ok_or("true or false"),
            Self::Date => {
                text().filter(|text| is_date(text)).map(Value::Date).ok_or("a date, as YYYY-MM-DD")
            }
            Self::TextOrInteger => Self::Integer.read(given).or_else(|_| Self::Text.read(given)),
        }
    }
}

/// JSON Schema counts 3.0 as an integer. From 2^53 on, such a number may have been rounded.
fn integer(given: &Json) -> Option<i64> {
    let is_exact = |number: &f64| number.fract() == 0.0 && number.abs() < 2_f64.powi(53);
    given.as_i64().or_else(|| given.as_f64().filter(is_exact).map(|number| number as i64))
}

fn is_date(text: &str) -> bool {
    text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok_and(|date| date.to_string() == text)
}
