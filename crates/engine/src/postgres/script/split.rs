//! Cutting a script into statements, as `psql` does.

use blastradius_base::text::pattern;

#[derive(Debug, PartialEq)]
pub(super) enum Piece<'a> {
    Sql(&'a str),
    /// `COPY … FROM stdin`, and the lines that follow it.
    Copy(&'a str, &'a str),
    /// One of `psql`'s own commands, such as `\restrict`, without its arguments.
    Command(&'a str),
}

/// Gives each piece with its offset.
pub(super) struct Pieces<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Pieces<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Moves past the next `end`, or to the end of the text.
    fn pass(&mut self, end: &str) {
        let found = self.text[self.at..].find(end);
        self.at = found.map_or(self.text.len(), |place| self.at + place + end.len());
    }

    /// Says whether there was any.
    fn pass_space_or_comment(&mut self) -> bool {
        match self.rest() {
            [byte, ..] if byte.is_ascii_whitespace() => self.at += 1,
            [b'-', b'-', ..] => self.pass("\n"),
            [b'/', b'*', ..] => self.pass_nested_comment(),
            _ => return false,
        }
        true
    }

    fn pass_nested_comment(&mut self) {
        let mut depth = 0;
        loop {
            let (change, length) = match self.rest() {
                [] => return,
                [b'/', b'*', ..] => (1, 2),
                [b'*', b'/', ..] => (-1, 2),
                _ => (0, 1),
            };
            depth += change;
            self.at += length;
            if depth == 0 {
                return;
            }
        }
    }

    /// From just after the opening quote of an `E'…'`.
    fn pass_escaped_literal(&mut self) {
        loop {
            match self.rest() {
                [] => return,
                [b'\\', _, ..] | [b'\'', b'\'', ..] => self.at += 2,
                [b'\'', ..] => return self.at += 1,
                _ => self.at += 1,
            }
        }
    }

    fn pass_word(&mut self) -> &'a str {
        let start = self.at;
        let is_part = |byte: &&u8| is_letter(**byte) || **byte == b'$';
        self.at += self.rest().iter().take_while(is_part).count();
        &self.text[start..self.at]
    }

    fn pass_dollar_quote(&mut self) {
        let length = self.rest()[1..].iter().take_while(|byte| is_letter(**byte)).count();
        let tag = self.text.get(self.at..self.at + length + 2).filter(|tag| tag.ends_with('$'));
        match tag.filter(|tag| !tag.as_bytes()[1].is_ascii_digit()) {
            Some(tag) => {
                self.at += tag.len();
                self.pass(tag);
            }
            None => self.at += 1,
        }
    }

    /// Up to a semicolon that is outside brackets, and outside a routine's `BEGIN ATOMIC … END`.
    fn statement(&mut self) -> &'a str {
        let start = self.at;
        let mut brackets = 0;
        let mut blocks = 0;
        let mut last_word = "";
        while let Some(&byte) = self.rest().first() {
            match byte {
                _ if self.pass_space_or_comment() => {}
                b';' if brackets <= 0 && blocks == 0 => break,
                b'$' => self.pass_dollar_quote(),
                _ if is_letter(byte) => {
                    let word = self.pass_word();
                    let is = |other: &str| word.eq_ignore_ascii_case(other);
                    if is("e") && self.rest().starts_with(b"'") {
                        self.at += 1;
                        self.pass_escaped_literal();
                    } else if is("atomic") && last_word.eq_ignore_ascii_case("begin") {
                        blocks += 1;
                    } else if blocks > 0 {
                        blocks += i32::from(is("case")) - i32::from(is("end"));
                    }
                    last_word = word;
                }
                _ => {
                    self.at += 1;
                    match byte {
                        b'\'' => self.pass("'"),
                        b'"' => self.pass("\""),
                        b'(' => brackets += 1,
                        b')' => brackets -= 1,
                        _ => {}
                    }
                }
            }
        }
        self.text[start..self.at].trim_end()
    }

    /// From the next line to one that holds only `\.`.
    fn copied_lines(&mut self) -> &'a str {
        self.pass("\n");
        let start = self.at;
        while !self.rest().is_empty() {
            let line = self.at;
            self.pass("\n");
            if self.text[line..self.at].trim_end_matches(['\r', '\n']) == "\\." {
                return &self.text[start..line];
            }
        }
        &self.text[start..]
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = (usize, Piece<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.rest().first()? {
                b';' => self.at += 1,
                _ if self.pass_space_or_comment() => {}
                _ => break,
            }
        }
        let start = self.at;
        if self.rest().starts_with(b"\\") {
            self.at += 1;
            let name = self.pass_word();
            self.pass("\n");
            return Some((start, Piece::Command(name)));
        }
        let sql = self.statement();
        if pattern!(r"(?is)^COPY\s.*\sFROM\s+STDIN(\s|\(|$)").is_match(sql) {
            return Some((start, Piece::Copy(sql, self.copied_lines())));
        }
        Some((start, Piece::Sql(sql)))
    }
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn pieces(text: &str) -> Vec<Piece<'_>> {
        Pieces::new(text).map(|(_, piece)| piece).collect()
    }

    #[test]
    fn a_semicolon_ends_a_statement_only_where_postgresql_would() {
        let statements = [
            r#"SELECT 'a;''b', "c;""d", 'e\'"#,
            r"SELECT E'\';''\';', é$a$",
            "SELECT $1, $$;$$, $é$ $$; $é$ /* ; /* ; */ ; */ -- ;\n+ 1",
            "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)",
            "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END",
            "BEGIN",
            "END",
        ];
        assert_eq!(pieces(&statements.join(";; -- next\n")), statements.map(Piece::Sql));
    }

    #[test]
    fn a_dump_has_commands_and_copied_lines() {
        let dump =
            "\\restrict k\nCOPY t (a) FROM stdin;\nl'été;\n\\N\n\\.\nCOPY u FROM stdin;\n\\.\nEND";
        let expected = [
            Piece::Command("restrict"),
            Piece::Copy("COPY t (a) FROM stdin", "l'été;\n\\N\n"),
            Piece::Copy("COPY u FROM stdin", ""),
            Piece::Sql("END"),
        ];
        assert_eq!(pieces(dump), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_is_cut_at_characters(text in r#"(é|e|'|"|\\|\$|;|/\*|\*/|--|\n|\(| ){0,30}"#) {
            for (offset, _) in Pieces::new(&text) {
                prop_assert!(text.is_char_boundary(offset));
            }
        }
    }
}
