//! Rewriting `key IN (SELECT id FROM parent …)` as `EXISTS`.
//!
//! SQLite builds the whole set each time that a statement runs, even to try one row. PostgreSQL
//! needs no help.

use blastradius_sql::{Dialect, Token, quote};

use crate::condition::{PARENT, column_at};
use crate::schema::{Places, Schema};

/// This bounds the recursion.
const MAX_DEPTH: usize = 32;

/// Rewrites each such term that `condition` joins with `AND` and `OR`, where NULL and false mean the
/// same. `row` is the name under which the condition's table goes.
pub(crate) fn per_row(condition: &str, row: &str, schema: &Schema, places: &Places) -> String {
    let tokens: Vec<_> = Dialect::Sqlite.tokens(condition).collect();
    let is_other =
        |token: &Token<'_>| token.depth == 0 && token.is_any(&["BETWEEN", "CASE", "SELECT"]);
    if tokens.iter().any(|token| is_other(token) || token.depth > MAX_DEPTH) {
        return condition.to_owned();
    }
    let mut rewritten = condition.to_owned();
    for term in tokens.rsplit(|token| token.depth == 0 && token.is_any(&["AND", "OR"])) {
        let [first, inside @ .., last] = term else { continue };
        if first.is("(") && inside.iter().all(|token| token.depth > 0) {
            let inside = first.span.end..last.span.start;
            rewritten
                .replace_range(inside.clone(), &per_row(&condition[inside], row, schema, places));
        } else if let Some(sql) = exists(condition, term, row, schema, places) {
            rewritten.replace_range(first.span.start..last.span.end, &sql);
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
    let (owner, key, [from, table, rest @ ..]) = column_at(inside)? else { return None };
    let (sources, filter) = rest.split_at(rest.iter().position(|t| t.depth == 1 && t.is("WHERE"))?);
    let join = sources.iter().position(|token| token.is_any(&["INNER", "JOIN"]));
    let alias = match &sources[..join.unwrap_or(sources.len())] {
        [] => table.name()?,
        [alias] if join.is_none() || alias.name() == owner => alias.name()?,
        [word, alias] if word.is("AS") => alias.name()?,
        _ => return None,
    };
    // Without an index on the key, each row would cost a scan of the parent.
    let parent = &schema.tables[places.written(&table.name()?)?];
    let is_key = parent.primary_key.first()?.eq_ignore_ascii_case(&key);
    if !from.is("FROM") || !is_key || owner.is_some_and(|owner| owner != alias) {
        return None;
    }
    let start = filter[0].span.end;
    let inner = &text[start..close.span.start];
    // In a join, a bare column may be any table's.
    let inner =
        if join.is_some() { inner.to_owned() } else { per_row(inner, &alias, schema, places) };
    let (head, row) = (&text[select.span.start..start], quote(qualifier.as_deref().unwrap_or(row)));
    // As with `IN`, the left side's collation decides.
    let same = format!("{row}.{} = {PARENT}.{}", quote(&column), quote(&key));
    Some(format!("EXISTS (SELECT 1 FROM ({head}{inner}) AS {PARENT} WHERE {same})"))
}
