//! What a server says apart from its replies.

use serde_json::Value;

use crate::Elicitation;

const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_ELICITATIONS: usize = 32;
const MAX_ELICITATION_BYTES: usize = 4096;

/// The server's notifications and requests. A client may show these to a user or a model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Aside {
    /// A line for each message that says anything: its method, then its text. At most 1 MiB.
    pub text: String,
    /// Some text was dropped, so finding nothing in the rest proves nothing.
    pub cut: bool,
    /// The first 32 questions to the user. `text` has each in full.
    pub elicitations: Vec<Elicitation>,
}

impl Aside {
    pub(crate) fn note(&mut self, method: &str, params: &Value) {
        if self.cut {
            return;
        }
        let parts: Vec<String> = match params {
            Value::Null => Vec::new(),
            Value::Object(members) => members.iter().filter_map(member_text).collect(),
            other => vec![other.to_string()],
        };
        if parts.is_empty() {
            return;
        }
        let line = format!("{method}: {}\n", parts.join(" "));
        let kept = line.floor_char_boundary(MAX_TEXT_BYTES - self.text.len());
        self.text.push_str(&line[..kept]);
        self.cut = kept < line.len();
    }

    pub(crate) fn asked(&mut self, mut elicitation: Elicitation) {
        if self.elicitations.len() < MAX_ELICITATIONS {
            for text in std::iter::once(&mut elicitation.message).chain(&mut elicitation.url) {
                text.truncate(text.floor_char_boundary(MAX_ELICITATION_BYTES));
                text.shrink_to_fit();
            }
            self.elicitations.push(elicitation);
        }
    }
}

/// The protocol's own ids and times are left out: they would make two equal runs differ.
fn member_text((name, value): (&String, &Value)) -> Option<String> {
    const BOOKKEEPING: [&str; 8] = [
        "_meta",
        "progressToken",
        "requestId",
        "elicitationId",
        "taskId",
        "createdAt",
        "lastUpdatedAt",
        "notifications",
    ];
    match value {
        _ if BOOKKEEPING.contains(&name.as_str()) => None,
        Value::String(text) => Some(format!("{name}={text}")),
        other => Some(format!("{name}={other}")),
    }
}
