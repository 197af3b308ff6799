//! Finding the table that an `INSERT`, `UPDATE` or `DELETE` names, and the columns that it sets.

use std::ops::Range;

use blastradius_sql::{Token, write_verb};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Insert,
    /// `INSERT … ON CONFLICT DO UPDATE`
    Upsert,
    Update,
    Delete,
}

/// The parts of a write. Each range is of its SQL.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Target {
    pub(super) verb: Verb,
    pub(super) namespace: Option<String>,
    pub(super) name: String,
    pub(super) table: Range<usize>,
    /// What the rest of the statement calls the table. With no alias it is the end of `table`.
    pub(super) alias: Range<usize>,
    /// The statement, less any `RETURNING` clause.
    pub(super) body: Range<usize>,
    /// The columns after `SET`.
    pub(super) assigned: Vec<String>,
    /// The `WHERE` that follows them.
    pub(super) filter: Option<Range<usize>>,
}

impl Target {
    /// `tokens` are those of one statement.
    pub(super) fn of(tokens: &[Token<'_>]) -> Option<Self> {
        let is_outer = |token: &Token<'_>, word| token.depth == 0 && token.is(word);
        let end = tokens.iter().position(|token| is_outer(token, "returning"));
        let tokens = &tokens[..end.unwrap_or(tokens.len())];
        let (first, rest) = tokens[write_verb(tokens)?..].split_first()?;
        let set = rest.windows(3).position(|words| {
            is_outer(&words[0], "do") && words[1].is("update") && words[2].is("set")
        });
        let (verb, set) = match (first.name()?.as_str(), set) {
            ("insert", Some(at)) => (Verb::Upsert, Some(at + 2)),
            ("insert", None) => (Verb::Insert, None),
            ("update", _) => (Verb::Update, rest.iter().position(|token| is_outer(token, "set"))),
            ("delete", _) => (Verb::Delete, None),
            _ => return None,
        };
        let after_set = set.map_or(&[][..], |at| &rest[at + 1..]);

        let rest =
            &rest[rest.iter().position(|token| !token.is_any(&["into", "from", "only"]))?..];
        let dots = rest.iter().skip(1).step_by(2).take_while(|token| token.is(".")).count();
        let (name, rest) = rest.split_at_checked(dots * 2 + 1)?;
        let alias = match rest {
            [word, alias, ..] if word.is("as") => alias,
            [alias, ..]
                if matches!(verb, Verb::Update | Verb::Delete)
                    && alias.name().is_some()
                    && !alias.is_any(&["set", "using", "where"]) =>
            {
                alias
            }
            _ => name.last()?,
        };
        Some(Self {
            verb,
            namespace: name.iter().rev().nth(2).and_then(Token::name),
            name: name.last()?.name()?,
            table: name[0].span.start..name.last()?.span.end,
            alias: alias.span.clone(),
            body: tokens[0].span.start..tokens.last()?.span.end,
            assigned: assigned(after_set),
            filter: after_set.iter().find(|t| is_outer(t, "where")).map(|token| token.span.clone()),
        })
    }
}

/// The columns that the list after `SET` names, one at a time or in brackets.
fn assigned(tokens: &[Token<'_>]) -> Vec<String> {
    let mut columns = Vec::new();
    let (mut subscripts, mut is_left, mut expects_name) = (0, true, true);
    for (index, token) in tokens.iter().enumerate() {
        subscripts += i32::from(token.is("[")) - i32::from(token.is("]"));
        let is_outer = token.depth == 0 && subscripts == 0;
        let is_comparison = index > 0 && tokens[index - 1].is_any(&["distinct", "."]);
        if is_outer && token.is_any(&["from", "where"]) && !is_comparison {
            break;
        } else if token.is(",") && subscripts == 0 && (is_outer || is_left) {
            (is_left, expects_name) = (true, true);
        } else if is_outer && token.text.starts_with('=') {
            is_left = false;
        } else if let Some(name) = token.name().filter(|_| expects_name) {
            columns.push(name);
            expects_name = false;
        }
    }
    columns
}

#[cfg(test)]
mod tests {
    use blastradius_sql::Dialect;

    use super::*;

    fn target(sql: &str) -> Option<Target> {
        Target::of(&Dialect::Postgres.tokens(sql).collect::<Vec<_>>())
    }

    #[test]
    fn the_table_and_its_alias_are_found_in_each_form() {
        let parts = |sql: &'static str| target(sql).map(|t| (t.verb, &sql[t.table], &sql[t.alias]));
        assert_eq!(parts("UPDATE ONLY s.\"T\" x SET a = 1"), Some((Verb::Update, "s.\"T\"", "x")));
        assert_eq!(parts("WITH c(n) AS (SELECT 1) DELETE FROM t"), Some((Verb::Delete, "t", "t")));
        assert_eq!(parts("INSERT INTO s.t VALUES (1)"), Some((Verb::Insert, "s.t", "t")));
        let upsert = "INSERT INTO t AS x (a) VALUES (1) ON CONFLICT (a) DO UPDATE SET a = 2";
        assert_eq!(parts(upsert), Some((Verb::Upsert, "t", "x")));
        assert_eq!(parts("WITH c AS (SELECT 1) SELECT (1) FROM c FOR UPDATE"), None);
        assert_eq!(parts("UPDATE"), None);
    }

    #[test]
    fn every_column_that_is_set_is_found() {
        let sql = "UPDATE t SET a = f(x, y), (b, \"C\") = (SELECT 1, z), d[i] = ARRAY[v, w],
                   e.part=-1, g = p IS DISTINCT FROM q, h = 1 FROM u, v WHERE k = 1";
        assert_eq!(target(sql).unwrap().assigned, ["a", "b", "C", "d", "e", "g", "h"]);
    }
}
