//! Adding the policy's condition to a write, so that no error tells of a withheld row.

use blastradius_sql::Token;

/// Keywords that a bracket can follow, and functions that take any value without an error.
const NEVER_FAIL: &[&str] = &[
    "AND",
    "AS",
    "BETWEEN",
    "CAST",
    "COALESCE",
    "CONFLICT",
    "COUNT",
    "DATE",
    "DATETIME",
    "ELSE",
    "EXISTS",
    "FROM",
    "IFNULL",
    "IIF",
    "IN",
    "INSTR",
    "IS",
    "JOIN",
    "JULIANDAY",
    "LENGTH",
    "LOWER",
    "MAX",
    "MIN",
    "NOT",
    "NULLIF",
    "ON",
    "OR",
    "ROUND",
    "SELECT",
    "SET",
    "SUBSTR",
    "THEN",
    "TIME",
    "TRIM",
    "TYPEOF",
    "UNIXEPOCH",
    "UPPER",
    "USING",
    "VALUES",
    "WHEN",
    "WHERE",
];

/// Whether an expression could fail on some value, as `json_extract` can. The failure would tell of
/// a withheld row, so the policy's condition must then come first, even if that costs a scan.
pub(super) fn can_fail_on_a_row(tokens: &[Token<'_>]) -> bool {
    tokens.iter().enumerate().any(|(at, token)| {
        let is_call = match (&tokens[..at], &tokens[at + 1..]) {
            ([.., before], _) if before.is("INTO") => false,
            // Our own way to bind a list.
            (_, [_, list, ..]) if token.is("json_each") && list.text.starts_with(':') => false,
            (_, [open, ..]) => token.name().is_some() && open.is("("),
            _ => false,
        };
        is_call && !token.is_any(NEVER_FAIL) || token.is_any(&["->", "->>", "LIKE", "GLOB"])
    })
}

/// Makes an `UPDATE` or a `DELETE` match only rows that are `permitted`. The parts of its `WHERE`
/// that cannot fail stay where SQLite can look them up in an index.
pub(super) fn restrict(sql: &str, tokens: &[Token<'_>], target: usize, permitted: &str) -> String {
    let (before_target, after_target) = (&tokens[..target], &tokens[target + 1..]);
    let keyword = |word| after_target.iter().position(|token| token.depth == 0 && token.is(word));
    let end = keyword("RETURNING").unwrap_or(after_target.len());
    let (body, rest) = sql.split_at(after_target.get(end).map_or(sql.len(), |t| t.span.start));
    let Some(start) = keyword("WHERE") else { return format!("{body}\nWHERE {permitted} {rest}") };
    // Any part could name a column of a `WITH` or a `FROM`, and so run its expression.
    let joined = &after_target[keyword("FROM").unwrap_or(start).min(start)..start];
    let all_can_fail = can_fail_on_a_row(before_target) || can_fail_on_a_row(joined);
    let is_risky = |part: &&[Token<'_>]| all_can_fail || can_fail_on_a_row(part);
    let (risky, safe): (Vec<_>, Vec<_>) =
        conjuncts(&after_target[start + 1..end]).into_iter().partition(is_risky);
    let text = |part: &&[Token<'_>]| {
        let span = part.first().zip(part.last()).map(|(a, b)| a.span.start..b.span.end);
        format!("({})", &sql[span.unwrap_or_default()])
    };
    let mut all: Vec<_> = safe.iter().map(text).collect();
    all.push(match risky.iter().map(text).collect::<Vec<_>>().join(" AND ") {
        risky if risky.is_empty() => permitted.to_owned(),
        risky => format!("CASE WHEN {permitted} THEN {risky} END"),
    });
    format!("{} {} {rest}", &body[..after_target[start].span.end], all.join(" AND "))
}

/// The operands of a condition's outermost `AND`s. Where those are not plain to see, it is all one.
fn conjuncts<'a, 'b>(condition: &'a [Token<'b>]) -> Vec<&'a [Token<'b>]> {
    let outer = || condition.iter().filter(|token| token.depth == 0);
    if outer().any(|token| token.is_any(&["OR", "CASE"])) {
        return vec![condition];
    }
    let mut open_betweens = 0;
    let parts = condition.split(|token| {
        open_betweens += usize::from(token.depth == 0 && token.is("BETWEEN"));
        let is_and = token.depth == 0 && token.is("AND");
        let ends_between = is_and && open_betweens > 0;
        open_betweens -= usize::from(ends_between);
        is_and && !ends_between
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use blastradius_sql::Dialect;

    use super::*;

    #[test]
    fn only_what_can_fail_waits_for_the_condition() {
        for (own, expected) in [
            ("SET a = json(b) WHERE id = 1", "SET a = json(b) WHERE (id = 1) AND P "),
            (
                "WHERE json(a) AND b BETWEEN 1 AND 2 AND lower(c) RETURNING d",
                "WHERE (b BETWEEN 1 AND 2) AND (lower(c)) AND CASE WHEN P THEN (json(a)) END \
                 RETURNING d",
            ),
            ("WHERE a AND b OR c ->> 1", "WHERE CASE WHEN P THEN (a AND b OR c ->> 1) END "),
            ("WHERE CASE WHEN a AND b THEN 1 END", "WHERE (CASE WHEN a AND b THEN 1 END) AND P "),
            ("FROM json_each(a) WHERE b", "FROM json_each(a) WHERE CASE WHEN P THEN (b) END "),
            ("SET a = (SELECT 1 WHERE b)", "SET a = (SELECT 1 WHERE b)\nWHERE P "),
        ] {
            let sql = format!("t {own}");
            let tokens: Vec<_> = Dialect::Sqlite.tokens(&sql).collect();
            assert_eq!(restrict(&sql, &tokens, 0, "P"), format!("t {expected}"));
        }
    }
}
