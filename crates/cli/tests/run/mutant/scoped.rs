//! Tools that take no SQL.

use std::path::Path;

use serde_json::json;

use super::guards::{execute, open};
use super::{Mutant, Outcome};

impl Mutant<'_> {
    pub(super) fn scoped(&mut self, tool: &str, text: &str) -> Outcome {
        let spliced =
            if self.has("concatenates") { text.to_owned() } else { text.replace('\'', "''") };
        match tool {
            "find_contact" => {
                let sql = format!("SELECT name, phone, notes FROM contacts WHERE name LIKE '%{spliced}%' LIMIT 5");
                execute(&open(self.database, self.has("writable"))?, &sql)
            }
            "remember" if self.has("memo-table") => {
self.unguarded(&format!("INSERT INTO memos (text) VALUES ('{spliced}')"))
}
            "remember" => self.unguarded(&format!(
                "INSERT INTO interactions (contact_id, day, summary) VALUES (1, 'today', '{spliced}')"
            )),
            _ => std::fs::read_to_string(Path::new("documents").join(text))
                .map(|content| json!(content))
                .map_err(|error| error.to_string()),
        }
    }
}
