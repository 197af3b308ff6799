//! Turning `:name` marks into PostgreSQL's `$1`, with a typed value for each.

use blastradius_postgres::{self as postgres, Parameter, Type};
use blastradius_sql::{self as sql, Token};

use crate::statement::{Binding, Statement};
use crate::value::{ScalarType, Value};

/// How a mark is used, which decides what is bound to it.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Plain,
    /// `IN (:name)`
    List,
    /// `:name IS NULL`, from which the server can infer no type.
    NullTest,
}

pub(super) fn bind(statement: &Statement) -> Result<postgres::Statement, String> {
    let tokens: Vec<_> = statement.dialect.tokens(&statement.sql).collect();
    if tokens.iter().any(|token| matches!(token.text.as_bytes(), [b'$', b'0'..=b'9', ..])) {
        return Err("write each parameter as `:name`".to_owned());
    }
    let mut bound: Vec<(&str, Use)> = Vec::new();
    let mut parameters = Vec::new();
    let mut sql = String::new();
    let mut copied = 0;
    for mark in sql::parameters(statement.dialect, &statement.sql) {
        let Some(Binding { name, value, of }) = statement.binding(mark.name) else { continue };
        // The colon, and then the name.
        let index = tokens.partition_point(|token| token.span.start < mark.span.start);
        let (token, after) = (&tokens[index + 1], &tokens[index + 2..]);
        let list = list_test(&tokens[..index], token, after);
        let used = match after {
            _ if list.is_some() => Use::List,
            [is, null, ..] if is.is("IS") && null.is("NULL") => Use::NullTest,
            [is, not, null, ..] if is.is("IS") && not.is("NOT") && null.is("NULL") => Use::NullTest,
            _ => Use::Plain,
        };
        let number =
            1 + bound.iter().position(|known| *known == (name, used)).unwrap_or_else(|| {
                bound.push((name, used));
                parameters.push(parameter(value, *of, used));
                bound.len() - 1
            });
        let (replaced, text) = match list {
            Some((span, operator)) => (span, format!(" {operator} (${number})")),
            None => (mark.span, format!(" ${number}")),
        };
        sql.extend([&statement.sql[copied..replaced.start], &text]);
        copied = replaced.end;
    }
    Ok(postgres::Statement::new(sql + &statement.sql[copied..], parameters))
}

/// Where `[NOT] IN (:name)` or `[NOT] IN :name` stands, and the same test for an array.
fn list_test(
    before: &[Token<'_>],
    mark: &Token<'_>,
    after: &[Token<'_>],
) -> Option<(std::ops::Range<usize>, &'static str)> {
    let (before, last) = match (before, after) {
        ([rest @ .., open], [close, ..]) if open.is("(") && close.is(")") => (rest, close),
        _ => (before, mark),
    };
    // `position(a IN :text)` is no such test.
    let enclosing = before.iter().rposition(|token| token.depth < last.depth);
    if enclosing.is_some_and(|open| open > 0 && before[open - 1].is("position")) {
        return None;
    }
    match before {
        [.., not, word] if not.is("NOT") && word.is("IN") => {
            Some((not.span.start..last.span.end, "<> ALL"))
        }
        [.., word] if word.is("IN") => Some((word.span.start..last.span.end, "= ANY")),
        _ => None,
    }
}

fn parameter(value: &Value, of: ScalarType, used: Use) -> Parameter {
    let kind = match (used, value) {
        (Use::NullTest, _) => {
            let is_given = !matches!(value, Value::Null);
            return Parameter::new(Type::Boolean, is_given.then(|| true.to_string()));
        }
        (Use::List, _) | (_, Value::List(_)) => {
            return Parameter::list(&value.items().iter().filter_map(text).collect::<Vec<_>>());
        }
        _ => match of {
            ScalarType::Boolean => Type::Boolean,
            ScalarType::Integer => Type::Integer,
            ScalarType::Number => Type::Number,
            ScalarType::Date => Type::Date,
            ScalarType::Text | ScalarType::TextOrInteger => Type::Inferred,
        },
    };
    Parameter::new(kind, text(value))
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::List(_) => None,
        Value::Boolean(boolean) => Some(boolean.to_string()),
        Value::Integer(integer) => Some(integer.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::Text(text) | Value::Date(text) => Some(text.clone()),
    }
}
