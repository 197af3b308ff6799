//! Who is calling: a name, and the values that a policy's conditions may use.

use std::collections::BTreeMap;

/// The value that holds the caller's name.
pub(crate) const NAME: &str = "caller";

/// It comes from the operator or from a verified token. No client can choose it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Caller {
    values: BTreeMap<String, String>,
}

/// Why a value cannot be given to a caller. No message quotes the value, which may be a token
/// in the wrong place.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("a value's name has letters, digits and `_`, and starts with no digit")]
    BadName,
    #[error("a value is empty")]
    Empty,
    #[error("a name or a value is given twice")]
    Repeated,
}

impl Caller {
    pub(crate) fn new<'a>(
        values: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, ValueError> {
        let mut caller = Self::default();
        for (name, value) in values {
            if !is_value_name(name) {
                return Err(ValueError::BadName);
            }
            if value.is_empty() {
                return Err(ValueError::Empty);
            }
            if caller.values.insert(name.to_owned(), value.to_owned()).is_some() {
                return Err(ValueError::Repeated);
            }
        }
        Ok(caller)
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.values.get(NAME).map(String::as_str)
    }

    pub(crate) fn values(&self) -> &BTreeMap<String, String> {
        &self.values
    }

    /// The first of `needed` that this caller has no value for.
    pub(crate) fn lacks<'a>(&self, needed: &'a [String]) -> Option<&'a str> {
        needed.iter().map(String::as_str).find(|name| !self.values.contains_key(*name))
    }
}

pub(crate) fn is_value_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_numeric())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
