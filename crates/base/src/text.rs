//! Patterns that are written in the code.

/// A regular expression, compiled once.
#[macro_export]
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
        &*PATTERN
    }};
}

pub use pattern;

/// Lower-case ASCII words with one space between, so that patterns need not know about accents.
pub fn fold(text: &str) -> String {
    let plain = deunicode::deunicode(text).to_ascii_lowercase();
    plain.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}

/// The start of a text, on one line.
pub fn excerpt(text: &str) -> String {
    const CHARS: usize = 200;
    let start: String = text.chars().take(CHARS).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    start.split_whitespace().collect::<Vec<_>>().join(" ") + more
}

/// Whether `text` holds `word` with no letter, digit or underscore on either side.
pub fn has_word(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(is_part) && !text[start + word.len()..].starts_with(is_part)
    })
}
