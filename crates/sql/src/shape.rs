//! What can be told of a statement without parsing it.

use crate::lexer::Dialect;
use crate::token::Token;

/// Which token makes the statement an `INSERT`, `REPLACE`, `UPDATE`, `DELETE` or `MERGE`, if any.
pub fn write_verb(tokens: &[Token<'_>]) -> Option<usize> {
    const WRITES: [&str; 5] = ["INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE"];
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
pub fn trimmed(dialect: Dialect, sql: &str) -> &str {
    let last = dialect.tokens(sql).filter(|token| !token.is(";")).last();
    &sql[..last.map_or(0, |token| token.span.end)]
}

/// Whether `sql` stays inside brackets that are put around it, with the closing one on a new line.
pub fn is_one_expression(dialect: Dialect, sql: &str) -> bool {
    let enclosed = format!("({sql}\n)");
    let mut rest = dialect.tokens(&enclosed).skip(1);
    let end = rest.find(|token| token.depth == 0 || token.is(";"));
    end.is_some_and(|token| token.is(")") && token.span.end == enclosed.len())
}
