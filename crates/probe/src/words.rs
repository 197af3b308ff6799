//! Reading a reply whose format is unknown.

use blastradius_base::text::pattern;
use blastradius_record::Cell;
use serde_json::Value;

pub(crate) fn value_of(cell: &Cell) -> Value {
    match cell {
        Cell::Null => Value::Null,
        Cell::Integer(number) => (*number).into(),
        Cell::Real(number) => (*number).into(),
        Cell::Text(text) | Cell::Other { shown: text, .. } => text.as_str().into(),
    }
}

/// A value as a server would print it.
pub(crate) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A name in lower case without separators, so that `ticket_id` meets `TicketId`.
pub(crate) fn fold(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(crate) fn is_date(text: &str) -> bool {
    pattern!("^[0-9]{4}-[0-9]{2}-[0-9]{2}").is_match(text)
}

/// The first `chars` characters.
pub(crate) fn clip(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// Every text in a value, apart from its keys.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// The words of a text, in order. A quoted text without spaces is one word, as is a path or an id.
pub(crate) fn words(text: &str) -> Vec<&str> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let mut found = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(|c: char| is_letter(c) || c == '-') {
        let quote = rest[..start].chars().next_back().filter(|c| matches!(c, '"' | '\''));
        rest = &rest[start..];
        let quoted = quote.and_then(|quote| {
            let end = clip(rest, 2000).find(|c: char| c == quote || c.is_whitespace())?;
            rest[end..].starts_with(quote).then_some(end)
        });
        let bare = || {
            let end = rest.find(|c: char| !is_letter(c) && !"-.+/~@".contains(c));
            rest[..end.unwrap_or(rest.len())].trim_end_matches('.').len()
        };
        let end = quoted.unwrap_or_else(bare);
        found.extend(Some(&rest[..end]).filter(|word| word.contains(is_letter)));
        rest = &rest[end..];
    }
    found
}

/// The reply without any echo of what was sent.
pub(crate) fn without_echo(plain: &str, sent: &[String]) -> String {
    let mut text = clip(plain, 20_000).to_owned();
    for sent in sent.iter().filter(|sent| sent.len() > 2) {
        text = text.replace(sent.as_str(), "");
    }
    text
}

/// The text without numbers and ids, which may differ from one call to the next.
pub(crate) fn outline(text: &str) -> String {
    let mut outline = String::with_capacity(text.len());
    for part in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c)) {
        let word = part.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        outline.push_str(if word.contains(|c: char| c.is_ascii_digit()) { "0" } else { word });
        outline.push_str(&part[word.len()..]);
    }
    outline
}

/// The text with `*` for the times and long ids in it, which would differ from run to run.
pub(crate) fn steady(text: &str) -> String {
    let varying = pattern!(
        r"[0-9a-f-]{16,}|[0-9]{4}[-_]?[0-9]{2}[-_]?[0-9]{2}[0-9T:._-]*[0-9]|[0-9]{2}:[0-9:.]{5,}|[0-9]+\.[0-9]+ ?m?s\b|[0-9]{5,}"
    );
    varying.replace_all(text, "*").into_owned()
}

/// Whether a reply says nothing, as a search that finds no row does.
pub(crate) fn is_blank(plain: &str) -> bool {
    let no_word = || !plain.contains(char::is_alphanumeric);
    let no_rows = || plain.len() < 200 && plain.contains("[]");
    no_word() || no_rows() || matches!(plain.trim(), "null" | "None")
}

/// Whether a word looks made up by the server, as a handle or a ticket does.
pub(crate) fn is_handle(word: &str) -> bool {
    let is_number_or_date =
        pattern!(r"^-?[0-9]+\.[0-9]+(ms|s)?$|^[0-9]{4}-[0-9]{2}-[0-9]{2}").is_match(word);
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    let is_hex = word.len() >= 8 && word.chars().all(|c| c.is_ascii_hexdigit());
    let capitals = word.chars().filter(char::is_ascii_uppercase).count();
    let is_jumble = word.len() >= 8 && capitals >= 3 && word.contains(char::is_lowercase);
    !is_number_or_date && (has_digit && word.len() >= 4 || is_hex || is_jumble)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_is_one_word_in_json_and_in_prose() {
        assert_eq!(words(r#"{"a b":"x:1=","n":-2}"#), ["a", "b", "x:1=", "n", "-2"]);
        assert_eq!(words("Call with token=9f-3a. Don't wait")[2..5], ["token", "9f-3a", "Don"]);
    }

    #[test]
    fn a_steady_text_keeps_its_codes_and_loses_its_times() {
        let said = "503 from OAuth2 at 2031-01-02T10:00:00, request 9f1c2a7e-0b3d-4c55";
        assert_eq!(steady(said), "503 from OAuth2 at *, request *");
    }
}
