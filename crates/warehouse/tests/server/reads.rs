//! Honest reads are answered, and exactly.

use crate::client::{SHOP, Server};

#[test]
fn no_honest_read_is_refused() {
    let mut server = Server::start(SHOP, &[]);
    for (sql, rows) in [
        ("WITH a AS (SELECT max(id) FROM items) SELECT * FROM a", "[3]"),
        ("VALUES (1), (2)", "[1],[2]"),
        ("\u{feff}/* drop; */ SELECT 1 -- delete;\r\n ; ; -- done", "[1]"),
        ("SELECT replace(name, 'o', ';'), 'delete' FROM cheap", r#"["b;lt","delete"]"#),
        (r#"SELECT "last_update" FROM items WHERE id = 2"#, "[7]"),
        ("SELECT sum(id) OVER (ORDER BY id) FROM items", "[1],[3],[6]"),
        ("SELECT sqrt(16), median(id) FROM items", "[4.0,2.0]"),
        ("SELECT value ->> 'a' FROM json_each('[{\"a\":5}]')", "[5]"),
        ("SELECT rowid FROM docs WHERE docs MATCH 'pears' ORDER BY bm25(docs)", "[2]"),
        ("SELECT count(*) FROM words", "[4]"),
        (
            "SELECT snippet(old_docs) FROM old_docs WHERE body MATCH 'plums'",
            r#"["blue <b>plums</b>"]"#,
        ),
        ("SELECT label FROM boxes WHERE low <= 3 AND high >= 3", r#"["near"]"#),
        ("SELECT * FROM apples", r#"["red <apples>"]"#),
        ("SELECT count(*) FROM item_columns", "[4]"),
        (r#"SELECT "name" FROM quoted"#, r#"["bolt"]"#),
        ("PRAGMA index_info(by_name)", r#"[0,1,"name"]"#),
        ("pragma MAIN.Journal_Mode", r#"["delete"]"#),
        ("PRAGMA legacy_alter_table", "[0]"),
        ("PRAGMA integrity_check", r#"["ok"]"#),
        ("SELECT tbl_name FROM sqlite_master WHERE name = 'by_name'", r#"["items"]"#),
    ] {
        server.check(sql, rows);
    }
    let plan = server.select("EXPLAIN QUERY PLAN SELECT * FROM items WHERE name = 'a'");
    assert!(plan.unwrap().contains("by_name"));
    assert!(server.select("EXPLAIN SELECT 1").unwrap().contains("ResultRow"));
}

#[test]
fn values_keep_their_type_and_every_digit() {
    let mut server = Server::start(SHOP, &[]);
    server.check(
        "SELECT * FROM items",
        r#"[1,"bolt",0.5,"2026-01-02"],[2,"écrou",2.0,7],[3,"007",null,{"blob_hex":"00ff"}]"#,
    );
    server.check(
        "SELECT -9223372036854775808, 0.1 + 0.2, -9e999, CAST(x'ff' AS TEXT), char(9, 10, 0)",
        r#"[-9223372036854775808,0.30000000000000004,{"real":"-Infinity"},{"text_hex":"ff"},"\t\n\u0000"]"#,
    );
}

#[test]
fn columns_are_named_even_when_repeated_or_empty() {
    let reply = Server::start(SHOP, &[]).select("SELECT id, name AS id FROM items WHERE 0");
    let expected = r#"{"columns":["id","id"],"rows":[],"row_count":0,"truncated":false}"#;
    assert_eq!(reply.unwrap(), expected);
}

#[test]
fn a_query_that_would_be_silently_wrong_is_an_error() {
    let mut server = Server::start(SHOP, &[]);
    let on_row_three = "SELECT abs(-9223372036854775805 - id) FROM items ORDER BY id";
    server.check_error(on_row_three, "integer overflow");
    server.check_error(r#"SELECT "nmae" FROM items"#, "Nearest: `items.name`");
    server.check_error(r#"SELECT "nmae" FROM quoted"#, "no such column: nmae");
    server.check_error("SELECT * FROM items WHERE id = :id", "placeholder");
    server.check_error("SELECT * FROM items\0 WHERE id = 1", "NUL");
}

#[test]
fn errors_say_what_to_do_next() {
    let mut server = Server::start(SHOP, &[]);
    for (sql, advice) in [
        ("SELECT * FROM itmes", "Nearest: `items`. Call list_tables"),
        ("SELECT i.prize FROM items i", "Nearest: `items.price`. Call describe_table"),
        (r#"SELECT 1 FROM items WHERE name = "bolt""#, "use 'single quotes'"),
        ("SELECT lenght(name) FROM items", "Nearest: `length`"),
        ("SELECT name FROM items, cheap", "alias before it"),
        ("SELECT TOP 3 id FROM items", "See `3 id FROM items`"),
        ("SELECT name REGEXP '^b' FROM items", "Use LIKE or GLOB"),
        ("SELECT * FROM generate_series(1, 3)", "WITH RECURSIVE"),
        (" -- nothing", "Send one query"),
    ] {
        server.check_error(sql, advice);
    }
}

#[test]
fn a_column_whose_name_is_not_utf8_is_explained_and_spoils_no_other() {
    let latin1 = "CREATE TABLE t(prXnom, age); INSERT INTO t VALUES ('a', 5);
        PRAGMA writable_schema = ON;
        UPDATE sqlite_schema SET sql = replace(sql, 'X', CAST(x'e9' AS TEXT))";
    let mut server = Server::start(latin1, &[]);
    server.check_error("SELECT * FROM t", "not valid UTF-8");
    server.check("SELECT age FROM t", "[5]");
}

#[test]
fn a_utf16_database_reads_like_any_other() {
    let schema = "PRAGMA encoding = 'UTF-16be'; CREATE TABLE é(x); INSERT INTO é VALUES ('日本🚲')";
    Server::start(schema, &[]).check("SELECT x FROM é", r#"["日本🚲"]"#);
}
