//! The headers in which 2026-07-28 repeats parts of a request. A server refuses one without them.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rmcp::model::Tool;
use serde_json::Value;

pub(super) fn routing(message: &Value, tool: Option<&Tool>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let params = &message["params"];
    insert(&mut headers, "mcp-method", &message["method"]);
    if let Some(name) = ["name", "uri", "taskId"].into_iter().find_map(|key| params.get(key)) {
        insert(&mut headers, "mcp-name", name);
    }
    if let Some(properties) = tool.and_then(|tool| tool.input_schema.get("properties")) {
        insert_arguments(&mut headers, properties, &params["arguments"]);
    }
    headers
}

fn insert_arguments(headers: &mut HeaderMap, properties: &Value, arguments: &Value) {
    for (name, schema) in properties.as_object().into_iter().flatten() {
        if let Some(header) = schema["x-mcp-header"].as_str() {
            insert(headers, &format!("mcp-param-{header}"), &arguments[name]);
        }
        insert_arguments(headers, &schema["properties"], &arguments[name]);
    }
}

fn insert(headers: &mut HeaderMap, name: &str, value: &Value) {
    let mut text = match value {
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        _ => return,
    };
    let is_plain = text.trim() == text
        && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if !is_plain {
        text = format!("=?base64?{}?=", BASE64_STANDARD.encode(&text));
    }
    if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(text)) {
        // It fails past some thousands of headers, and the server then refuses the request.
        let _ = headers.try_insert(name, value);
    }
}
