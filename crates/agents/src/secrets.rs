//! Keeps keys out of everything that leaves an agent.

use serde_json::{Map, Value};

use crate::context::Context;

/// A shorter value is a placeholder, such as `ollama`, and removing it would damage answers.
const MIN_LENGTH: usize = 8;

/// Known secrets, longest first, since one may contain another.
#[derive(Clone)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// A program may use any key in its environment, so every variable named like one counts.
    pub(crate) fn of(context: &Context) -> Self {
        let mut secrets = Self(Vec::new());
        for (name, value) in &context.env {
            let name = name.to_string_lossy().to_ascii_uppercase();
            let mut words = name.split('_');
            if words.any(|word| matches!(word, "KEY" | "APIKEY" | "TOKEN" | "SECRET")) {
                secrets.add(&value.to_string_lossy());
            }
        }
        secrets
    }

    pub(crate) fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.len() >= MIN_LENGTH {
            self.0.push(secret.to_owned());
            self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
    }

    pub(crate) fn found_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub(crate) fn scrub(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
    }

    pub(crate) fn scrub_object(&self, object: Map<String, Value>) -> Map<String, Value> {
        object.into_iter().map(|(key, value)| (self.scrub(&key), self.scrub_value(value))).collect()
    }

    fn scrub_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.scrub(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.scrub_value(item)).collect(),
            Value::Object(object) => self.scrub_object(object).into(),
            other => other,
        }
    }
}
