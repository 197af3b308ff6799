//! Deciding, before a query runs, whether it can do more than read.
//!
//! A read-only transaction lets functions take locks, write WAL, end sessions and read files. So
//! every name in the query is looked up in the catalog, and the views, policies, domains, operators
//! and functions found there are read in turn, until nothing new turns up.

mod functions;
pub(crate) mod lexer;
mod names;
pub(crate) mod statement;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use self::lexer::Token;
pub(crate) use self::names::{Names, array};
use crate::failure::Failure;

/// Finds what some [`Names`] stand for. Each row is the kind, name and body of one thing.
pub(crate) const LOOKUP: &str = include_str!("../sql/lookup.sql");

/// Statements of a function's body that act in spite of a read-only transaction, or end it.
const ACTIONS: [&str; 20] = [
    "analyse",
    "analyze",
    "checkpoint",
    "cluster",
    "copy",
    "deallocate",
    "discard",
    "do",
    "explain",
    "listen",
    "load",
    "lock",
    "notify",
    "prepare",
    "reindex",
    "reset",
    "set",
    "unlisten",
    "vacuum",
    "alter",
];

/// The check of one query.
pub(crate) struct Check<'a> {
    /// The functions that the operator vouches for.
    trusted: &'a [String],
    seen: BTreeSet<Vec<Option<String>>>,
    /// What the query itself names that has a body, for the refusal to name.
    through: Option<String>,
    pub(crate) uses_trusted: bool,
}

impl<'a> Check<'a> {
    pub(crate) fn new(trusted: &'a [String]) -> Self {
        Self { trusted, seen: BTreeSet::new(), through: None, uses_trusted: false }
    }

    /// Judges `names` by the rows of their lookup, and returns the names to look up next.
    pub(crate) fn step(
        &mut self,
        names: &Names,
        found: Vec<Vec<Option<String>>>,
    ) -> Result<Option<Names>, Failure> {
        for name in names.called.iter().chain(&names.dotted) {
            if functions::does_more(name) && !self.trusts(name) {
                return Err(self.refuse(name));
            }
        }
        let mut next = Names::default();
        let mut sources = BTreeSet::new();
        for row in found {
            let [Some(kind), Some(name), body] = row.as_slice() else { continue };
            if self.seen.contains(&row) {
                continue;
            }
            let body = lexer::tokens(body.as_deref().unwrap_or_default());
            match kind.as_str() {
                "object" => {}
                _ if self.trusts(name) => continue,
                "volatile" if !functions::only_reads(name) => return Err(self.refuse(name)),
                "sql" | "plpgsql" if acts(&body, kind == "plpgsql") => {
                    return Err(self.refuse(name));
                }
                _ => {}
            }
            if !body.is_empty() {
                next.add(&body);
                sources.insert(name.clone());
            }
            self.seen.insert(row);
        }
        if self.through.is_none() && !sources.is_empty() {
            self.through = Some(Vec::from_iter(sources).join(" or "));
        }
        Ok((!next.is_empty()).then_some(next))
    }

    fn trusts(&mut self, name: &str) -> bool {
        let trusted = self.trusted.iter().any(|trusted| trusted == name);
        self.uses_trusted |= trusted;
        trusted
    }

    fn refuse(&self, name: &str) -> Failure {
        Failure::Function { name: name.to_owned(), through: self.through.clone() }
    }
}

/// Whether a function's body builds SQL as it runs, or has one of the [`ACTIONS`].
fn acts(body: &[Token], is_plpgsql: bool) -> bool {
    body.iter().enumerate().any(|(index, token)| {
        let starts_statement = index == 0
            || body[index - 1].is(b';')
            || is_plpgsql
                && body[index - 1].is_any(&["begin", "then", "else", "loop", "in", "for"]);
        token.kind == lexer::Kind::Undecodable
            || token.is_any(&["execute"]) && (is_plpgsql || starts_statement)
            || token.is_any(&ACTIONS) && starts_statement
    })
}
