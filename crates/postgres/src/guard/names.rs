//! The names through which a piece of SQL could reach a function.

use std::collections::BTreeSet;

use super::lexer::{Kind, Token};

/// The operators that keywords stand for: IN, BETWEEN, LIKE, SIMILAR TO, USING, ORDER BY and so on.
const IMPLIED: [&str; 14] =
    ["=", "<>", "<", "<=", ">", ">=", "~", "!~", "~~", "!~~", "~~*", "!~~*", "+", "-"];

/// Schemas are ignored, so a name stands for everything that bears it.
#[derive(Debug, Default)]
pub(crate) struct Names {
    /// Those before a bracket.
    pub(super) called: BTreeSet<String>,
    /// Those after a dot, since `(x).f` is `f(x)`.
    pub(super) dotted: BTreeSet<String>,
    /// All of them: any may be a view, a table with a policy, or a domain.
    words: BTreeSet<String>,
    operators: BTreeSet<String>,
    has_cast: bool,
}

impl Names {
    pub(crate) fn of(tokens: &[Token]) -> Self {
        let mut names = Self::default();
        names.add(tokens);
        names
    }

    pub(super) fn add(&mut self, tokens: &[Token]) {
        for (index, token) in tokens.iter().enumerate() {
            let is_called = tokens.get(index + 1).is_some_and(|next| next.is(b'('));
            let is_dotted = index > 0 && tokens[index - 1].is(b'.');
            self.has_cast |= token.is(b':') || token.is_any(&["cast", "treat"]);
            match &token.kind {
                Kind::Word(name) if !name.is_ascii() => {
                    self.add_name(name, is_called, is_dotted);
                    // In a single-byte encoding, the server folds these letters too.
                    self.add_name(&name.to_lowercase(), is_called, is_dotted);
                }
                Kind::Word(name) | Kind::Quoted(name) => self.add_name(name, is_called, is_dotted),
                Kind::Operator(operator) => {
                    // In `a*-1` the sign is not part of the operator.
                    self.operators.insert(operator.trim_end_matches(['+', '-']).to_owned());
                    self.operators.insert(operator.clone());
                }
                _ => {}
            }
        }
    }

    fn add_name(&mut self, name: &str, is_called: bool, is_dotted: bool) {
        self.words.insert(name.to_owned());
        if is_called {
            self.called.insert(name.to_owned());
        } else if is_dotted {
            self.dotted.insert(name.to_owned());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.words.is_empty() && self.operators.is_empty()
    }

    /// The parameters of `lookup.sql`. Its type `name` cuts long names as the server's lexer does.
    pub(crate) fn parameters(&self) -> [String; 5] {
        let operators = self.operators.iter().map(String::as_str).chain(IMPLIED);
        [
            array(self.called.iter().map(String::as_str)),
            array(self.dotted.iter().map(String::as_str)),
            array(self.words.iter().map(String::as_str)),
            array(operators),
            self.has_cast.to_string(),
        ]
    }
}

/// The text of an array.
pub(crate) fn array<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let mut text = String::from("{");
    for item in items {
        text.push_str(if text.len() > 1 { ",\"" } else { "\"" });
        for character in item.chars() {
            if matches!(character, '"' | '\\') {
                text.push('\\');
            }
            text.push(character);
        }
        text.push('"');
    }
    text + "}"
}
