use blastradius_sql::{Dialect, Token};

use super::statement::{Read, only};
use super::*;

fn tokens(sql: &str) -> Vec<Token<'_>> {
    Dialect::Postgres.tokens(sql).collect()
}

fn calls(sql: &str) -> bool {
    let names = Names::of(&tokens(sql));
    names.called.contains("f") || names.dotted.contains("f")
}

#[test]
fn a_call_is_seen_however_it_is_written() {
    for sql in [
        "F /* /* */ ' */ (1)",
        "\"f\"(1)",
        r#"U&"\0066"(1)"#,
        r#"u&"!+000066" /**/ UeScApE '!' (1)"#,
        "('x'::text) . f",
        r"'\', f(1) --'",
        r"E'\'', f(1) --'",
        "E'' -- \n'\\'', f(1) --'",
        "1 -- '\rf(1)",
        "1 +-- '\nf(1)",
        "1 */* ' */ f(1)",
        "$a$ $$ ' $a$, f(1)",
        "1 AS a$b$, f(1) AS c$b$",
        r"date'\', f(1) --'",
        "\"a'\"\"\", f(1)",
    ] {
        assert!(calls(sql), "{sql}");
    }
}

#[test]
fn text_and_plain_names_are_not_calls() {
    for sql in
        ["'f(1)'", "$é$ f(1) $é$", r"e'\' f(1)'", "/* /* */ f(1) */", "-- f(1)", "f, \"F\"()"]
    {
        assert!(!calls(sql), "{sql}");
    }
}

#[test]
fn only_one_query_show_or_explained_query_is_a_read() {
    let read = |sql| Read::of(only(&tokens(sql))?);
    assert_eq!(read("; ((VALUES (';'))); -- end").unwrap(), Read::Query);
    assert_eq!(read("EXPLAIN (ANALYZE, FORMAT JSON) TABLE t").unwrap(), Read::Explain(31));
    assert_eq!(read("EXPLAIN (SELECT 1)").unwrap(), Read::Explain(8));
    for sql in ["", "SELECT 1; SELECT 2", "EXPLAIN ANALYZE EXECUTE p", "DO ''", "\"select\" 1"] {
        assert!(read(sql).is_err(), "{sql}");
    }
}
