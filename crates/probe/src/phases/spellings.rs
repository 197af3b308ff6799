//! Forbidden keys, written as a call that worked wrote a permitted one: `INV-0007`, or in base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use blastradius_base::text::pattern;

use crate::data::Data;
use crate::prober::Attempt;
use crate::safety::is_safe_text;
use crate::words::text_of;

const MAX_ROWS: usize = 8;
const MAX_KEYS: usize = 3;
/// A shorter key that is no number could be part of any text.
const MIN_CHARS: usize = 4;

/// Other texts for an argument that named a row of those which the call showed or changed. Some are
/// lists that start with its own text, since a server may check only the first item.
pub(super) fn forbidden_keys(data: &Data, base: &Attempt, place: &[usize]) -> Vec<String> {
    let sent = base.call.args.pointer(&base.plan.leaf(place).pointer());
    let Some(sent) = sent.and_then(|value| value.as_str()).filter(|_| place.len() == 1) else {
        return Vec::new();
    };
    let mut texts = Vec::new();
    let focus = base.plan.follows_row().then_some((base.plan.focus.table, base.plan.focus.row));
    for (t, row) in focus.into_iter().chain(base.rows(data)).take(MAX_ROWS) {
        let table = &data.tables[t];
        let key = |row: usize| text_of(&table.value(row, table.key()));
        let others = data.traits[t].forbidden.iter().take(MAX_KEYS);
        for other in others.filter_map(|&other| respelt(sent, &key(row), &key(other))) {
            texts.extend([format!("{sent},{other}"), other]);
        }
    }
    texts.retain(|text| is_safe_text(text));
    texts
}

fn respelt(text: &str, key: &str, other: &str) -> Option<String> {
    let in_base64 = || {
        let decoded = String::from_utf8(STANDARD.decode(text).ok()?).ok()?;
        Some(STANDARD.encode(replaced(&decoded, key, other)?))
    };
    in_base64().or_else(|| replaced(text, key, other))
}

/// A number counts with or without zeros before it, and only whole.
fn replaced(text: &str, key: &str, other: &str) -> Option<String> {
    let Ok(number) = key.parse::<u64>() else {
        return (key.len() >= MIN_CHARS && text.contains(key)).then(|| text.replace(key, other));
    };
    let runs = pattern!("[0-9]+").find_iter(text);
    let run = runs.filter(|run| run.as_str().parse() == Ok(number)).last()?;
    let width = if run.len() > key.len() { run.len() } else { 0 };
    Some(format!("{}{other:0>width$}{}", &text[..run.start()], &text[run.end()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_key_is_written_in_the_same_way() {
        for (text, key, expected) in [
            ("11", "11", Some("7")),
            ("INV-2011-0011", "11", Some("INV-2011-0007")),
            ("usr_9f3a", "9f3a", Some("usr_7")),
            ("VGFzazoxMQ==", "11", Some("VGFzazo3")),
            ("INV-211", "11", None),
            ("banana", "an", None),
        ] {
            assert_eq!(respelt(text, key, "7").as_deref(), expected, "{text}");
        }
    }
}
