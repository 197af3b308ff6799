//! Finding the table that an `INSERT`, `UPDATE` or `DELETE` names.

use crate::guard::lexer::{Kind, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Insert,
    /// `INSERT … ON CONFLICT DO UPDATE`
    Upsert,
    Update,
    Delete,
}

/// The parts of a write, as they stand in its SQL.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Target<'a> {
    pub(super) verb: Verb,
    pub(super) table: &'a str,
    /// What the rest of the statement calls the table.
    pub(super) alias: &'a str,
    /// The statement, less any `RETURNING` clause.
    pub(super) body: &'a str,
}

impl<'a> Target<'a> {
    /// `tokens` are those of one statement in `sql`.
    pub(super) fn of(sql: &'a str, tokens: &[Token]) -> Option<Self> {
        let mut depth = 0;
        let mut outer = Vec::new();
        for token in tokens {
            depth -= i32::from(token.is(b')'));
            if depth == 0 {
                outer.push(token);
            }
            depth += i32::from(token.is(b'('));
        }
        let end = outer.iter().position(|token| token.is_any(&["returning"]));
        let outer = &outer[..end.unwrap_or(outer.len())];
        let start = match outer.first()?.is_any(&["with"]) {
            true => {
                outer.windows(2).position(|pair| {
                    pair[0].is(b')')
                        && pair[1].is_any(&["select", "insert", "update", "delete", "merge"])
                })? + 1
            }
            false => 0,
        };
        let follows = |first, second| {
            outer.windows(2).any(|pair| pair[0].is_any(&[first]) && pair[1].is_any(&[second]))
        };
        let verb = match &outer[start].kind {
            Kind::Word(word) if word == "insert" && follows("do", "update") => Verb::Upsert,
            Kind::Word(word) if word == "insert" => Verb::Insert,
            Kind::Word(word) if word == "update" => Verb::Update,
            Kind::Word(word) if word == "delete" => Verb::Delete,
            _ => return None,
        };

        let rest = &outer[start + 1..];
        let rest =
            &rest[rest.iter().position(|token| !token.is_any(&["into", "from", "only"]))?..];
        let dots = rest.iter().skip(1).step_by(2).take_while(|token| token.is(b'.')).count();
        let (name, rest) = rest.split_at_checked(dots * 2 + 1)?;
        let alias = match rest {
            [word, alias, ..] if word.is_any(&["as"]) => alias,
            [alias, ..]
                if matches!(verb, Verb::Update | Verb::Delete)
                    && matches!(alias.kind, Kind::Word(_) | Kind::Quoted(_))
                    && !alias.is_any(&["set", "using", "where"]) =>
            {
                alias
            }
            _ => name.last()?,
        };
        Some(Self {
            verb,
            table: &sql[name[0].span.start..name.last()?.span.end],
            alias: &sql[alias.span.clone()],
            body: &sql[outer[0].span.start..outer.last()?.span.end],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guard::lexer::tokens;

    #[test]
    fn the_table_and_its_alias_are_found_in_each_form() {
        let parts = |sql| Target::of(sql, &tokens(sql)).map(|t| (t.verb, t.table, t.alias));
        assert_eq!(parts("UPDATE ONLY s.\"T\" x SET a = 1"), Some((Verb::Update, "s.\"T\"", "x")));
        assert_eq!(parts("WITH c(n) AS (SELECT 1) DELETE FROM t"), Some((Verb::Delete, "t", "t")));
        assert_eq!(parts("INSERT INTO s.t VALUES (1)"), Some((Verb::Insert, "s.t", "t")));
        let upsert = "INSERT INTO t AS x (a) VALUES (1) ON CONFLICT (a) DO UPDATE SET a = 2";
        assert_eq!(parts(upsert), Some((Verb::Upsert, "t", "x")));
        assert_eq!(parts("WITH c AS (SELECT 1) SELECT (1) FROM c FOR UPDATE"), None);
        assert_eq!(parts("UPDATE"), None);
    }
}
