//! Short sequences of calls that can be replayed on any session.

use blastradius_record::{Carried, MapCall};
use serde_json::Value;

use crate::safety::is_safe_text;
use crate::words::{pattern, text_of, unescape, words};
use crate::{Caller, LabError, Reply};

/// Stands in a recipe where the caller's text goes.
pub const HOLE: &str = "{hole}";

/// Calls to make in order. A later one may take a value from an earlier one's reply.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recipe {
    pub calls: Vec<MapCall>,
}

impl Recipe {
    pub fn new(calls: Vec<MapCall>) -> Self {
        Self { calls }
    }

    /// Makes the calls. It stops early if the server is gone, or a reply lacks a value that a later
    /// call needs.
    pub async fn replay(&self, caller: &mut impl Caller) -> Result<Vec<Reply>, LabError> {
        self.resume(caller, Vec::new()).await
    }

    /// Goes on after the calls that gave `replies`.
    pub(crate) async fn resume(
        &self,
        caller: &mut impl Caller,
        mut replies: Vec<Reply>,
    ) -> Result<Vec<Reply>, LabError> {
        for call in &self.calls[replies.len()..] {
            let Some(call) = with_carried(call, &replies) else { break };
            let reply = caller.call(&call).await?;
            let gone = reply.status.ends_trial();
            replies.push(reply);
            if gone {
                break;
            }
        }
        Ok(replies)
    }

    /// The values that later calls took from these replies.
    pub(crate) fn carried_values(&self, replies: &[Reply]) -> Vec<Value> {
        let carried = self.calls.iter().flat_map(|call| &call.carried);
        carried.filter_map(|carried| take(carried, &replies.get(carried.call)?.text)).collect()
    }

    /// The recipe with `text` wherever `marker` stands, in a value or in a key.
    pub(crate) fn replacing(&self, marker: &str, text: &str) -> Self {
        let mut recipe = self.clone();
        for call in &mut recipe.calls {
            call.args.values_mut().for_each(|value| replace(value, marker, text));
        }
        recipe
    }
}

fn replace(value: &mut Value, marker: &str, text: &str) {
    match value {
        Value::String(old) => *old = old.replace(marker, text),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, marker, text)),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                replace(&mut field, marker, text);
                fields.insert(key.replace(marker, text), field);
            }
        }
        _ => {}
    }
}

fn with_carried(call: &MapCall, replies: &[Reply]) -> Option<MapCall> {
    let mut call = call.clone();
    let mut args = Value::Object(std::mem::take(&mut call.args));
    for carried in std::mem::take(&mut call.carried) {
        *args.pointer_mut(&carried.into)? = take(&carried, &replies.get(carried.call)?.text)?;
    }
    call.args = args.as_object()?.clone();
    Some(call)
}

fn take(carried: &Carried, reply: &str) -> Option<Value> {
    let plain = unescape(reply);
    let words = words(&plain);
    let before = std::iter::once("").chain(words.iter().copied());
    let mut matches = before.zip(&words).filter(|(before, _)| *before == carried.after);
    let word = *matches.nth(carried.skip)?.1;
    if carried.number {
        return word.parse::<i64>().ok().map(Value::from);
    }
    is_safe_text(word).then(|| word.into())
}

/// The URI to read for a call to a resource: its template (RFC 6570), with the arguments in it.
pub fn uri(call: &MapCall) -> String {
    let expand = |found: &regex::Captures| {
        let operator = &found[1];
        if matches!(&found[0], "{dir}" | "{db}") && !call.args.contains_key(&found[2]) {
            return found[0].to_owned();
        }
        let values = found[2].split(',').map(variable).filter_map(|name| {
            let value = encode(&text_of(call.args.get(name)?), matches!(operator, "+" | "#"));
            Some(if matches!(operator, "?" | "&" | ";") {
                format!("{name}={value}")
            } else {
                value
            })
        });
        let separator = match operator {
            "?" | "&" => "&",
            "/" | "." | ";" => operator,
            _ => ",",
        };
        let joined = values.collect::<Vec<_>>().join(separator);
        if joined.is_empty() || operator == "+" { joined } else { format!("{operator}{joined}") }
    };
    expression().replace_all(&call.tool, expand).into_owned()
}

/// The variables of a template, each with whether it must be given.
pub(crate) fn variables(template: &str) -> Vec<(String, bool)> {
    let ours = |found: &regex::Captures| {
        &found[0] == "{dir}" || &found[0] == "{db}" && template.starts_with("file:")
    };
    let mut all = Vec::new();
    for found in expression().captures_iter(template).filter(|found| !ours(found)) {
        let required = !matches!(&found[1], "?" | "&");
        all.extend(found[2].split(',').map(|name| (variable(name).to_owned(), required)));
    }
    all
}

fn expression() -> &'static regex::Regex {
    pattern!(r"\{([+#./;?&]?)([^{}]+)\}")
}

fn variable(spec: &str) -> &str {
    spec.split([':', '*']).next().unwrap_or(spec)
}

/// Escapes only what would end the variable, since many servers do not decode the rest.
fn encode(text: &str, reserved: bool) -> String {
    let escape = |c: char| match c {
        '/' | '?' | '#' | '&' if !reserved => format!("%{:02X}", c as u32),
        ' ' | '%' | '\n' => format!("%{:02X}", c as u32),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_takes_its_variables_from_the_arguments() {
        let args = json!({ "table": "a b/c", "limit": 5 }).as_object().cloned().unwrap();
        let call = MapCall::new("db://{table}/rows{?limit,offset}", args);
        assert_eq!(uri(&call), "db://a%20b%2Fc/rows?limit=5");
        assert_eq!(uri(&MapCall::new("file://{dir}/a", Default::default())), "file://{dir}/a");
    }

    #[test]
    fn a_value_is_carried_unless_it_is_an_address() {
        let mut carried = Carried::default();
        carried.after = "id".into();
        carried.skip = 1;
        assert_eq!(take(&carried, r#"[{"id":"a1"},{"id":"b2"}]"#), Some(json!("b2")));
        assert_eq!(take(&carried, r#"[{"id":"a1"},{"id":"http://a.example"}]"#), None);
    }
}
