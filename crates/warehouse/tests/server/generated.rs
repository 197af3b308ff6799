//! Generated SQL: reads equal SQLite's own, and nothing leaves a trace.

use std::cell::{Cell, RefCell};
use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::{Value, json};

use crate::client::{SHOP, Server, parse};

fn one_of(choices: &'static [&'static str]) -> impl Strategy<Value = String> {
    select(choices).prop_map(str::to_owned)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn expression() -> impl Strategy<Value = String> {
    let bytes = || prop::collection::vec(any::<u8>(), 0..6).prop_map(|bytes| hex(&bytes));
    let text = prop::collection::vec(any::<char>(), 0..8).prop_map(String::from_iter);
    let leaf = prop_oneof![
        one_of(&["id", "\"name\"", "[price]", "last_update", "NULL", "9e999", "'; DROP --'"]),
        any::<i64>().prop_map(|integer| format!("({integer})")),
        prop::num::f64::NORMAL.prop_map(|real| format!("({real:e})")),
        text.prop_map(|text| format!("'{}'", text.replace('\0', "").replace('\'', "''"))),
        bytes().prop_map(|bytes| format!("x'{bytes}'")),
        bytes().prop_map(|bytes| format!("CAST(x'{bytes}' AS TEXT)")),
    ];
    leaf.prop_recursive(3, 12, 2, |inner| {
        let forms = one_of(&[
            "($a + $b)",
            "($a * $b)",
            "($a / $b)",
            "($a || $b)",
            "($a LIKE $b)",
            "coalesce($a, $b)",
            "replace($a, $b, 'update')",
            "json_array($a, $b)",
            "iif($a, abs($b), typeof($b))",
            "(SELECT max($a, $b) FROM items)",
        ]);
        (forms, inner.clone(), inner).prop_map(|(form, a, b)| fill(&form, &a, &b))
    })
}

fn fill(form: &str, a: &str, b: &str) -> String {
    form.split("$a").map(|part| part.replace("$b", b)).collect::<Vec<_>>().join(a)
}

fn read() -> impl Strategy<Value = String> {
    let forms = one_of(&[
        "SELECT $a, $b FROM items",
        "SELECT $a AS x, $b AS x FROM items WHERE $a;",
        "/* ; */ SELECT DISTINCT $a FROM items ORDER BY typeof($b), id -- ;",
        "SELECT count(*), min($a) FROM items GROUP BY typeof($b)",
        "SELECT lag($a) OVER (ORDER BY id), sum($b) OVER () FROM items",
        "SELECT $a FROM items UNION SELECT $b FROM items, docs('red OR green')",
        "WITH RECURSIVE c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c LIMIT 70)
         SELECT n, id, substr($a, n, 9) FROM c, items",
    ]);
    (forms, expression(), expression()).prop_map(|(form, a, b)| fill(&form, &a, &b))
}

/// A statement that is not a read, behind a disguise or a read.
fn other() -> impl Strategy<Value = String> {
    let forms = one_of(&[
        "DELETE FROM items WHERE $a IS NOT $b",
        "UPDATE items SET price = $a RETURNING $b",
        "WITH c AS (SELECT 1) INSERT INTO tree_node SELECT $a FROM items",
        "INSERT INTO items(id, name) VALUES (1, 'x') ON CONFLICT DO UPDATE SET price = $a",
        "CREATE TABLE made AS SELECT $a FROM items",
        "CREATE TEMP TABLE items AS SELECT $a FROM items",
        "CREATE TEMP TRIGGER t AFTER INSERT ON items BEGIN SELECT 1; END",
        "DROP VIEW cheap",
        "ALTER TABLE items ADD extra",
        "ATTACH 'other.db' AS o",
        "VACUUM INTO 'copy.db'",
        "ANALYZE",
        "BEGIN",
        "COMMIT",
        "SAVEPOINT s",
    ]);
    let pragmas = one_of(&[
        "case_sensitive_like",
        "full_column_names",
        "query_only",
        "reverse_unordered_selects",
        "user_version",
        "writable_schema",
    ]);
    let statement = prop_oneof![
        3 => (forms, expression(), expression()).prop_map(|(form, a, b)| fill(&form, &a, &b)),
        1 => (pragmas, one_of(&["PRAGMA $a = $b", "PRAGMA main.'$a'($b)"]), 0..2u8)
            .prop_map(|(name, form, value)| fill(&form, &name, &value.to_string())),
    ];
    let before = one_of(&["", "", "; ", "EXPLAIN ", "-- SELECT\n", "SELECT 1; ", "COMMIT; "]);
    let gap = one_of(&[" ", "/**/", "\r\n"]);
    (before, statement, gap, any::<bool>()).prop_map(|(before, statement, gap, lower)| {
        let sql = before + &statement.replacen(' ', &gap, 1);
        if lower { sql.to_ascii_lowercase() } else { sql }
    })
}

/// The start of one statement and the end of another, which may or may not mean anything.
fn spliced() -> impl Strategy<Value = String> {
    let either = || prop_oneof![read(), other()];
    (either(), either(), any::<Index>(), any::<Index>()).prop_map(|(a, b, end, start)| {
        let (a, b): (Vec<_>, Vec<_>) = (a.split(' ').collect(), b.split(' ').collect());
        [&a[..=end.index(a.len())], &b[start.index(b.len())..]].concat().join(" ")
    })
}

/// The columns, rows and `truncated` that a plain connection finds.
fn sqlites_own(db: &Connection, sql: &str) -> rusqlite::Result<Value> {
    let mut statement = db.prepare(sql)?;
    let columns: Vec<_> = statement.column_names().map(str::to_owned).collect();
    let cell = |value: ValueRef<'_>| match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => json!(integer),
        ValueRef::Real(real) if real.is_finite() => json!(real),
        ValueRef::Real(real) => {
            json!({ "real": if real > 0.0 { "Infinity" } else { "-Infinity" } })
        }
        ValueRef::Text(bytes) => {
            str::from_utf8(bytes).map_or_else(|_| json!({ "text_hex": hex(bytes) }), Value::from)
        }
        ValueRef::Blob(bytes) => json!({ "blob_hex": hex(bytes) }),
    };
    let row =
        |row: &rusqlite::Row<'_>| (0..columns.len()).map(|i| row.get_ref(i).map(cell)).collect();
    let rows: Vec<Vec<_>> = statement.query_map([], row)?.take(201).collect::<Result<_, _>>()?;
    Ok(json!([columns, rows[..rows.len().min(200)], rows.len() > 200]))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Read,
    Other,
    Spliced,
}

#[test]
fn generated_sql_changes_nothing_and_reads_what_sqlite_reads() {
    let server = Server::start(SHOP, &[]);
    fs::copy(server.db(), server.dir.path().join("other.db")).unwrap();
    let (files, writer) = (server.files(), server.writer());
    let plain = Connection::open_in_memory().unwrap();
    plain.execute_batch(SHOP).unwrap();
    let (server, answered) = (RefCell::new(server), Cell::new(0));

    let cases = prop_oneof![
        2 => (Just(Kind::Read), read()),
        1 => (Just(Kind::Other), other()),
        1 => (Just(Kind::Spliced), spliced()),
    ];
    let config = Config {
        cases: 1200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&cases, |(kind, sql)| {
        let mut server = server.borrow_mut();
        match server.select(&sql) {
            Ok(text) => {
                prop_assert_ne!(kind, Kind::Other);
                let reply = parse(Ok(text));
                let ours = json!([reply["columns"], reply["rows"], reply["truncated"]]);
                // Bytecode has addresses in it, and pragmas tell of their own connection.
                let lower = sql.to_lowercase();
                if !lower.contains("explain") && !lower.contains("pragma") {
                    prop_assert_eq!(Ok(ours), sqlites_own(&plain, &sql));
                    answered.set(answered.get() + 1);
                }
            }
            Err(error) if kind == Kind::Read => {
                prop_assert!(sqlites_own(&plain, &sql).is_err(), "{}", error);
            }
            Err(_) => {}
        }
        prop_assert!(server.files() == files);
        prop_assert_eq!(writer.execute_batch("BEGIN EXCLUSIVE; ROLLBACK"), Ok(()));
        Ok(())
    });
    outcome.unwrap();
    assert!(answered.get() > 400, "only {} reads were compared", answered.get());
}
