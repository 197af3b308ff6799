//! As much of SQL's syntax as it takes to find names and `:parameters` outside strings and comments.

use std::ops::Range;

use crate::param::Value;

/// SQL with `:name` marks, and the value of each.
#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub(crate) sql: String,
    pub(crate) values: Vec<(String, Value)>,
}

/// Where a mark stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// `IN (:name)`
    InBrackets,
    /// `IN :name`
    AfterIn,
    Elsewhere,
}

impl Statement {
    /// The SQL, with each mark replaced by what `write` makes of its name, value and place.
    pub(crate) fn render(&self, mut write: impl FnMut(&str, &Value, Place) -> String) -> String {
        replace_marks(&self.sql, |name, place| {
            let (_, value) = self.values.iter().find(|(known, _)| known == name)?;
            Some(write(name, value, place))
        })
    }
}

/// Marks for which `replacement` gives `None` stay as they are.
pub(crate) fn replace_marks(
    sql: &str,
    mut replacement: impl FnMut(&str, Place) -> Option<String>,
) -> String {
    let tokens = tokens(sql);
    let mut result = String::with_capacity(sql.len());
    let mut copied = 0;
    for (index, token) in tokens.iter().enumerate() {
        let Some(name) = token.mark() else { continue };
        let place = match (&tokens[..index], &tokens[index + 1..]) {
            ([.., last], _) if last.is("IN") => Place::AfterIn,
            ([.., word, open], [close, ..]) if word.is("IN") && open.is("(") && close.is(")") => {
                Place::InBrackets
            }
            _ => Place::Elsewhere,
        };
        if let Some(text) = replacement(name, place) {
            result.push_str(&sql[copied..token.span.start]);
            result.push_str(&text);
            copied = token.span.end;
        }
    }
    result + &sql[copied..]
}

/// The names of the marks, without their colons.
pub(crate) fn marks(sql: &str) -> Vec<&str> {
    tokens(sql).iter().filter_map(Token::mark).collect()
}

/// Whether the statement is an `INSERT`, `REPLACE`, `UPDATE` or `DELETE`, and which token says so.
pub(crate) fn write_verb(tokens: &[Token<'_>]) -> Option<usize> {
    const WRITES: [&str; 4] = ["INSERT", "REPLACE", "UPDATE", "DELETE"];
    if !tokens.first()?.is("WITH") {
        return tokens[0].is_any(&WRITES).then_some(0);
    }
    // The verb follows the closing bracket of the last common table expression.
    let is_verb = |token: &Token<'_>| token.is_any(&WRITES) || token.is_any(&["SELECT", "VALUES"]);
    let verb = (1..tokens.len())
        .find(|&at| tokens[at].depth == 0 && tokens[at - 1].is(")") && is_verb(&tokens[at]))?;
    tokens[verb].is_any(&WRITES).then_some(verb)
}

/// The statement without a final semicolon or comment, so that it can go in brackets.
pub(crate) fn trimmed(sql: &str) -> &str {
    let end = tokens(sql).iter().rfind(|token| !token.is(";")).map_or(0, |token| token.span.end);
    &sql[..end]
}

pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

#[derive(Debug)]
pub(crate) struct Token<'a> {
    pub(crate) text: &'a str,
    pub(crate) span: Range<usize>,
    /// How many brackets are open around it. A bracket is not inside itself.
    pub(crate) depth: usize,
}

impl<'a> Token<'a> {
    /// Whether it is this keyword or sign.
    pub(crate) fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub(crate) fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub(crate) fn is_word(&self) -> bool {
        self.text.starts_with(is_word_char)
    }

    /// The name that it could be. SQLite takes even a 'string' for one, where a name must stand.
    pub(crate) fn name(&self) -> String {
        match self.text.chars().next() {
            Some(quote @ ('"' | '`' | '\'')) => {
                let inner = self.text[1..].strip_suffix(quote).unwrap_or_default();
                inner.replace(&format!("{quote}{quote}"), &quote.to_string())
            }
            Some('[') => self.text[1..].trim_end_matches(']').to_owned(),
            _ => self.text.to_owned(),
        }
    }

    pub(crate) fn names(&self, name: &str) -> bool {
        self.name().eq_ignore_ascii_case(name)
    }

    fn mark(&self) -> Option<&'a str> {
        self.text.strip_prefix(':').filter(|name| name.starts_with(is_word_char))
    }
}

pub(crate) fn tokens(sql: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    let mut depth = 0_usize;
    while let Some(first) = sql[start..].chars().next() {
        let rest = &sql[start..];
        let span = start..start + token_length(rest, first);
        start = span.end;
        if is_space(first) || rest.starts_with("--") || rest.starts_with("/*") {
            continue;
        }
        depth = depth.saturating_sub(usize::from(first == ')'));
        tokens.push(Token { text: &sql[span.clone()], span, depth });
        depth += usize::from(first == '(');
    }
    tokens
}

fn token_length(rest: &str, first: char) -> usize {
    let through = |from: usize, end: &str| {
        rest[from..].find(end).map_or(rest.len(), |found| from + found + end.len())
    };
    let word_from = |from: usize| {
        rest[from..].find(|c| !is_word_char(c)).map_or(rest.len(), |found| from + found)
    };
    match first {
        '-' if rest.starts_with("--") => through(2, "\n"),
        '/' if rest.starts_with("/*") => through(2, "*/"),
        '-' if rest.starts_with("->") => 2,
        ':' if rest.starts_with("::") => 2,
        ':' => word_from(1),
        '\'' | '"' | '`' => {
            let quote = &rest[..1];
            let mut end = through(1, quote);
            while rest[end..].starts_with(quote) {
                end = through(end + 1, quote);
            }
            end
        }
        // With a mark in them, brackets are an array and not a name.
        '[' if !rest[..through(1, "]")].contains(':') => through(1, "]"),
        _ if is_space(first) => first.len_utf8(),
        _ if is_word_char(first) => word_from(0),
        _ => 1,
    }
}

/// SQLite reads a byte order mark before a token as a space.
fn is_space(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\u{feff}'
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_in_a_string_a_name_a_comment_or_a_cast_is_no_mark() {
        let sql = "SELECT ':a''s :b', \"x:c\", y::text, :é_1 -- :d\n/* :e */ FROM t WHERE z=:f";
        assert_eq!(marks(sql), ["é_1", "f"]);
    }

    #[test]
    fn the_verb_is_found_past_common_table_expressions() {
        let writes = |sql| write_verb(&tokens(sql)).is_some();
        assert!(writes("/* x */ update t SET a = 1"));
        assert!(writes("WITH a(b) AS (SELECT 1), c AS (VALUES (2)) DELETE FROM t"));
        assert!(!writes("WITH replace AS (SELECT 1) SELECT (1), replace('a', 'b', 'c')"));
        assert!(!writes("EXPLAIN DELETE FROM t") && !writes(""));
    }
}
