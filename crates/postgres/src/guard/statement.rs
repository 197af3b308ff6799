//! What sort of statement a text is.

use blastradius_sql::{Kind, Token};

use crate::failure::Failure;

const QUERIES: [&str; 4] = ["select", "with", "values", "table"];

const TRANSACTIONS: [&str; 8] =
    ["begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release"];

/// A statement that a read-only transaction keeps from writing.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Read {
    Query,
    Show,
    /// With the offset at which the explained statement starts.
    Explain(usize),
}

/// The tokens of the one statement in a text.
pub(crate) fn only<'a, 't>(tokens: &'a [Token<'t>]) -> Result<&'a [Token<'t>], Failure> {
    if tokens.iter().any(|token| token.kind == Kind::Undecodable) {
        return Err(Failure::Undecodable);
    }
    let mut statements = tokens.split(|token| token.is(";")).filter(|one| !one.is_empty());
    match (statements.next(), statements.next()) {
        (None, _) => Err(Failure::Empty),
        (Some(statement), None) => Ok(statement),
        (Some(_), Some(_)) => Err(Failure::Several),
    }
}

impl Read {
    /// Every other statement is refused, since many act in spite of a read-only transaction.
    pub(crate) fn of(statement: &[Token<'_>]) -> Result<Self, Failure> {
        match statement {
            _ if is_query(statement) => Ok(Self::Query),
            [first, ..] if first.is("show") => Ok(Self::Show),
            [first, rest @ ..] if first.is("explain") => match without_options(rest) {
                explained @ [start, ..] if is_query(explained) => {
                    Ok(Self::Explain(start.span.start))
                }
                _ => Err(Failure::NotARead),
            },
            [first, ..] if first.is_any(&TRANSACTIONS) => Err(Failure::Transaction),
            _ => Err(Failure::NotARead),
        }
    }
}

/// Whether it is a query or a `CALL`, and so could have a routine write.
pub(crate) fn is_call(statement: &[Token<'_>]) -> bool {
    is_query(statement) || statement.first().is_some_and(|first| first.is("call"))
}

fn is_query(tokens: &[Token<'_>]) -> bool {
    tokens.iter().find(|token| !token.is("(")).is_some_and(|first| first.is_any(&QUERIES))
}

fn without_options<'a, 't>(tokens: &'a [Token<'t>]) -> &'a [Token<'t>] {
    let options = match tokens {
        [first, ..] if first.is("(") && !is_query(tokens) => {
            tokens.iter().position(|token| token.is(")")).map_or(0, |close| close + 1)
        }
        _ => tokens.iter().take_while(|t| t.is_any(&["analyze", "analyse", "verbose"])).count(),
    };
    &tokens[options..]
}
