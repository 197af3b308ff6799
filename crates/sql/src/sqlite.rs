//! Tokens as SQLite's `tokenize.c` reads them.

use crate::cursor::{Cursor, continues_word, starts_word};
use crate::token::Kind;

/// The longest first.
const OPERATORS: [&str; 10] = ["->>", "->", "||", "<<", ">>", "<=", ">=", "<>", "!=", "=="];

pub(crate) fn skip_blanks_and_comments(cursor: &mut Cursor<'_>) {
    loop {
        match cursor.rest() {
            [byte, ..] if is_blank(*byte) => cursor.at += 1,
            // A byte order mark before a token is a space.
            [0xEF, 0xBB, 0xBF, ..] => cursor.at += 3,
            [b'-', b'-', ..] => _ = cursor.take_through("\n"),
            [b'/', b'*', ..] => {
                cursor.at += 2;
                cursor.take_through("*/");
            }
            _ => return,
        }
    }
}

pub(crate) fn token(cursor: &mut Cursor<'_>) -> Option<Kind> {
    Some(match *cursor.rest() {
        [] => return None,
        [b'\'', ..] => {
            cursor.take_quoted(b'\'');
            Kind::String
        }
        [b'x' | b'X', b'\'', ..] => {
            cursor.at += 2;
            cursor.take_through("'");
            Kind::String
        }
        [b'"', ..] => Kind::Quoted(cursor.take_quoted(b'"').replace("\"\"", "\"")),
        [b'`', ..] => Kind::Quoted(cursor.take_quoted(b'`').replace("``", "`")),
        [b'[', ..] => {
            cursor.at += 1;
            Kind::Quoted(cursor.take_through("]").to_owned())
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            cursor.take_number();
            cursor.take_word();
            Kind::Number
        }
        [b'?', ..] => {
            cursor.at += 1;
            cursor.take_while(|byte| byte.is_ascii_digit());
            Kind::Placeholder
        }
        [b':' | b'@' | b'$' | b'#', ..] => named_placeholder(cursor),
        [first, ..] if starts_word(first) => {
            cursor.take_word();
            Kind::Word
        }
        [first, ..] if b"+-*/%<>=!|&~".contains(&first) => {
            let long = OPERATORS.iter().find(|sign| cursor.rest().starts_with(sign.as_bytes()));
            cursor.at += long.map_or(1, |sign| sign.len());
            Kind::Operator
        }
        [_, ..] => {
            cursor.at += 1;
            Kind::Punctuation
        }
    })
}

/// As in Tcl, the name can hold `::`, and end in brackets that hold anything but a space.
fn named_placeholder(cursor: &mut Cursor<'_>) -> Kind {
    let start = cursor.at;
    cursor.at += 1;
    let mut is_named = false;
    loop {
        match *cursor.rest() {
            [byte, ..] if continues_word(byte) => is_named = !cursor.take_word().is_empty(),
            [b':', b':', ..] => cursor.at += 2,
            [b'(', ..] if is_named => {
                cursor.take_while(|byte| byte != b')' && !is_blank(byte));
                cursor.at += usize::from(cursor.rest().starts_with(b")"));
                return Kind::Placeholder;
            }
            _ if is_named => return Kind::Placeholder,
            // No SQL of SQLite's, but a cast that was written for PostgreSQL is no parameter.
            [b':', ..] if cursor.at == start + 1 => {
                cursor.at += 1;
                return Kind::Punctuation;
            }
            _ => return Kind::Punctuation,
        }
    }
}

fn is_blank(byte: u8) -> bool {
    b" \t\n\r\x0b\x0c".contains(&byte)
}
