//! `:name` parameters, outside strings, quoted names and comments.

use std::ops::Range;

use crate::lexer::Dialect;
use crate::token::{Kind, Token};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter<'a> {
    /// Without its colon.
    pub name: &'a str,
    /// With its colon.
    pub span: Range<usize>,
    pub place: Place,
}

/// Where a parameter stands, which decides whether it can be a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// `IN (:name)`
    InBrackets,
    /// `IN :name`
    AfterIn,
    Elsewhere,
}

/// Every use of a parameter, in order.
pub fn parameters(dialect: Dialect, sql: &str) -> Vec<Parameter<'_>> {
    let tokens: Vec<Token<'_>> = dialect.tokens(sql).collect();
    let mut found = Vec::new();
    let mut subscripts = 0_usize;
    for (index, token) in tokens.iter().enumerate() {
        subscripts += usize::from(token.is("["));
        subscripts = subscripts.saturating_sub(usize::from(token.is("]")));
        let before = &tokens[..index];
        let (end, after) = match &tokens[index + 1..] {
            after if token.kind == Kind::Placeholder && token.text.starts_with(':') => {
                (token.span.end, after)
            }
            [word, after @ ..] if token.is(":") && word.kind == Kind::Word => {
                let is_slice = subscripts > 0 && before.last().is_some_and(ends_operand);
                if is_slice || word.span.start != token.span.end {
                    continue;
                }
                (word.span.end, after)
            }
            _ => continue,
        };
        let place = match (before, after) {
            ([.., last], _) if last.is("IN") => Place::AfterIn,
            ([.., word, open], [close, ..]) if word.is("IN") && open.is("(") && close.is(")") => {
                Place::InBrackets
            }
            _ => Place::Elsewhere,
        };
        let span = token.span.start..end;
        found.push(Parameter { name: &sql[span.start + 1..end], span, place });
    }
    found
}

/// Whether a colon after this, in square brackets, parts the two bounds of a slice: `a[1:n]`.
fn ends_operand(token: &Token<'_>) -> bool {
    const BEFORE_OPERAND: [&str; 8] = ["CASE", "WHEN", "THEN", "ELSE", "AND", "OR", "NOT", "IN"];
    match token.kind {
        Kind::Operator => false,
        Kind::Punctuation => token.is_any(&[")", "]"]),
        _ => !token.is_any(&BEFORE_OPERAND),
    }
}

/// Parameters for which `replacement` gives `None` stay as they are.
pub fn replace_parameters(
    dialect: Dialect,
    sql: &str,
    mut replacement: impl FnMut(&str, Place) -> Option<String>,
) -> String {
    let mut result = String::with_capacity(sql.len());
    let mut copied = 0;
    for parameter in parameters(dialect, sql) {
        if let Some(text) = replacement(parameter.name, parameter.place) {
            result.push_str(&sql[copied..parameter.span.start]);
            // `LIMIT:n` must not become the one word `LIMIT$1`.
            if result.ends_with(|last: char| last.is_alphanumeric() || last == '_') {
                result.push(' ');
            }
            result.push_str(&text);
            copied = parameter.span.end;
        }
    }
    result + &sql[copied..]
}
