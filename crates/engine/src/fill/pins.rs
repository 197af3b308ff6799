//! The values that row conditions ask for by name, such as the 7 of `tenant_id = '7'`.
//!
//! This only steers the rows. Whether a row is permitted is always asked of the database.

use std::collections::BTreeMap;

use blastradius_sql::{Dialect, Kind, Token};

use super::hints::constant;
use super::links::Link;
use super::values::fit;
use super::words::bare;
use crate::catalog::Table;
use crate::crossing::RowRule;
use crate::seam::Value;

/// One table's pinned values, by column.
pub(super) type Pins = BTreeMap<usize, Vec<Value>>;

/// A table that a condition can see.
struct Source {
    table: usize,
    alias: String,
    depth: usize,
}

pub(super) fn find(
    dialect: Dialect,
    rules: &[RowRule],
    tables: &[Table],
    links: &[Vec<Link>],
) -> Vec<Pins> {
    let mut pins = vec![Pins::new(); tables.len()];
    let mut found = Vec::new();
    for rule in rules {
        let Some(own) = tables.iter().position(|table| table.name == rule.table) else { continue };
        let tokens: Vec<Token<'_>> = dialect.tokens(&rule.condition).collect();
        found.extend(comparisons(&tokens, own, tables));
    }
    found.reverse();
    while let Some((table, column, value)) = found.pop() {
        let Some(value) = fit(&value, &tables[table].columns[column].kind) else { continue };
        let known = pins[table].entry(column).or_default();
        if known.contains(&value) {
            continue;
        }
        known.push(value.clone());
        // A key can hold the value only if its parent does.
        for link in links[table].iter().filter(|_| value != Value::Null) {
            let at = link.columns.iter().position(|own| *own == column);
            found.extend(at.map(|at| (link.parent, link.parent_columns[at], value.clone())));
        }
    }
    pins
}

fn comparisons(tokens: &[Token<'_>], own: usize, tables: &[Table]) -> Vec<(usize, usize, Value)> {
    let alias = bare(&tables[own].name).to_owned();
    let mut sources = vec![Source { table: own, alias, depth: 0 }];
    let mut found = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..at], &tokens[at + 1..]);
        sources.retain(|source| source.depth <= token.depth);
        if token.is_any(&["FROM", "JOIN"]) {
            sources.extend(source(after, tables));
        }
        let Some(name) = token.name().filter(|_| !after.first().is_some_and(|next| next.is(".")))
        else {
            continue;
        };
        let (before, qualifier) = match before {
            [rest @ .., qualifier, dot] if dot.is(".") => (rest, qualifier.name()),
            _ => (before, None),
        };
        let mut named = sources.iter().rev().filter(|source| {
            qualifier.as_ref().is_none_or(|alias| source.alias.eq_ignore_ascii_case(alias))
        });
        let column =
            named.find_map(|source| Some((source.table, tables[source.table].place_of(&name)?)));
        let Some((table, column)) = column else { continue };
        found.extend(compared(before, after).into_iter().map(|value| (table, column, value)));
    }
    found
}

/// Reads `[schema.]table [[AS] alias]`.
fn source(tokens: &[Token<'_>], tables: &[Table]) -> Option<Source> {
    let (schema, table, rest) = match tokens {
        [schema, dot, table, rest @ ..] if dot.is(".") => (schema.name(), table, rest),
        [table, rest @ ..] => (None, table, rest),
        [] => return None,
    };
    let name = table.name()?;
    let place = |name: &str| tables.iter().position(|table| table.name.eq_ignore_ascii_case(name));
    let found =
        schema.and_then(|schema| place(&format!("{schema}.{name}"))).or_else(|| place(&name))?;
    let keywords =
        ["WHERE", "JOIN", "ON", "USING", "LEFT", "INNER", "CROSS", "NATURAL", "UNION", "GROUP"];
    let alias = rest.iter().find(|token| !token.is("AS")).filter(|token| !token.is_any(&keywords));
    Some(Source {
        table: found,
        alias: alias.and_then(Token::name).unwrap_or(name),
        depth: table.depth,
    })
}

/// What a column is said to equal, from the tokens around it.
fn compared(before: &[Token<'_>], after: &[Token<'_>]) -> Vec<Value> {
    let after = match after {
        [cast, _, rest @ ..] if cast.is("::") => rest,
        _ => after,
    };
    match (before, after) {
        (_, [sign, cast, _, value, ..]) if sign.is("=") && cast.is("CAST") => {
            constant(value).into_iter().collect()
        }
        (_, [sign, value, ..]) if sign.is_any(&["=", "==", "IS"]) => {
            constant(value).into_iter().collect()
        }
        (_, [word, open, list @ ..]) if word.is("IN") && open.is("(") => {
            let list = list
                .iter()
                .take_while(|token| token.is(",") || token.kind != Kind::Word && !token.is(")"));
            list.filter_map(constant).collect()
        }
        ([.., value, sign], _) if sign.is("=") => constant(value).into_iter().collect(),
        _ => Vec::new(),
    }
}
