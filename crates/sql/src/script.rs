//! Cutting a script into statements, as `psql` and `sqlite3` do.

use crate::lexer::{Dialect, Tokens};
use crate::token::Token;

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// A statement, without its semicolon.
    Sql(&'a str),
    /// PostgreSQL's `COPY … FROM stdin`, and the lines that follow it.
    Copy(&'a str, &'a str),
    /// A line for the shell, such as `\connect shop` or `.mode csv`: its name, and the rest.
    Command(&'a str, &'a str),
}

/// Gives each piece with its offset.
pub struct Pieces<'a>(Tokens<'a>);

impl<'a> Pieces<'a> {
    pub fn new(dialect: Dialect, script: &'a str) -> Self {
        Self(dialect.tokens(script))
    }

    /// Up to a semicolon that is outside brackets, and outside a routine's or a trigger's body.
    fn statement(&mut self, first: Token<'a>) -> Piece<'a> {
        let (start, outside) = (first.span.start, first.depth);
        let (is_create, is_copy) = (first.is("CREATE"), first.is("COPY"));
        let mut blocks = 0;
        let mut reads_stdin = false;
        let dialect = self.0.dialect;
        let mut last = first;
        for (index, token) in self.0.by_ref().enumerate() {
            if token.is(";") && token.depth <= outside && blocks == 0 {
                break;
            }
            blocks += match dialect {
                Dialect::Sqlite if is_create && index < 2 && token.is("TRIGGER") => {
                    i32::from(last.is_any(&["CREATE", "TEMP", "TEMPORARY"]))
                }
                Dialect::Sqlite => -i32::from(blocks > 0 && last.is(";") && token.is("END")),
                Dialect::Postgres if last.is("BEGIN") && token.is("ATOMIC") => 1,
                Dialect::Postgres if blocks == 0 => 0,
                Dialect::Postgres => i32::from(token.is("CASE")) - i32::from(token.is("END")),
            };
            reads_stdin |= last.is("FROM") && token.is("STDIN") && token.depth == outside;
            last = token;
        }
        let sql = &self.0.cursor.sql[start..last.span.end];
        if is_copy && reads_stdin { Piece::Copy(sql, self.copied_lines()) } else { Piece::Sql(sql) }
    }

    /// From the next line to one that holds only `\.`.
    fn copied_lines(&mut self) -> &'a str {
        let cursor = &mut self.0.cursor;
        cursor.take_through("\n");
        let start = cursor.at;
        while !cursor.rest().is_empty() {
            let line = cursor.at;
            if cursor.take_through("\n").trim_end_matches('\r') == "\\." {
                return &cursor.sql[start..line];
            }
        }
        &cursor.sql[start..]
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = (usize, Piece<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let first = self.0.find(|token| !token.is(";"))?;
        let start = first.span.start;
        let command_sign = match self.0.dialect {
            Dialect::Sqlite => ".",
            Dialect::Postgres => "\\",
        };
        if first.is(command_sign) {
            let name = self.0.cursor.take_word();
            return Some((start, Piece::Command(name, self.0.cursor.take_through("\n").trim())));
        }
        Some((start, self.statement(first)))
    }
}
