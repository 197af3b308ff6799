//! Splitting SQL into tokens as PostgreSQL's `scan.l` does, with `standard_conforming_strings` on.
//!
//! What matters is to agree with the server on what is code and what is a string or a comment. Text
//! that the server would reject may be split in any way.

use std::ops::Range;

const OPERATOR_CHARACTERS: &[u8] = b"~!@#^&|`?+-*/%<>=";

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword or a name without quotes, in lower case.
    Word(String),
    /// A name in double quotes, decoded.
    Quoted(String),
    /// A name in quotes whose escapes cannot be decoded.
    Undecodable,
    Operator(String),
    /// A string or a number.
    Literal,
    /// `$1`
    Parameter,
    Punctuation(u8),
}

#[derive(Debug)]
pub(crate) struct Token {
    pub(crate) kind: Kind,
    pub(crate) span: Range<usize>,
}

impl Token {
    pub(crate) fn is_any(&self, keywords: &[&str]) -> bool {
        matches!(&self.kind, Kind::Word(word) if keywords.contains(&word.as_str()))
    }

    pub(crate) fn is(&self, punctuation: u8) -> bool {
        self.kind == Kind::Punctuation(punctuation)
    }
}

pub(crate) fn tokens(sql: &str) -> Vec<Token> {
    let mut lexer = Lexer { sql, at: 0 };
    let mut tokens = Vec::new();
    loop {
        lexer.skip_blanks_and_comments();
        let start = lexer.at;
        let Some(kind) = lexer.token() else { return tokens };
        tokens.push(Token { kind, span: start..lexer.at });
    }
}

struct Lexer<'a> {
    sql: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn token(&mut self) -> Option<Kind> {
        Some(match *self.rest() {
            [] => return None,
            [b'\'', ..] => {
                self.quoted(b'\'');
                Kind::Literal
            }
            [b'e' | b'E', b'\'', ..] => self.escape_string(),
            [b'"', ..] => Kind::Quoted(self.quoted(b'"').replace("\"\"", "\"")),
            [b'u' | b'U', b'&', b'"', ..] => self.unicode_name(),
            [b'$', b'0'..=b'9', ..] => {
                self.at += 1;
                self.take_while(|byte| byte.is_ascii_digit());
                Kind::Parameter
            }
            [b'$', ..] => self.dollar_string(),
            [b'0'..=b'9', ..] => self.number(),
            [first, ..] if starts_word(first) => {
                let word = self.take_while(|byte| continues_word(byte) || byte == b'$');
                Kind::Word(word.to_ascii_lowercase())
            }
            [first, ..] if OPERATOR_CHARACTERS.contains(&first) => self.operator(),
            [other, ..] => {
                self.at += 1;
                Kind::Punctuation(other)
            }
        })
    }

    fn rest(&self) -> &'a [u8] {
        self.sql.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// `test` must treat all bytes outside ASCII alike.
    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|byte| test(**byte)).count();
        &self.sql[start..self.at]
    }

    fn skip_blanks(&mut self) {
        loop {
            self.take_while(|byte| b" \t\n\r\x0b\x0c".contains(&byte));
            if !self.rest().starts_with(b"--") {
                return;
            }
            self.take_while(|byte| byte != b'\n' && byte != b'\r');
        }
    }

    fn skip_blanks_and_comments(&mut self) {
        let mut depth = 0;
        loop {
            if depth == 0 {
                self.skip_blanks();
            }
            match self.rest() {
                [b'/', b'*', ..] => depth += 1,
                [b'*', b'/', ..] if depth > 0 => depth -= 1,
                [_, ..] if depth > 0 => {
                    self.at += 1;
                    continue;
                }
                _ => return,
            }
            self.at += 2;
        }
    }

    /// What is between two quotes, in which a doubled one stands for itself.
    fn quoted(&mut self, quote: u8) -> &'a str {
        self.at += 1;
        let start = self.at;
        loop {
            self.take_while(|byte| byte != quote);
            if !self.rest().starts_with(&[quote, quote]) {
                let text = &self.sql[start..self.at];
                self.at = self.sql.len().min(self.at + 1);
                return text;
            }
            self.at += 2;
        }
    }

    /// `E'…'`. A string on the next line continues it, backslashes included.
    fn escape_string(&mut self) -> Kind {
        self.at += 2;
        loop {
            match self.rest() {
                [] => return Kind::Literal,
                [b'\\', _, ..] => self.at += 2,
                [b'\'', ..] => {
                    self.at += 1;
                    let end = self.at;
                    self.skip_blanks();
                    if !self.rest().starts_with(b"'") {
                        self.at = end;
                        return Kind::Literal;
                    }
                    self.at += 1;
                }
                _ => self.at += 1,
            }
        }
    }

    fn dollar_string(&mut self) -> Kind {
        let start = self.at;
        self.at += 1;
        self.take_while(continues_word);
        if !self.rest().starts_with(b"$") {
            self.at = start + 1;
            return Kind::Punctuation(b'$');
        }
        self.at += 1;
        let tag = &self.sql[start..self.at];
        let end = self.sql[self.at..].find(tag);
        self.at = end.map_or(self.sql.len(), |end| self.at + end + tag.len());
        Kind::Literal
    }

    /// Any letters after it become a word, as they do up to PostgreSQL 14.
    fn number(&mut self) -> Kind {
        self.take_while(|byte| byte.is_ascii_digit());
        if let [b'e' | b'E', b'0'..=b'9', ..] = self.rest() {
            self.at += 1;
            self.take_while(|byte| byte.is_ascii_digit());
        }
        Kind::Literal
    }

    fn operator(&mut self) -> Kind {
        let start = self.at;
        self.at += 1;
        while let [next, ..] = self.rest()
            && OPERATOR_CHARACTERS.contains(next)
            && !matches!(self.rest(), [b'-', b'-', ..] | [b'/', b'*', ..])
        {
            self.at += 1;
        }
        Kind::Operator(self.sql[start..self.at].to_owned())
    }

    /// `U&"d\0061ta"`, or `U&"d!0061ta" UESCAPE '!'`.
    fn unicode_name(&mut self) -> Kind {
        self.at += 2;
        let name = self.quoted(b'"').replace("\"\"", "\"");
        let end = self.at;
        self.skip_blanks_and_comments();
        let mut escape = '\\';
        if self.take_while(|b| continues_word(b) || b == b'$').eq_ignore_ascii_case("uescape") {
            self.skip_blanks_and_comments();
            let [b'\'', given @ 0..=0x7F, b'\'', ..] = *self.rest() else {
                return Kind::Undecodable;
            };
            escape = given.into();
            self.quoted(b'\'');
            // An empty string on the next line would continue it, and hide a bracket that follows.
            self.skip_blanks();
            if self.rest().starts_with(b"'") {
                return Kind::Undecodable;
            }
        } else {
            self.at = end;
        }
        unescape(&name, escape).map_or(Kind::Undecodable, Kind::Quoted)
    }
}

fn unescape(mut rest: &str, escape: char) -> Option<String> {
    let mut units = Vec::new();
    while let Some((plain, escaped)) = rest.split_once(escape) {
        units.extend(plain.encode_utf16());
        if let Some(after) = escaped.strip_prefix(escape) {
            units.push(escape as u16);
            rest = after;
            continue;
        }
        let digits;
        (digits, rest) = match escaped.strip_prefix('+') {
            Some(long) => long.split_at_checked(6)?,
            None => escaped.split_at_checked(4)?,
        };
        let code = u32::from_str_radix(digits, 16).ok()?;
        match u16::try_from(code) {
            Ok(unit) => units.push(unit),
            Err(_) => units.extend(char::from_u32(code)?.encode_utf16(&mut [0; 2]).iter()),
        }
    }
    units.extend(rest.encode_utf16());
    String::from_utf16(&units).ok()
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

fn continues_word(byte: u8) -> bool {
    starts_word(byte) || byte.is_ascii_digit()
}
