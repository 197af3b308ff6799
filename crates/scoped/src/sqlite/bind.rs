//! How values reach SQLite: a tool's as parameters, and a caller's through a function.

use blastradius_sql::{Dialect, Place, literal, replace_parameters};
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::Value as SqlValue;

use crate::backend::Caller;
use crate::statement::Statement;
use crate::value::Value;

const CALLER: &str = "blastradius_caller";

/// A list is bound as JSON text. The `+` lets its items take the type of what they are compared to.
pub(super) fn render(statement: &Statement) -> String {
    if !statement.values.iter().any(|one| matches!(one.value, Value::List(_) | Value::Null)) {
        return statement.sql.clone();
    }
    replace_parameters(Dialect::Sqlite, &statement.sql, |name, place| {
        let items = || format!("SELECT +value FROM json_each(:{name})");
        match (&statement.binding(name)?.value, place) {
            (Value::List(_) | Value::Null, Place::InBrackets) => Some(items()),
            (Value::List(_) | Value::Null, Place::AfterIn) => Some(format!("({})", items())),
            _ => None,
        }
    })
}

pub(super) fn bindable(value: &Value) -> SqlValue {
    match value {
        Value::Null => SqlValue::Null,
        Value::Boolean(boolean) => (*boolean).into(),
        Value::Integer(integer) => (*integer).into(),
        Value::Number(number) => SqlValue::Real(*number),
        Value::Text(text) | Value::Date(text) => text.clone().into(),
        Value::List(items) => serde_json::json!(items).to_string().into(),
    }
}

/// A condition of the policy goes in views, which take no parameter. This also keeps its names
/// apart from the tool's, whose values the model chooses.
pub(super) fn with_caller(condition: &str) -> String {
    replace_parameters(Dialect::Sqlite, condition, |name, _| {
        Some(format!("{CALLER}({})", literal(Dialect::Sqlite, name)))
    })
}

/// Holds for the life of the connection, which is one call.
pub(super) fn set_caller(db: &Connection, caller: Caller) -> rusqlite::Result<()> {
    // As a constant, it can be looked up in an index.
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    db.create_scalar_function(CALLER, 1, flags, move |call| {
        let value = caller.get(call.get_raw(0).as_str()?).cloned();
        value.ok_or_else(|| rusqlite::Error::UserFunctionError("the caller lacks a value".into()))
    })
}
