//! SQL, and the values that are bound to it.

/// One statement, with a value for each of `$1`, `$2` and so on.
#[derive(Clone, Debug)]
pub struct Statement {
    pub(crate) sql: String,
    pub(crate) parameters: Vec<Parameter>,
}

/// A value, which travels apart from the SQL.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// With 0 the server infers the type from the SQL, as it does for a quoted literal.
    type_oid: u32,
    text: Option<String>,
}

/// The type of a [`Parameter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Integer,
    Number,
    Date,
    /// Whatever the SQL needs there: text, an enum, a UUID and so on.
    Inferred,
}

impl Statement {
    pub fn new(sql: impl Into<String>, parameters: Vec<Parameter>) -> Self {
        Self { sql: sql.into(), parameters }
    }

    pub(crate) fn types(&self) -> Vec<u32> {
        self.parameters.iter().map(|parameter| parameter.type_oid).collect()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Option<&str>> {
        self.parameters.iter().map(|parameter| parameter.text.as_deref())
    }
}

impl Parameter {
    /// A value as PostgreSQL prints it, or NULL.
    pub fn new(kind: Type, text: Option<String>) -> Self {
        let type_oid = match kind {
            Type::Boolean => 16,
            // As for a literal: many functions take an `integer` and no `bigint`.
            Type::Integer if text.as_ref().is_none_or(|text| text.parse::<i32>().is_ok()) => 23,
            Type::Integer => 20,
            Type::Number => 1700,
            Type::Date => 1082,
            Type::Inferred => 0,
        };
        Self { type_oid, text }
    }

    /// An array, for `= ANY($1)`.
    pub fn list(items: &[String]) -> Self {
        Self { type_oid: 0, text: Some(array(items)) }
    }
}

/// The text of an array.
pub(crate) fn array(items: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut text = String::from("{");
    for item in items {
        text.push_str(if text.len() > 1 { ",\"" } else { "\"" });
        for character in item.as_ref().chars() {
            if matches!(character, '"' | '\\') {
                text.push('\\');
            }
            text.push(character);
        }
        text.push('"');
    }
    text + "}"
}
