//! The names through which a piece of SQL could reach a function or a table.

use std::collections::BTreeSet;

use blastradius_sql::{Kind, Token};

use crate::statement::array;

/// Without quotes or a dot before them, these can name nothing.
const RESERVED: [&str; 16] = [
    "select", "from", "where", "and", "or", "not", "as", "on", "in", "order", "group", "limit",
    "null", "desc", "asc", "with",
];

/// Schemas are ignored, so a name stands for everything that bears it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Names {
    /// Those before a bracket.
    pub(super) called: BTreeSet<String>,
    /// Those after a dot, since `(x).f` is `f(x)`.
    pub(super) dotted: BTreeSet<String>,
    /// All of them: any may be a view, a table with a policy, or a domain.
    words: BTreeSet<String>,
    /// Those in the body of a function.
    in_functions: BTreeSet<String>,
    operators: BTreeSet<String>,
    has_cast: bool,
    /// The functions that were found, some of them behind an operator or a cast.
    pub(super) found: BTreeSet<String>,
}

impl Names {
    pub(crate) fn of(tokens: &[Token<'_>]) -> Self {
        let mut names = Self::default();
        names.add(tokens);
        names
    }

    pub(super) fn add_function_body(&mut self, tokens: &[Token<'_>]) {
        self.in_functions.extend(Self::of(tokens).words);
        self.add(tokens);
    }

    pub(super) fn add(&mut self, tokens: &[Token<'_>]) {
        for (index, token) in tokens.iter().enumerate() {
            let is_called = tokens.get(index + 1).is_some_and(|next| next.is("("));
            let is_dotted = index > 0 && tokens[index - 1].is(".");
            self.has_cast |= token.is_any(&[":", "::", "cast", "treat"]);
            if token.kind == Kind::Operator {
                // In `a*-1` the sign is not part of the operator.
                self.operators.insert(token.text.trim_end_matches(['+', '-']).to_owned());
                self.operators.insert(token.text.to_owned());
            }
            let Some(name) = token.name().filter(|_| is_dotted || !token.is_any(&RESERVED)) else {
                continue;
            };
            if token.kind == Kind::Word && !name.is_ascii() {
                // In a single-byte encoding, the server folds these letters too.
                self.add_name(name.to_lowercase(), is_called, is_dotted);
            }
            self.add_name(name, is_called, is_dotted);
        }
    }

    fn add_name(&mut self, name: String, is_called: bool, is_dotted: bool) {
        if is_called {
            self.called.insert(name.clone());
        } else if is_dotted {
            self.dotted.insert(name.clone());
        }
        self.words.insert(name);
    }

    /// The parameters of `lookup.sql`. Its type `name` cuts long names as the server's lexer does.
    pub(super) fn for_lookup(&self) -> [String; 6] {
        [
            array(&self.called),
            array(&self.dotted),
            array(&self.words),
            array(&self.operators),
            self.has_cast.to_string(),
            array(&self.in_functions),
        ]
    }

    /// The first two parameters of `versions.sql`.
    pub(super) fn for_versions(&self) -> [String; 2] {
        [array(self.called.iter().chain(&self.dotted).chain(&self.found)), array(&self.words)]
    }
}
