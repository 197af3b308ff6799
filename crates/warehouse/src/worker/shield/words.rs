//! Finding the names in a definition.
//!
//! SQLite does not say what a generated column or a trigger depends on. Any token that spells a
//! name is taken for that name, strings included, so the mistakes hide too much and never too little.

#[derive(Debug, PartialEq)]
enum Token {
    /// A keyword, name, number or string: in lower case, and without its quotes.
    Word(String),
    Sign(char),
}

/// The words of `sql`, and `*`, which can stand for any column.
pub(super) fn words(sql: &str) -> Vec<String> {
    let word = |token| match token {
        Token::Word(word) => Some(word),
        Token::Sign('*') => Some("*".to_owned()),
        Token::Sign(_) => None,
    };
    tokens(sql).into_iter().filter_map(word).collect()
}

/// The words of each column and constraint of a `CREATE TABLE`, in order.
pub(super) fn definitions(sql: &str) -> Vec<Vec<String>> {
    let mut definitions: Vec<Vec<String>> = Vec::new();
    let mut depth = 0;
    for token in tokens(sql) {
        match token {
            Token::Sign('(') => {
                if depth == 0 {
                    definitions.push(Vec::new());
                }
                depth += 1;
            }
            Token::Sign(')') => depth -= 1,
            Token::Sign(',') if depth == 1 => definitions.push(Vec::new()),
            Token::Word(word) if depth > 0 => {
                definitions.last_mut().into_iter().for_each(|last| last.push(word.clone()));
            }
            _ => {}
        }
    }
    definitions
}

/// Whether `sql` stays inside brackets that are put around it.
pub(super) fn is_one_expression(sql: &str) -> bool {
    let mut depth = 0;
    tokens(sql).into_iter().all(|token| {
        match token {
            Token::Sign('(') => depth += 1,
            Token::Sign(')') => depth -= 1,
            _ => {}
        }
        depth >= 0
    })
}

pub(super) fn has_collate(sql: &str) -> bool {
    sql.as_bytes().windows(7).any(|part| part.eq_ignore_ascii_case(b"collate"))
}

/// Follows <https://sqlite.org/lang_keywords.html> and <https://sqlite.org/lang_comment.html>.
fn tokens(sql: &str) -> Vec<Token> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii();
    let mut tokens = Vec::new();
    let mut rest = sql;
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        rest = match first {
            '-' if after.starts_with('-') => split(after, "\n").1,
            '/' if after.starts_with('*') => split(&after[1..], "*/").1,
            // SQLite reads a byte order mark before a token as a space.
            '\u{feff}' => after,
            '[' | '\'' | '"' | '`' => {
                let (word, rest) = quoted(after, first);
                tokens.push(Token::Word(word.to_ascii_lowercase()));
                rest
            }
            _ if in_word(first) => {
                let (word, rest) = rest.split_at(rest.find(|c| !in_word(c)).unwrap_or(rest.len()));
                tokens.push(Token::Word(word.to_ascii_lowercase()));
                rest
            }
            _ => {
                tokens.push(Token::Sign(first));
                after
            }
        };
    }
    tokens
}

/// The text up to the closing quote, and what follows it.
fn quoted(text: &str, opening: char) -> (String, &str) {
    let closing = if opening == '[' { "]".to_owned() } else { opening.to_string() };
    let (start, mut rest) = split(text, &closing);
    let mut word = start.to_owned();
    while let Some(doubled) = rest.strip_prefix(opening).filter(|_| opening != '[') {
        let (more, after) = split(doubled, &closing);
        word.extend([&closing, more]);
        rest = after;
    }
    (word, rest)
}

fn split<'a>(text: &'a str, end: &str) -> (&'a str, &'a str) {
    text.split_once(end).unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_comments_cannot_disguise_a_name_or_end_a_definition() {
        let sql = "CREATE TABLE \"t(\"(\"a,\"\"B\" INT(1, 2) DEFAULT ')', -- x, y
            [c d] AS (f(`a,\"b`, /* , */ \u{feff}É)))";
        let expected =
            [vec!["a,\"b", "int", "1", "2", "default", ")"], vec!["c d", "as", "f", "a,\"b", "É"]];
        assert_eq!(definitions(sql), expected);
    }
}
