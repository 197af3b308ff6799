//! A token, of either dialect.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, or a name without quotes.
    Word,
    /// A name in quotes, decoded.
    Quoted(String),
    /// A name in quotes whose escapes cannot be decoded.
    Undecodable,
    /// In any of its forms, dollar quotes included.
    String,
    Number,
    /// What the engine binds: `$1`, and on SQLite `?`, `:name` and `@name` too. PostgreSQL reads
    /// `:name` as a sign and a word, so ask [`parameters`](crate::parameters) for those.
    Placeholder,
    Operator,
    /// A bracket, a comma, a dot, a colon, `::`, a semicolon or a stray character.
    Punctuation,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// As it is written.
    pub text: &'a str,
    pub span: Range<usize>,
    /// How many round brackets are open around it. A bracket is not inside itself.
    pub depth: usize,
}

impl Token<'_> {
    /// Whether it is this keyword, in any case, or this sign.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    /// The name that a word or a quoted name stands for. A word's is in lower case.
    pub fn name(&self) -> Option<String> {
        match &self.kind {
            Kind::Word => Some(self.text.to_ascii_lowercase()),
            Kind::Quoted(name) => Some(name.clone()),
            _ => None,
        }
    }

    /// The text of a string in plain quotes. SQLite takes one for a name, where a name must stand.
    pub fn string(&self) -> Option<String> {
        let inner = self.text.strip_prefix('\'')?.strip_suffix('\'')?;
        Some(inner.replace("''", "'"))
    }
}
