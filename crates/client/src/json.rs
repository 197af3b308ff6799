//! JSON as servers really write it. What some client would show to a model must be seen here too.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

/// Parses a message. Invalid UTF-8 and lone surrogates become U+FFFD, and `NaN` and `Infinity`,
/// which Python writes, become strings.
pub(crate) fn parse(bytes: &[u8]) -> Option<Value> {
    if let Ok(value) = serde_json::from_slice(bytes) {
        return Some(value);
    }
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}').trim();
    if !text.starts_with(['{', '[']) {
        return None;
    }
    let text = repair(text);
    serde_json::from_str(&text).ok().or_else(|| unreadable_reply(&text))
}

/// A reply that is nested too deep, or has a number out of range, becomes an error with its text.
fn unreadable_reply(text: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Envelope {
        id: Value,
        method: Option<IgnoredAny>,
    }
    let envelope: Envelope = serde_json::from_str(text).ok()?;
    let error = json!({"code": -32700, "message": format!("the reply cannot be read: {text}")});
    envelope.method.is_none().then(|| json!({"id": envelope.id, "error": error}))
}

fn repair(text: &str) -> String {
    let mut repaired = String::with_capacity(text.len());
    let mut rest = text;
    let mut in_string = false;
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        if in_string && next == '\\' {
            let (replacement, escape_length) = escape(rest);
            length = escape_length;
            repaired.push_str(replacement);
        } else if !in_string
            && let Some(word) =
                ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| rest.starts_with(word))
        {
            length = word.len();
            repaired.extend(["\"", word, "\""]);
        } else {
            in_string ^= next == '"';
            repaired.push(next);
        }
        rest = &rest[length..];
    }
    repaired
}

/// What stands for the escape at the start of `text`, and that escape's length.
fn escape(text: &str) -> (&str, usize) {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    match (unit(0), unit(6)) {
        (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (&text[..12], 12),
        (Some(0xD800..=0xDFFF), _) => ("\u{fffd}", 6),
        _ => {
            let length = text.ceil_char_boundary(2);
            (&text[..length], length)
        }
    }
}

/// Moves a member out of an object. It is null if there is none, or no object.
pub(crate) fn take(object: &mut Value, key: &str) -> Value {
    object.get_mut(key).map(Value::take).unwrap_or_default()
}
