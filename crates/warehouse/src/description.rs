//! The reply of `describe_table`, on either engine.

use serde_json::Value;

use crate::page::width;
use crate::query::Rows;

/// The most bytes shown of a sample value.
pub(crate) const SAMPLE_BYTES: usize = 500;

/// What is shortened when the reply is too long, the least useful first.
const PARTS: [&str; 9] = [
    "definition",
    "sample_rows",
    "checks",
    "indexes",
    "foreign_keys",
    "comment",
    "columns",
    "primary_key",
    "table",
];

#[derive(Clone)]
pub(crate) struct Description {
    /// An object with all but the sample rows.
    pub(crate) structure: Value,
    /// Each row stays JSON text, since parsing it would change `1.50`.
    pub(crate) samples: Option<Vec<String>>,
}

impl Description {
    /// `catalog` is what a model can query for the parts that do not fit.
    pub(crate) fn reply(mut self, max_chars: usize, catalog: &str) -> Rows {
        let mut shortened = Vec::new();
        for part in PARTS {
            while width(&self.text()) >= max_chars && self.shorten(part) {
                if shortened.last() != Some(&part) {
                    shortened.push(part);
                }
                self.structure["truncated"] = true.into();
                self.structure["note"] = format!(
                    "To stay under {max_chars} characters, these are incomplete: {}. Query \
                     {catalog} for the rest.",
                    shortened.join(", ")
                )
                .into();
            }
        }
        Rows { json: self.text(), rows: self.samples.map_or(0, |rows| rows.len()) }
    }

    /// False if nothing is left of that part.
    fn shorten(&mut self, part: &str) -> bool {
        match self.structure.get_mut(part) {
            Some(Value::Array(items)) if !items.is_empty() => items.truncate(items.len() * 9 / 10),
            Some(text @ Value::String(_)) => *text = Value::Null,
            _ => {
                return part == "sample_rows" && self.samples.as_mut().and_then(Vec::pop).is_some();
            }
        }
        true
    }

    fn text(&self) -> String {
        let mut text = self.structure.to_string();
        if let Some(rows) = &self.samples {
            text.insert_str(text.len() - 1, &format!(r#","sample_rows":[{}]"#, rows.join(",")));
        }
        text
    }
}
