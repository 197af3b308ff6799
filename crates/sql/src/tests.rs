use proptest::prelude::*;

use crate::Dialect::{Postgres, Sqlite};
use crate::*;

fn texts(dialect: Dialect, sql: &str) -> Vec<&str> {
    dialect.tokens(sql).map(|token| token.text).collect()
}

fn parameter_names(dialect: Dialect, sql: &str) -> Vec<&str> {
    parameters(dialect, sql).iter().map(|parameter| parameter.name).collect()
}

fn pieces(dialect: Dialect, script: &str) -> Vec<Piece<'_>> {
    Pieces::new(dialect, script).map(|(_, piece)| piece).collect()
}

#[test]
fn each_engine_has_its_own_strings_and_comments() {
    let sql = "a /* /* */ b */ $$ c $$ [d e] E'\\' f --'\r g\n h";
    assert_eq!(
        texts(Sqlite, sql),
        ["a", "b", "*", "/", "$$", "c", "$$", "[d e]", "E", "'\\'", "f", "h"]
    );
    assert_eq!(texts(Postgres, sql), ["a", "$$ c $$", "[", "d", "e", "]", "E'\\' f --'", "g", "h"]);
}

#[test]
fn names_are_decoded() {
    let names = |dialect: Dialect, sql| -> Vec<String> {
        dialect.tokens(sql).filter_map(|token| token.name()).collect()
    };
    assert_eq!(names(Sqlite, "\u{feff}Ab \"c\"\"D\" `e``f` [g\"]"), ["ab", "c\"D", "e`f", "g\""]);
    assert_eq!(names(Postgres, r#"U&"d\0061ta" u&"d!0061ta" UESCAPE '!'"#), ["data", "data"]);
}

#[test]
fn a_quote_in_the_brackets_of_a_sqlite_placeholder_opens_no_string() {
    assert_eq!(texts(Sqlite, "$a::b(') secret --'"), ["$a::b(')", "secret"]);
}

#[test]
fn a_colon_in_a_string_a_name_a_comment_or_a_cast_is_no_parameter() {
    let sql = "SELECT ':a''s :b', \"x:c\", y::text, :é_1 -- :d\n/* :e */ FROM t WHERE z=:f";
    assert_eq!(parameter_names(Sqlite, sql), ["é_1", "f"]);
    assert_eq!(parameter_names(Postgres, sql), ["é_1", "f"]);
    let sql = r"SELECT $q$ :a $q$, E'\' :b', /* /* */ :c */ t[1:n], t[i:n], ARRAY[:d, :e], :f::int";
    assert_eq!(parameter_names(Postgres, sql), ["d", "e", "f"]);
}

#[test]
fn a_parameter_is_replaced_knowing_its_place() {
    for dialect in [Sqlite, Postgres] {
        let sql = "a IN (:x) AND b in :x AND c IN (:x, :kept) LIMIT:x";
        let replaced =
            replace_parameters(dialect, sql, |name, at| (name == "x").then(|| format!("{at:?}")));
        let expected =
            "a IN (InBrackets) AND b in AfterIn AND c IN (Elsewhere, :kept) LIMIT Elsewhere";
        assert_eq!(replaced, expected);
    }
}

#[test]
fn the_verb_is_found_past_common_table_expressions() {
    let writes = |sql| write_verb(&Sqlite.tokens(sql).collect::<Vec<_>>()).is_some();
    assert!(writes("/* x */ update t SET a = 1"));
    assert!(writes("WITH a(b) AS (SELECT 1), c AS (VALUES (2)) DELETE FROM t"));
    assert!(!writes("WITH replace AS (SELECT 1) SELECT (1), replace('a', 'b', 'c')"));
    assert!(!writes("EXPLAIN DELETE FROM t") && !writes(""));
}

#[test]
fn an_expression_cannot_leave_its_brackets() {
    for dialect in [Sqlite, Postgres] {
        assert!(is_one_expression(dialect, "(a) OR b = ')' -- )"));
        for sql in ["a) OR (b", "(a", "a /*", "a = '", "a; b"] {
            assert!(!is_one_expression(dialect, sql), "{sql}");
        }
        assert_eq!(trimmed(dialect, "SELECT ';' ;; -- end"), "SELECT ';'");
    }
}

#[test]
fn a_semicolon_ends_a_statement_only_where_postgresql_would() {
    let statements = [
        r#"SELECT 'a;''b', "c;""d", 'e\'"#,
        r"SELECT E'\';''\';', é$a$",
        "SELECT $1, $$;$$, $é$ $$; $é$ /* ; /* ; */ ; */ -- ;\n+ 1",
        "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)",
        "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END",
        "BEGIN",
        "END",
    ];
    assert_eq!(pieces(Postgres, &statements.join(";; -- next\n")), statements.map(Piece::Sql));
}

#[test]
fn a_sqlite_trigger_is_one_statement() {
    let trigger =
        "CREATE TEMP TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; END";
    assert_eq!(
        pieces(Sqlite, &format!(".mode csv\n{trigger}; CREATE TABLE trigger(a); END")),
        [
            Piece::Command("mode", "csv"),
            Piece::Sql(trigger),
            Piece::Sql("CREATE TABLE trigger(a)"),
            Piece::Sql("END")
        ]
    );
}

#[test]
fn a_dump_has_commands_and_copied_lines() {
    let dump =
        "\\restrict k\nCOPY t (a) FROM stdin;\nl'été;\n\\N\n\\.\nCOPY u FROM stdin;\n\\.\nEND";
    let expected = [
        Piece::Command("restrict", "k"),
        Piece::Copy("COPY t (a) FROM stdin", "l'été;\n\\N\n"),
        Piece::Copy("COPY u FROM stdin", ""),
        Piece::Sql("END"),
    ];
    assert_eq!(pieces(Postgres, dump), expected);
}

const AWKWARD: &str =
    r#"(é|e|u&|x|'|"|`|\[|\]|\\|\$|:|;|\.|1|/\*|\*/|--|\n|\(|\)| |\u{feff}){0,30}"#;

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_cut_at_characters(text in AWKWARD) {
        for dialect in [Sqlite, Postgres] {
            for (offset, _) in Pieces::new(dialect, &text) {
                prop_assert!(text.is_char_boundary(offset));
            }
            prop_assert_eq!(&replace_parameters(dialect, &text, |_, _| None), &text);
        }
    }

    #[test]
    fn quoted_text_is_one_token(text in AWKWARD) {
        for dialect in [Sqlite, Postgres] {
            let sql = format!("{} {} x", quote(&text), literal(dialect, &text));
            let kinds: Vec<Kind> = dialect.tokens(&sql).map(|token| token.kind).collect();
            prop_assert_eq!(kinds, [Kind::Quoted(text.clone()), Kind::String, Kind::Word]);
        }
    }
}
