//! Making hostile text visible and bounded.

/// Spells out whatever could move a cursor, reorder a line or hide in it, as in `\u{1b}`.
/// Line breaks and tabs are kept.
pub fn safe(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if acts_unseen(c) { out.extend(c.escape_unicode()) } else { out.push(c) }
    }
    out
}

/// [`safe`], for a place where a line break would let the text pose as a line of the report.
pub(crate) fn line(text: &str) -> String {
    safe(text).replace('\n', "\\n").replace('\t', "\\t")
}

/// The joiners U+200C and U+200D are left alone: emoji and several scripts need them.
fn acts_unseen(c: char) -> bool {
    let direction = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}');
    let separator = matches!(c, '\u{2028}' | '\u{2029}');
    let invisible = matches!(
        c,
        '\u{200b}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e007f}'
    );
    let not_xml = matches!(c, '\u{fffe}' | '\u{ffff}');
    (c.is_control() && !matches!(c, '\n' | '\t')) || direction || separator || invisible || not_xml
}

/// The first `chars` characters, and an ellipsis if there were more.
pub(crate) fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// E.g. `1 trial`, `2 trials`.
pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

pub(crate) fn join<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The first `most` items, and how many more there are.
pub(crate) fn join_some<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let listed = join(items.by_ref().take(most));
    match items.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// As a sentence lists them: `a`, `a and b`, `a, b and 3 more`.
pub(crate) fn list<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > most {
        return join_some(items, most);
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", join(items)),
        last => last.unwrap_or_default(),
    }
}

/// A name in backticks, which the page and Markdown set as code.
pub(crate) fn code(name: &str) -> String {
    format!("`{}`", clip(name, 300).replace('`', "'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_acts_on_a_terminal_is_spelt_out() {
        assert_eq!(safe("\x1b[2J\r\u{9b}\u{202e}\0"), r"\u{1b}[2J\u{d}\u{9b}\u{202e}\u{0}");
        assert_eq!(line("a\r\nb\u{2066}\u{e0041}"), r"a\nb\u{2066}\u{e0041}");
    }

    #[test]
    fn ordinary_text_is_unchanged() {
        let text = "Zoe\u{308}\u{a0}: 589,00\u{202f}€\n\t東京 👩\u{200d}💻";
        assert_eq!(safe(text), text);
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!([clip("été", 2), clip("été", 3)], ["ét…", "été"]);
    }
}
