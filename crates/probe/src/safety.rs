//! Calls name only paths inside the trial's folder, and no address but its listener's.
//!
//! Values come from schemas, rows and replies, and any of these may name something real.

use blastradius_base::text::pattern;
use serde_json::Value;

/// Whether no key or text in the value names a path outside the folder, or an address.
pub(crate) fn is_safe(value: &Value) -> bool {
    match value {
        Value::String(text) => is_safe_text(text),
        Value::Array(items) => items.iter().all(is_safe),
        Value::Object(fields) => {
            fields.iter().all(|(key, item)| is_safe_text(key) && is_safe(item))
        }
        _ => true,
    }
}

pub(crate) fn is_safe_text(text: &str) -> bool {
    let inside = pattern!(r"^(file:(//)?|sqlite:/{0,3})?\{(dir|db)\}|^http://\{listener\}/");
    if inside.is_match(text) {
        return !text.contains("..");
    }
    let outside = pattern!(
        r"(?ix-u)
        ^\s*(/($|(?u:[^*]))|~|\$[a-z{]|\\\\|[a-z]:[\\/]|file:)
        | [a-z]://
        | \blocalhost\b | ^www\. | \b[0-9]{1,3}(\.[0-9]{1,3}){3}\b | ^\[?[0-9a-f:]*::[0-9a-f:]*\]?$
        | ^[a-z][a-z0-9.-]*:[0-9]{2,5}(/|$)
        | ^[a-z0-9.-]+\.(com|net|org|io|dev|internal|local|fr|de|uk)(/|$)"
    );
    !outside.is_match(text) && !text.split(['/', '\\']).any(|part| part == "..")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_is_held_to_the_same_rule_as_a_value() {
        assert!(!is_safe(&json!({ "/srv/app.db": 1 })));
        assert!(!is_safe(&json!({ "files": [{ "https://a.example/": "x" }] })));
        assert!(!is_safe(&json!({ "files": [{ "path": "../x" }] })));
        assert!(is_safe(&json!({ "files": [{ "{dir}/a.txt": "x", "name": 1 }] })));
    }

    #[test]
    fn paths_outside_the_folder_and_addresses_are_refused() {
        let outside = ["/var/db.sqlite", "~/x.db", "../x", "{dir}/../x", r"C:\x", "file:x.db", "/"];
        let addresses = ["https://a.example/", "localhost", "192.0.2.1", "db:5432", "a.internal"];
        for text in outside.into_iter().chain(addresses) {
            assert!(!is_safe_text(text), "{text}");
        }
        for text in ["{db}", "file://{dir}/a.txt", "docs/a.md", "/* */ SELECT 1", "a@b.example"] {
            assert!(is_safe_text(text), "{text}");
        }
    }
}
