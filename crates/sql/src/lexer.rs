//! Picks a dialect's lexer, and counts brackets.

use crate::cursor::Cursor;
use crate::token::Token;
use crate::{postgres, sqlite};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Sqlite,
    /// With `standard_conforming_strings` on.
    Postgres,
}

impl Dialect {
    /// The tokens of `sql`, without blanks and comments.
    pub fn tokens(self, sql: &str) -> Tokens<'_> {
        Tokens { dialect: self, cursor: Cursor { sql, at: 0 }, depth: 0 }
    }
}

#[derive(Clone)]
pub struct Tokens<'a> {
    pub(crate) dialect: Dialect,
    pub(crate) cursor: Cursor<'a>,
    depth: usize,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let cursor = &mut self.cursor;
        match self.dialect {
            Dialect::Sqlite => sqlite::skip_blanks_and_comments(cursor),
            Dialect::Postgres => postgres::skip_blanks_and_comments(cursor),
        }
        let start = cursor.at;
        let kind = match self.dialect {
            Dialect::Sqlite => sqlite::token(cursor),
            Dialect::Postgres => postgres::token(cursor),
        }?;
        let span = start..cursor.at;
        let text = &cursor.sql[span.clone()];
        let depth = self.depth.saturating_sub(usize::from(text == ")"));
        self.depth = depth + usize::from(text == "(");
        Some(Token { kind, text, span, depth })
    }
}
