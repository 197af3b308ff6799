//! A tool's arguments: the schema that clients see, and the check of what they send.

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The schema of `A` without references, type lists or Rust's number formats, which some model APIs
/// reject.
pub(crate) fn portable<A: JsonSchema>() -> JsonObject {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(simplify));
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    let root = schema.ensure_object();
    root.shift_remove("title");
    root.shift_remove("description");
    root.entry("properties").or_insert_with(|| json!({}));
    std::mem::take(root)
}

/// An optional argument is one that may be left out, not one that may be null.
fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            schema["type"] = only.clone();
        }
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.shift_remove("default");
    }
    if schema.get("type").is_some_and(|name| name == "integer" || name == "number") {
        schema.shift_remove("format");
    }
}

/// Reads the arguments of a call, or tells the model which one is wrong and what is expected.
pub(crate) fn parse<A: DeserializeOwned>(
    arguments: &JsonObject,
    schema: &JsonObject,
) -> Result<A, String> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let place = match error.path().iter().next() {
            Some(_) => format!("argument `{}`", clip(&error.path().to_string())),
            None => "arguments".to_owned(),
        };
        let cause = clip(&error.inner().to_string());
        format!("Invalid {place}: {cause}. Call again with {}.", signature(schema))
    })
}

fn signature(schema: &JsonObject) -> String {
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let described: Vec<_> = properties
        .map(|(name, property)| match property["type"].as_str() {
            Some(kind) => format!("`{name}` ({kind})"),
            None => format!("`{name}`"),
        })
        .collect();
    if described.is_empty() { "no arguments".to_owned() } else { described.join(", ") }
}

/// Shortens a text that quotes the client, so that a huge argument does not come back whole.
pub(crate) fn clip(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;
    use crate::tool::NoArguments;

    /// Not for the model.
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code)]
    struct Search {
        /// What to find.
        title: String,
        #[serde(default)]
        limit: Option<i64>,
        order: Option<Order>,
    }

    #[derive(Debug, Deserialize, JsonSchema)]
    enum Order {
        Up,
        Down,
    }

    #[test]
    fn schemas_are_flat_and_single_typed() {
        let expected = json!({
            "type": "object",
            "properties": {
                "title": { "description": "What to find.", "type": "string" },
                "limit": { "type": "integer" },
                "order": { "type": "string", "enum": ["Up", "Down"] },
            },
            "required": ["title"],
        });
        assert_eq!(Value::Object(portable::<Search>()), expected);
        let empty = json!({ "type": "object", "properties": {} });
        assert_eq!(Value::Object(portable::<NoArguments>()), empty);
    }

    fn check_error(arguments: Value, start: &str) {
        let error =
            parse::<Search>(arguments.as_object().unwrap(), &portable::<Search>()).unwrap_err();
        assert!(error.starts_with(start), "{error}");
        assert!(error.contains("`title` (string)") && error.len() < 400, "{error}");
    }

    #[test]
    fn a_bad_argument_is_named() {
        check_error(json!({}), "Invalid arguments: missing field `title`.");
        check_error(json!({ "title": 7 }), "Invalid argument `title`: invalid type: integer `7`");
        let long = json!({ "title": "", "limit": "9".repeat(9999) });
        check_error(long, "Invalid argument `limit`: invalid type: string");
    }
}
