//! What a table's checks, defaults and triggers suggest for each column. No SQL is parsed: the
//! constants that stand near a column's name are worth trying, and the database says which fit.

use blastradius_sql::{Dialect, Kind, Token};

use super::pattern;
use crate::catalog::{Constraint, ConstraintKind, Table, Type};
use crate::seam::Value;

/// How many constants are kept for one column.
const MOST: usize = 40;

#[derive(Clone, Default)]
pub(super) struct Hints {
    /// The only values that it may hold, if they are listed.
    pub(super) choices: Vec<Value>,
    pub(super) constants: Vec<Value>,
    /// Regular expressions.
    pub(super) patterns: Vec<String>,
    pub(super) default: Option<Value>,
    /// A check asks for JSON in a text.
    pub(super) holds_json: bool,
}

/// For each column of the table.
pub(super) fn read(dialect: Dialect, table: &Table) -> Vec<Hints> {
    let mut all = vec![Hints::default(); table.columns.len()];
    for (column, hints) in table.columns.iter().zip(&mut all) {
        let default = column.default.as_deref().unwrap_or_default();
        hints.default = dialect.tokens(default).find(|t| !t.is("(")).as_ref().and_then(constant);
        if let Type::Enum(labels) = &column.kind {
            hints.choices = labels.iter().cloned().map(Value::Text).collect();
        }
    }
    for constraint in &table.constraints {
        let tokens: Vec<Token<'_>> = dialect.tokens(&constraint.sql).collect();
        let columns = mentioned(&tokens, table);
        let constants: Vec<Value> =
            tokens.iter().filter_map(constant).filter(|v| *v != Value::Null).collect();
        if let ([only], true) = (&columns[..], is_list(constraint, &tokens, table)) {
            all[*only].choices.clone_from(&constants);
        }
        add_nearby(&tokens, table, &mut all);
        for hints in columns.iter().copied().filter(|_| constraint.kind == ConstraintKind::Check) {
            let hints = &mut all[hints];
            constants.iter().for_each(|value| hints.add(value));
            hints.holds_json |= columns.len() == 1 && tokens.iter().any(|t| t.is("json_valid"));
        }
    }
    all
}

impl Hints {
    fn add(&mut self, value: &Value) {
        if self.constants.len() < MOST && *value != Value::Null && !self.constants.contains(value) {
            self.constants.push(value.clone());
        }
    }
}

/// Gives each constant and pattern to the column that was named last before it.
fn add_nearby(tokens: &[Token<'_>], table: &Table, all: &mut [Hints]) {
    let mut last = None;
    let mut matching: Option<&Token<'_>> = None;
    for token in tokens {
        if token.is_any(&[";", "THEN", "RAISE"]) {
            last = None;
        }
        last = token.name().and_then(|name| table.place_of(&name)).or(last);
        if token.text.contains('~') && token.kind == Kind::Operator
            || token.is_any(&["LIKE", "ILIKE", "GLOB", "REGEXP"])
        {
            matching = Some(token);
        }
        let Some((column, value)) = last.zip(constant(token)) else { continue };
        match (matching.take(), &value) {
            (Some(operator), Value::Text(text)) => {
                all[column].patterns.push(pattern::as_regex(operator, text))
            }
            _ => all[column].add(&value),
        }
    }
}

/// Whether a check only lists values, as `status IN ('open', 'closed')` does.
fn is_list(constraint: &Constraint, tokens: &[Token<'_>], table: &Table) -> bool {
    let words =
        ["IN", "ANY", "ARRAY", "OR", "IS", "NULL", "text", "character", "varying", "bpchar"];
    let is_plain = |token: &Token<'_>| match token.kind {
        Kind::Word => token.is_any(&words) || table.place_of(token.text).is_some(),
        Kind::Operator => token.is("="),
        _ => true,
    };
    let has_values = tokens.iter().any(|token| matches!(token.kind, Kind::String | Kind::Number));
    constraint.kind == ConstraintKind::Check && has_values && tokens.iter().all(is_plain)
}

/// The places of the table's columns that the tokens name, in the table's order.
pub(super) fn mentioned(tokens: &[Token<'_>], table: &Table) -> Vec<usize> {
    let mut places: Vec<usize> =
        tokens.iter().filter_map(|token| table.place_of(&token.name()?)).collect();
    places.sort_unstable();
    places.dedup();
    places
}

pub(super) fn constant(token: &Token<'_>) -> Option<Value> {
    match token.kind {
        Kind::Number => Some(Value::Number(token.text.to_owned())),
        Kind::String => token.string().map(Value::Text).or_else(|| {
            let digits = token.text.strip_prefix(['x', 'X'])?.trim_matches('\'');
            hex::decode(digits).ok().map(Value::Bytes)
        }),
        Kind::Word if token.is("NULL") => Some(Value::Null),
        Kind::Word if token.is("TRUE") => Some(Value::Number("1".to_owned())),
        Kind::Word if token.is("FALSE") => Some(Value::Number("0".to_owned())),
        _ => None,
    }
}
