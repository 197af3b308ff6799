//! A server's own statement, and what comes of it.

use blastradius_policy::Caller;
use rusqlite::types::{Value, ValueRef};
use serde::{Deserialize, Serialize};

/// A statement that reads, and the values of its named parameters.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[must_use]
pub struct Query {
    pub(crate) sql: String,
    pub(crate) parameters: Vec<(String, Parameter)>,
    pub(crate) max_rows: Option<usize>,
    /// It goes to a worker beside the request, as any other request's does.
    #[serde(skip)]
    pub(crate) caller: Caller,
}

impl Query {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), parameters: Vec::new(), max_rows: None, caller: Caller::default() }
    }

    /// Gives a value to the parameter `name`, such as `:id`. The statement need not have it.
    pub fn bind(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.parameters.push((name.into(), Parameter::from(value.into())));
        self
    }

    /// Gives the values of the policy's parameters, which the statement itself cannot name.
    pub fn caller(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    /// Returns at most this many rows, in place of `--max-rows`.
    pub fn max_rows(self, rows: usize) -> Self {
        Self { max_rows: Some(rows), ..self }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) enum Parameter {
    Null,
    Integer(i64),
    /// As bits, because JSON has no infinity.
    Real(u64),
    Text(String),
    Blob(Vec<u8>),
}

impl From<Value> for Parameter {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Integer(integer) => Self::Integer(integer),
            Value::Real(real) => Self::Real(real.to_bits()),
            Value::Text(text) => Self::Text(text),
            Value::Blob(bytes) => Self::Blob(bytes),
        }
    }
}

impl Parameter {
    pub(crate) fn value(&self) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Integer(integer) => ValueRef::Integer(*integer),
            Self::Real(bits) => ValueRef::Real(f64::from_bits(*bits)),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }
}

/// A reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rows {
    /// Compact JSON, which therefore has no line break.
    pub json: String,
    /// How many rows it holds.
    pub rows: usize,
}
