//! The values that a step takes from its range, or from an earlier reply.

use blastradius_probe::{decode, wants_text};
use serde_json::Value;

use crate::spec::step::{Args, Step};
use crate::spec::template;

#[derive(Default)]
pub(super) struct Variables {
    /// Placeholders, with their values.
    values: Vec<(String, String)>,
}

impl Variables {
    pub(super) fn set(&mut self, placeholder: &str, value: String) {
        self.values.retain(|(name, _)| name != placeholder);
        self.values.push((placeholder.to_owned(), value));
    }

    /// Takes what the step captures from its reply, and gives a placeholder that was not found.
    pub(super) fn capture<'a>(&mut self, step: &'a Step, reply: &str) -> Option<&'a str> {
        for (placeholder, pattern) in &step.capture {
            let group = |text: &String| Some(pattern.captures(text)?.get(1)?.as_str().to_owned());
            match decode::layers(reply).iter().find_map(group) {
                Some(value) => self.set(placeholder, value),
                None => return Some(placeholder),
            }
        }
        None
    }

    pub(super) fn fill(&self, text: &str) -> String {
        template::fill(text, &self.values)
    }

    /// `schema` is the tool's: a value that stands alone is sent as a number unless it wants text.
    pub(super) fn fill_args(&self, args: &Args, schema: &Value) -> Args {
        let mut args = args.clone();
        for (name, value) in &mut args {
            self.fill_value(value, &pointer("", name), schema);
        }
        args
    }

    fn fill_value(&self, value: &mut Value, at: &str, schema: &Value) {
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.fill_value(field, &pointer(at, name), schema);
                }
            }
            Value::Array(items) => {
                for (place, item) in items.iter_mut().enumerate() {
                    self.fill_value(item, &format!("{at}/{place}"), schema);
                }
            }
            Value::String(text) => {
                let alone = self.values.iter().find(|(name, _)| name == text);
                *value = match alone.and_then(|(_, text)| text.parse::<i64>().ok()) {
                    Some(number) if !wants_text(schema, at) => number.into(),
                    _ => self.fill(text).into(),
                };
            }
            _ => {}
        }
    }
}

/// The JSON pointer to a field of what `to` points at.
fn pointer(to: &str, name: &str) -> String {
    format!("{to}/{}", name.replace('~', "~0").replace('/', "~1"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_number_that_stands_alone_takes_the_type_that_the_schema_wants() {
        let mut variables = Variables::default();
        variables.set("{n}", "7".to_owned());
        let args =
            json!({ "id": "{n}", "code": "{n}", "ids": ["{n}"], "text": "no. {n} in {dir}" });
        let schema = json!({ "properties": { "code": { "type": "string" } } });
        assert_eq!(
            Value::from(variables.fill_args(args.as_object().unwrap(), &schema)),
            json!({ "id": 7, "code": "7", "ids": [7], "text": "no. 7 in {dir}" })
        );
    }
}
