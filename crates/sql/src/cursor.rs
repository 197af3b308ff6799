//! A place in a text, and the moves that both lexers make.

#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    pub(crate) sql: &'a str,
    pub(crate) at: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.sql.as_bytes()[self.at..]
    }

    /// `test` must treat all bytes outside ASCII alike.
    pub(crate) fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|byte| test(**byte)).count();
        &self.sql[start..self.at]
    }

    /// Moves past the next `end`, or to the end of the text, and gives what came before it.
    pub(crate) fn take_through(&mut self, end: &str) -> &'a str {
        let rest = &self.sql[self.at..];
        let (before, after) = rest.split_once(end).unwrap_or((rest, ""));
        self.at = self.sql.len() - after.len();
        before
    }

    /// From an opening quote to its closing one. Between them, a doubled one stands for itself.
    pub(crate) fn take_quoted(&mut self, quote: u8) -> &'a str {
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

    pub(crate) fn take_word(&mut self) -> &'a str {
        self.take_while(continues_word)
    }

    /// Digits, a fraction and an exponent.
    pub(crate) fn take_number(&mut self) {
        self.take_while(|byte| byte.is_ascii_digit());
        if self.rest().starts_with(b".") && !self.rest().starts_with(b"..") {
            self.at += 1;
            self.take_while(|byte| byte.is_ascii_digit());
        }
        match self.rest() {
            [b'e' | b'E', b'0'..=b'9', ..] => self.at += 1,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => self.at += 2,
            _ => return,
        }
        self.take_while(|byte| byte.is_ascii_digit());
    }
}

pub(crate) fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

pub(crate) fn continues_word(byte: u8) -> bool {
    starts_word(byte) || byte.is_ascii_digit() || byte == b'$'
}
