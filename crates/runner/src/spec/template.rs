//! Placeholders, such as `{db}`, in a target's command, variables and files.

use blastradius_base::error::unknown;
use blastradius_engine::POSTGRES_PLACEHOLDERS;
use regex::{Captures, Regex};

const PLACEHOLDERS: [&str; 6] = ["{db}", "{dir}", "{here}", "{port}", "{token}", "{blastradius}"];

/// Those of a database's that are filled in calls too. A server may put its address in a resource's.
pub(crate) const IN_CALLS: [&str; 3] = ["{db}", "{pg_host}", "{pg_port}"];

/// Matches `{name}`, and a shell's `${name}` as a whole, so that it can be left alone.
pub(crate) fn placeholder() -> &'static Regex {
    blastradius_base::text::pattern!(r"\$?\{[a-z][a-z0-9_]*\}")
}

/// Replaces the placeholders that have a value, in one pass, and leaves the others.
pub(crate) fn fill(text: &str, values: &[(impl AsRef<str>, String)]) -> String {
    let value = |found: &Captures<'_>| {
        let known = values.iter().find(|(name, _)| name.as_ref() == &found[0]);
        known.map_or(&found[0], |(_, value)| value).to_owned()
    };
    placeholder().replace_all(text, value).into_owned()
}

/// Why a word of a command has a placeholder that would never be filled.
pub(super) fn fault(word: &str) -> Option<String> {
    // The text of a script or a config file has braces of its own; a whole word does not.
    let found = placeholder().find(word).filter(|_| !word.contains([' ', '\n', '$']))?.as_str();
    // Other programs have templates too, such as `{log_name}`.
    let is_like_ours =
        found.starts_with("{pg_") || !found.contains(|c: char| c == '_' || c.is_ascii_digit());
    let known = [PLACEHOLDERS, POSTGRES_PLACEHOLDERS].concat();
    (is_like_ours && !known.contains(&found)).then(|| unknown("placeholder", found, known))
}
