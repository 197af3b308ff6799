//! Who is calling: the values of a condition's `:name` parameters.
//!
//! A value is always text, and compares as a quoted literal would.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::quoted;

/// A caller's values, by the names of their parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Caller(BTreeMap<String, String>);

/// `NAME=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallerValue {
    pub name: String,
    pub value: String,
}

/// A `:name` of a policy's conditions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    /// Whether a condition compares it with a column of integers.
    pub integer: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallerError {
    #[error("write it as NAME=VALUE, with only letters, digits and _ in NAME, such as tenant=7")]
    Malformed,
    #[error("the policy needs a value for {}, and this caller has none", quoted(.0))]
    Missing(String),
    #[error("the policy compares {} with integers, and this caller's value is not one", quoted(.0))]
    NotAnInteger(String),
    #[error("this caller's value for {} has a NUL character", quoted(.0))]
    Nul(String),
}

impl Caller {
    /// The parameter that is the caller's name.
    pub const NAME: &str = "caller";

    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.insert(name.into(), value.into());
    }
}

impl Deref for Caller {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl From<BTreeMap<String, String>> for Caller {
    fn from(values: BTreeMap<String, String>) -> Self {
        Self(values)
    }
}

impl FromIterator<CallerValue> for Caller {
    fn from_iter<I: IntoIterator<Item = CallerValue>>(values: I) -> Self {
        Self(values.into_iter().map(|CallerValue { name, value }| (name, value)).collect())
    }
}

impl FromStr for CallerValue {
    type Err = CallerError;

    fn from_str(text: &str) -> Result<Self, CallerError> {
        let (name, value) = text.split_once('=').ok_or(CallerError::Malformed)?;
        let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_');
        if !is_word || name.is_empty() || value.is_empty() {
            return Err(CallerError::Malformed);
        }
        Ok(Self { name: name.to_owned(), value: value.to_owned() })
    }
}

impl Parameter {
    pub(crate) fn value(&self, caller: &BTreeMap<String, String>) -> Result<String, CallerError> {
        let name = || self.name.clone();
        let value = caller.get(&self.name).filter(|value| !value.is_empty());
        let value = value.ok_or_else(|| CallerError::Missing(name()))?;
        if value.contains('\0') {
            return Err(CallerError::Nul(name()));
        }
        // SQLite takes `1.0` for 1 and puts `abc` above every number. PostgreSQL refuses both.
        if self.integer && !value.parse::<i64>().is_ok_and(|number| number.to_string() == *value) {
            return Err(CallerError::NotAnInteger(name()));
        }
        Ok(value.clone())
    }
}
