//! A text that matches a pattern, and differs from cell to cell where the pattern leaves a choice.

use blastradius_sql::Token;
use regex_syntax::hir::{Class, Hir, HirKind};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A pattern that asks for more is passed over.
const MAX_CHARS: usize = 4096;
/// The characters that are taken from a class, the first group that it has any of.
const GROUPS: [&str; 4] =
    ["abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "123456789", "0-_.@/:+ #$%&*=!?"];

/// The operand of `LIKE` or `GLOB` as a regular expression. That of another operator is one already.
pub(super) fn as_regex(operator: &Token<'_>, text: &str) -> String {
    let is_like = operator.is_any(&["LIKE", "ILIKE"]) || operator.text.contains("~~");
    let is_glob = operator.is("GLOB");
    let mut in_class = false;
    let translate = |sign: char| match sign {
        '%' if is_like => ".*".to_owned(),
        '_' if is_like => ".".to_owned(),
        '[' | ']' if is_glob => {
            in_class = sign == '[';
            sign.to_string()
        }
        _ if in_class => sign.to_string(),
        '*' if is_glob => ".*".to_owned(),
        '?' if is_glob => ".".to_owned(),
        _ => regex_syntax::escape(&sign.to_string()),
    };
    if is_like || is_glob { text.chars().map(translate).collect() } else { text.to_owned() }
}

/// What may repeat does so `repeats` times, as far as the pattern lets it.
pub(super) fn sample(pattern: &str, seed: u64, repeats: u32) -> Option<String> {
    let mut text = String::new();
    write(&regex_syntax::parse(pattern).ok()?, seed, repeats, &mut text)?;
    Some(text)
}

fn write(part: &Hir, seed: u64, repeats: u32, text: &mut String) -> Option<()> {
    match part.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(str::from_utf8(&literal.0).ok()?),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |sign: &char| {
                class.iter().any(|range| (range.start()..=range.end()).contains(sign))
            };
            let mut groups =
                GROUPS.iter().map(|group| group.chars().filter(holds).collect::<Vec<_>>());
            let pick = xxh3_64_with_seed(&text.len().to_le_bytes(), seed) as usize;
            let usual =
                groups.find(|group| !group.is_empty()).map(|group| group[pick % group.len()]);
            text.push(usual.or_else(|| Some(class.iter().next()?.start()))?);
        }
        HirKind::Class(Class::Bytes(class)) => text.push(class.iter().next()?.start().into()),
        HirKind::Repetition(repetition) => {
            let is_single = matches!(repetition.sub.kind(), HirKind::Class(_));
            let wanted = if is_single { repeats } else { repeats.min(1) };
            let times = wanted.min(repetition.max.unwrap_or(u32::MAX)).max(repetition.min);
            for _ in 0..times.min(MAX_CHARS as u32) {
                write(&repetition.sub, seed, repeats, text)?;
            }
        }
        HirKind::Capture(capture) => write(&capture.sub, seed, repeats, text)?,
        HirKind::Concat(parts) => {
            parts.iter().try_for_each(|part| write(part, seed, repeats, text))?
        }
        HirKind::Alternation(parts) => {
            write(&parts[seed as usize % parts.len()], seed, repeats, text)?
        }
    }
    (text.len() <= MAX_CHARS).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_matches_its_pattern() {
        let patterns = [
            r"^[A-Z]{3}-\d{4}$",
            r"^[^@\s]+@[^@\s]+\.[a-z]{2,}$",
            r"^#([0-9a-fA-F]{3}|[0-9a-fA-F]{6})$",
            r"^\+[1-9][[:digit:]]{7,14}$",
            r"^[a-z0-9]+(-[a-z0-9]+)*$",
        ];
        for pattern in patterns {
            for (seed, repeats) in [(1, 0), (2, 8)] {
                let text = sample(pattern, seed, repeats).unwrap();
                assert!(regex::Regex::new(pattern).unwrap().is_match(&text), "{pattern}: {text}");
            }
        }
        assert_eq!(sample("(a{4000}){4000}", 1, 1), None);
    }
}
