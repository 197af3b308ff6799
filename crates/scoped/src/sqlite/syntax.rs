//! What a write's text shows: the table that it changes, and the names in it.

use blastradius_sql::{Dialect, Token, write_verb};

pub(super) fn tokens(sql: &str) -> Vec<Token<'_>> {
    Dialect::Sqlite.tokens(sql).collect()
}

/// The name that a token could be. SQLite takes even a 'string' for one, where a name must stand.
pub(super) fn name_of(token: &Token<'_>) -> Option<String> {
    token.name().or_else(|| token.string())
}

pub(super) fn names(token: &Token<'_>, name: &str) -> bool {
    name_of(token).is_some_and(|own| own.eq_ignore_ascii_case(name))
}

/// The table that a statement changes.
pub(super) struct Target {
    pub(super) name: String,
    /// The tokens of its name, with any schema.
    pub(super) first: usize,
    pub(super) last: usize,
    pub(super) is_insert: bool,
}

impl Target {
    pub(super) fn find(tokens: &[Token<'_>]) -> Option<Self> {
        let verb = write_verb(tokens)?;
        let mut first = verb + 1;
        if tokens.get(first)?.is("OR") {
            first += 2;
        }
        if tokens.get(first)?.is_any(&["INTO", "FROM"]) {
            first += 1;
        }
        let last =
            if tokens.get(first + 1).is_some_and(|next| next.is(".")) { first + 2 } else { first };
        let is_insert = tokens[verb].is_any(&["INSERT", "REPLACE"]);
        Some(Self { name: name_of(tokens.get(last)?)?, first, last, is_insert })
    }
}

/// Whether the token is the `name` of `name AS (…)` or `name(columns) AS (…)`.
pub(super) fn names_a_common_table(tokens: &[Token<'_>], index: usize) -> bool {
    let depth = tokens[index].depth;
    let beside = tokens[index + 1..].iter().filter(|token| token.depth <= depth).take(4);
    match beside.collect::<Vec<_>>()[..] {
        [open, _, word, next] if open.is("(") => starts_a_body(word, next),
        [word, next, ..] => starts_a_body(word, next),
        _ => false,
    }
}

fn starts_a_body(word: &Token<'_>, next: &Token<'_>) -> bool {
    word.is("AS") && next.is_any(&["(", "NOT", "MATERIALIZED"])
}

/// The keyword, not the function.
pub(super) fn has_replace(sql: &str) -> bool {
    tokens(sql).windows(2).any(|pair| pair[0].is("REPLACE") && !pair[1].is("("))
}
