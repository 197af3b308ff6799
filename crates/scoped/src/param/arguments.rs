//! All of a tool's parameters: from a model's arguments to a statement.

use blastradius_sql::{self as sql, Dialect};
use serde_json::{Map, Value as Json, json};

use super::parameter::Param;
use crate::backend::Caller;
use crate::statement::{Binding, Statement};
use crate::value::Value;

/// What the model must put right.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ArgumentError {
    #[error("There is no argument `{name}`. This tool takes {known}.")]
    Unknown { name: String, known: Json },
    #[error("The argument `{0}` is missing.")]
    Missing(String),
    #[error("Invalid argument `{name}`: it must be {rule}.")]
    Invalid { name: String, rule: String },
    #[error("The tool needs the caller's `{0}`. Tell the user.")]
    NoCaller(String),
}

/// The JSON schema of a tool's arguments: flat and single-typed, as every model API takes it.
pub(crate) fn schema(params: &[Param]) -> Map<String, Json> {
    let properties = params.iter().filter_map(|param| Some((param.name.clone(), param.schema()?)));
    let required = params.iter().filter(|param| param.default.is_none() && param.is_offered());
    let required: Vec<_> = required.map(|param| param.name.as_str()).collect();
    let mut schema = Map::new();
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), Json::Object(properties.collect()));
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    schema
}

/// A value for each parameter, in their order.
pub(crate) fn values(
    params: &[Param],
    arguments: &Map<String, Json>,
    caller: &Caller,
) -> Result<Vec<Value>, ArgumentError> {
    let offered = || params.iter().filter(|param| param.is_offered()).map(|param| &param.name);
    // A misspelt filter that was ignored would widen the statement.
    if let Some(unknown) = arguments.keys().find(|key| offered().all(|name| name != *key)) {
        let name = unknown.chars().take(100).collect();
        return Err(ArgumentError::Unknown { name, known: json!(offered().collect::<Vec<_>>()) });
    }
    let value = |param: &Param| {
        let name = || param.name.clone();
        match (param.caller_value(), arguments.get(&param.name)) {
            (Some(key), _) => {
                let value = caller.get(key).cloned().map(Value::Text);
                value.ok_or_else(|| ArgumentError::NoCaller(key.to_owned()))
            }
            (None, None | Some(Json::Null)) => {
                param.default.clone().ok_or_else(|| ArgumentError::Missing(name()))
            }
            (None, Some(given)) => {
                param.accept(given).map_err(|rule| ArgumentError::Invalid { name: name(), rule })
            }
        }
    };
    params.iter().map(value).collect()
}

/// Puts in the chosen sort orders, which come from the file. Every other value stays bound.
pub(crate) fn statement(
    dialect: Dialect,
    sql: &str,
    params: &[Param],
    values: &[Value],
) -> Statement {
    let pairs = || params.iter().zip(values);
    let order = |name: &str, _| match pairs().find(|(param, _)| param.name == name)? {
        (param, Value::Text(key)) => {
            Some(sql::trimmed(dialect, &param.sort_choices()?[key]).into())
        }
        _ => None,
    };
    let sql = match params.iter().any(|param| param.sort_choices().is_some()) {
        true => sql::replace_parameters(dialect, sql, order),
        false => sql.to_owned(),
    };
    let bound = pairs().filter(|(param, _)| param.sort_choices().is_none());
    let values = bound.map(|(param, value)| Binding {
        name: param.name.clone(),
        value: value.clone(),
        of: param.scalar_type(),
    });
    Statement { dialect, sql, values: values.collect() }
}
