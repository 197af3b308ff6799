//! Rewriting `key IN (SELECT id FROM parent …)` as `EXISTS`.
//!
//! SQLite builds the whole set each time that a statement runs, even to try one row. PostgreSQL
//! needs no help.

use blastradius_sql::{Dialect, Token, quote};

use crate::condition::{PARENT, column_at};
use crate::schema::{Places, Schema};

/// Rewrites each such term that `condition` joins with `AND`, where NULL and false mean the same.
/// `row` is the name under which the condition's table goes.
pub(crate) fn per_row(condition: &str, row: &str, schema: &Schema, places: &Places) -> String {
    let tokens: Vec<_> = Dialect::Sqlite.tokens(condition).collect();
    if tokens.iter().any(|token| token.depth == 0 && token.is_any(&["OR", "BETWEEN", "CASE"])) {
        return condition.to_owned();
    }
    let mut rewritten = condition.to_owned();
    for term in tokens.rsplit(|token| token.depth == 0 && token.is("AND")) {
        if let Some(sql) = exists(condition, term, row, schema, places) {
            rewritten.replace_range(term[0].span.start..term[term.len() - 1].span.end, &sql);
        }
    }
    rewritten
}

fn exists(
    text: &str,
    term: &[Token<'_>],
    row: &str,
    schema: &Schema,
    places: &Places,
) -> Option<String> {
    let (qualifier, column, rest) = column_at(term)?;
    let [word, open, select, inside @ .., close] = rest else { return None };
    let is_subquery = word.is("IN") && open.is("(") && select.is("SELECT") && close.is(")");
    let changes_rows = |token: &Token<'_>| {
        token.depth == 1
            && token.is_any(&["GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT"])
    };
    if !is_subquery || inside.iter().any(|token| token.depth == 0 || changes_rows(token)) {
        return None;
    }
    let (_, key, [from, table, rest @ ..]) = column_at(inside)? else { return None };
    let (alias, filter) = rest.split_at(rest.iter().position(|token| token.is("WHERE"))?);
    let alias = match alias {
        [] => table,
        [alias] => alias,
        [word, alias] if word.is("AS") => alias,
        _ => return None,
    };
    // Without an index on the key, each row would cost a scan of the parent.
    let parent = &schema.tables[places.written(&table.name()?)?];
    if !from.is("FROM") || !parent.primary_key.first()?.eq_ignore_ascii_case(&key) {
        return None;
    }
    let start = filter[0].span.end;
    let inner = per_row(&text[start..close.span.start], &alias.name()?, schema, places);
    let (head, row) = (&text[select.span.start..start], quote(qualifier.as_deref().unwrap_or(row)));
    // As with `IN`, the left side's collation decides.
    let same = format!("{row}.{} = {PARENT}.{}", quote(&column), quote(&key));
    Some(format!("EXISTS (SELECT 1 FROM ({head}{inner}) AS {PARENT} WHERE {same})"))
}
