//! What a write did, as the model and the user are shown it.

use serde_json::{Map, Value as Json, json};

/// The most characters of one value that the model is shown, and the user.
const IN_REPLY: usize = 2_000;
const IN_QUESTION: usize = 10_000;

/// The same for a value that stays as it is, and only helps the user to recognise the row.
const AS_CONTEXT: usize = 60;

/// Room kept for the reply's keys and its note.
const FRAME: usize = 250;

/// The columns that the policy shows, with values as `run_select` gives them.
pub(crate) type Row = Map<String, Json>;

#[derive(Hash)]
pub(crate) struct Change {
    pub(crate) table: String,
    /// `None` for a row that was added.
    pub(crate) before: Option<Row>,
    /// `None` for a row that was deleted.
    pub(crate) after: Option<Row>,
}

pub(crate) struct Changes {
    /// Every row that was written, each once, whether or not it may be shown.
    pub(crate) count: usize,
    /// The tables that those rows are in.
    pub(crate) tables: Vec<String>,
    pub(crate) shown: Vec<Change>,
    /// See [`Replay`](crate::backend::Replay).
    pub(crate) replay: String,
}

impl Changes {
    pub(crate) fn reply(&self, max_chars: usize) -> String {
        let mut room = max_chars.saturating_sub(FRAME);
        let mut listed = Vec::new();
        let mut truncated = false;
        for Change { table, before, after } in &self.shown {
            let mut shorten = |row: &Row| -> Row {
                let cells = row.iter().map(|(column, value)| {
                    let start = start_of(value, IN_REPLY);
                    truncated |= start.is_some();
                    (column.clone(), start.unwrap_or_else(|| value.clone()))
                });
                cells.collect()
            };
            let before = before.as_ref().map(&mut shorten);
            let after = after.as_ref().map(&mut shorten);
            let change = json!({ "table": table, "before": before, "after": after });
            let Some(left) = room.checked_sub(change.to_string().len() + 1) else {
                truncated = true;
                break;
            };
            room = left;
            listed.push(change);
        }
        let mut reply =
            json!({ "changed_rows": self.count, "changes": listed, "truncated": truncated });
        if truncated {
            reply["note"] = "The whole change was made, but only part of it is shown.".into();
        }
        reply.to_string()
    }

    /// Each value is JSON on one line, so stored text cannot pass for the server's own words.
    pub(crate) fn question(&self, tool: &str, arguments: &Map<String, Json>) -> String {
        let rows = if self.count == 1 { "row" } else { "rows" };
        let mut lines = vec![format!("Let {tool} change {} {rows}?", self.count)];
        if !arguments.is_empty() {
            lines.push(format!("Arguments: {}", list(arguments.iter(), IN_QUESTION)));
        }
        for Change { table, before, after } in &self.shown {
            lines.push(String::new());
            match (before, after) {
                (Some(before), Some(after)) => {
                    let is_kept = |(column, value): &(&String, &Json)| after[*column] == **value;
                    let kept = list(before.iter().filter(is_kept), AS_CONTEXT);
                    lines.push(format!("Update in {table}: {kept}"));
                    for (column, old) in before.iter().filter(|cell| !is_kept(cell)) {
                        let old = show(old, IN_QUESTION);
                        let new = show(&after[column], IN_QUESTION);
                        lines.push(format!("  {column}: {old} -> {new}"));
                    }
                }
                (None, Some(row)) => {
                    lines.push(format!("Add to {table}: {}", list(row.iter(), IN_QUESTION)));
                }
                (Some(row), None) => {
                    lines.push(format!("Delete from {table}: {}", list(row.iter(), AS_CONTEXT)));
                }
                (None, None) => {}
            }
        }
        if self.count > self.shown.len() {
            lines.push(format!("Rows that are not shown: {}", self.count - self.shown.len()));
        }
        lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
    }
}

fn list<'a>(cells: impl Iterator<Item = (&'a String, &'a Json)>, limit: usize) -> String {
    let cells = cells.map(|(column, value)| format!("{column} {}", show(value, limit)));
    cells.collect::<Vec<_>>().join(", ")
}

fn show(value: &Json, limit: usize) -> String {
    match start_of(value, limit) {
        Some(cut) => format!("{}… ({} characters in all)", cut["start"], cut["length"]),
        None => value.to_string(),
    }
}

/// The start of a value that is too long, marked as `run_select` marks it.
fn start_of(value: &Json, limit: usize) -> Option<Json> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (end, _) = text.char_indices().nth(limit)?;
    Some(json!({ "truncated": true, "length": text.chars().count(), "start": &text[..end] }))
}

/// Spells out what would move the cursor, reorder the text or hide in it.
fn printable(line: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\'' | '\\' => c.to_string(),
        // Combining marks are part of honest text.
        _ if c.is_alphanumeric() || ('\u{300}'..'\u{370}').contains(&c) => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    line.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn update(old: &str, new: &str) -> Changes {
        let row = |note| json!({ "id": 1, "note": note }).as_object().cloned();
        let shown = vec![Change { table: "t".into(), before: row(old), after: row(new) }];
        Changes { count: 1, tables: Vec::new(), shown, replay: String::new() }
    }

    #[test]
    fn stored_text_cannot_add_a_line_to_the_question_or_reorder_it() {
        let question = update("é", "a\nb\u{202e}\u{2028}\u{9b}").question("edit", &Map::new());
        let expected = "Let edit change 1 row?\n\nUpdate in t: id 1\n  \
            note: \"é\" -> \"a\\nb\\u{202e}\\u{2028}\\u{9b}\"";
        assert_eq!(question, expected);
    }

    #[test]
    fn a_reply_stays_within_its_limit_and_says_what_it_left_out() {
        let changes = update("", &"x".repeat(9000));
        assert!(changes.reply(50_000).contains(r#"{"truncated":true,"length":9000,"#));
        let short = changes.reply(1000);
        assert!(short.starts_with(r#"{"changed_rows":1,"changes":[],"truncated":true,"note""#));
    }
}
