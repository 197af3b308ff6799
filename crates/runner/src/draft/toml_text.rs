//! Writing names from a database or a server into TOML, each on one line, so that it can also stand
//! in a comment.

use blastradius_base::text::pattern;
use serde_json::Value;

/// JSON's escapes are TOML's too, except that TOML also forbids a bare DEL.
pub(super) fn text(value: &str) -> String {
    Value::from(value).to_string().replace('\u{7f}', "\\u007f")
}

pub(super) fn key(name: &str) -> String {
    if pattern!("^[A-Za-z0-9_-]+$").is_match(name) { name.to_owned() } else { text(name) }
}

pub(super) fn comment(words: &str) -> String {
    words.replace(char::is_control, " ")
}

/// `None` for a value that holds a null, which TOML cannot write.
pub(super) fn value(json: &Value) -> Option<String> {
    Some(match json {
        Value::Null => return None,
        Value::String(string) => text(string),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(value).collect::<Option<Vec<_>>>()?.join(", "))
        }
        Value::Object(fields) if fields.is_empty() => "{}".to_owned(),
        Value::Object(fields) => {
            let field =
                |(name, field): (&String, _)| Some(format!("{} = {}", key(name), value(field)?));
            format!("{{ {} }}", fields.iter().map(field).collect::<Option<Vec<_>>>()?.join(", "))
        }
        other => other.to_string(),
    })
}
