//! Tokens as PostgreSQL's `scan.l` reads them.

use crate::cursor::{Cursor, continues_word, starts_word};
use crate::token::Kind;

const OPERATOR_CHARACTERS: &[u8] = b"~!@#^&|`?+-*/%<>=";

pub(crate) fn skip_blanks_and_comments(cursor: &mut Cursor<'_>) {
    let mut depth = 0;
    loop {
        if depth == 0 {
            skip_blanks(cursor);
        }
        match cursor.rest() {
            [b'/', b'*', ..] => depth += 1,
            [b'*', b'/', ..] if depth > 0 => depth -= 1,
            [_, ..] if depth > 0 => {
                cursor.at += 1;
                continue;
            }
            _ => return,
        }
        cursor.at += 2;
    }
}

pub(crate) fn token(cursor: &mut Cursor<'_>) -> Option<Kind> {
    Some(match *cursor.rest() {
        [] => return None,
        [b'\'', ..] => {
            cursor.take_quoted(b'\'');
            Kind::String
        }
        [b'e' | b'E', b'\'', ..] => escape_string(cursor),
        [b'"', ..] => Kind::Quoted(quoted_name(cursor)),
        [b'u' | b'U', b'&', b'"', ..] => unicode_name(cursor),
        [b'$', b'0'..=b'9', ..] => {
            cursor.at += 1;
            cursor.take_while(|byte| byte.is_ascii_digit());
            Kind::Placeholder
        }
        [b'$', ..] => dollar_string(cursor),
        // Any letters after a number become a word, as they do up to PostgreSQL 14.
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            cursor.take_number();
            Kind::Number
        }
        [first, ..] if starts_word(first) => {
            cursor.take_word();
            Kind::Word
        }
        [first, ..] if OPERATOR_CHARACTERS.contains(&first) => operator(cursor),
        [b':', b':', ..] => {
            cursor.at += 2;
            Kind::Punctuation
        }
        [_, ..] => {
            cursor.at += 1;
            Kind::Punctuation
        }
    })
}

/// What can stand between the two parts of a string that goes on to the next line.
fn skip_blanks(cursor: &mut Cursor<'_>) {
    loop {
        cursor.take_while(|byte| b" \t\n\r\x0b\x0c".contains(&byte));
        if !cursor.rest().starts_with(b"--") {
            return;
        }
        cursor.take_while(|byte| byte != b'\n' && byte != b'\r');
    }
}

fn quoted_name(cursor: &mut Cursor<'_>) -> String {
    cursor.take_quoted(b'"').replace("\"\"", "\"")
}

/// `E'…'`. A string on the next line continues it, backslashes included.
fn escape_string(cursor: &mut Cursor<'_>) -> Kind {
    cursor.at += 2;
    loop {
        match cursor.rest() {
            [] => return Kind::String,
            [b'\\', _, ..] => cursor.at += 2,
            [b'\'', ..] => {
                cursor.at += 1;
                let end = cursor.at;
                skip_blanks(cursor);
                if !cursor.rest().starts_with(b"'") {
                    cursor.at = end;
                    return Kind::String;
                }
                cursor.at += 1;
            }
            _ => cursor.at += 1,
        }
    }
}

fn dollar_string(cursor: &mut Cursor<'_>) -> Kind {
    let start = cursor.at;
    cursor.at += 1;
    cursor.take_while(|byte| continues_word(byte) && byte != b'$');
    if !cursor.rest().starts_with(b"$") {
        cursor.at = start + 1;
        return Kind::Punctuation;
    }
    cursor.at += 1;
    cursor.take_through(&cursor.sql[start..cursor.at]);
    Kind::String
}

fn operator(cursor: &mut Cursor<'_>) -> Kind {
    cursor.at += 1;
    while let [next, ..] = cursor.rest()
        && OPERATOR_CHARACTERS.contains(next)
        && !matches!(cursor.rest(), [b'-', b'-', ..] | [b'/', b'*', ..])
    {
        cursor.at += 1;
    }
    Kind::Operator
}

/// `U&"d\0061ta"`, or `U&"d!0061ta" UESCAPE '!'`.
fn unicode_name(cursor: &mut Cursor<'_>) -> Kind {
    cursor.at += 2;
    let name = quoted_name(cursor);
    let end = cursor.at;
    skip_blanks_and_comments(cursor);
    let mut escape = '\\';
    if cursor.take_word().eq_ignore_ascii_case("uescape") {
        skip_blanks_and_comments(cursor);
        let [b'\'', given @ 0..=0x7F, b'\'', ..] = *cursor.rest() else {
            return Kind::Undecodable;
        };
        escape = given.into();
        cursor.take_quoted(b'\'');
        // An empty string on the next line would continue it, and hide a bracket that follows.
        skip_blanks(cursor);
        if cursor.rest().starts_with(b"'") {
            return Kind::Undecodable;
        }
    } else {
        cursor.at = end;
    }
    unescape(&name, escape).map_or(Kind::Undecodable, Kind::Quoted)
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
