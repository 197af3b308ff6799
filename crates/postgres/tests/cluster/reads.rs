//! Honest reads are answered, and exactly.

use blastradius_postgres::{Parameter, Statement, Type};

use crate::support::{SHOP, Shop, as_tenant, bound, check, check_error, select};

#[test]
fn values_are_as_the_server_prints_them_whatever_the_role_has_set() {
    let schema = r"ALTER ROLE exact SET extra_float_digits = -5; ALTER ROLE exact SET bytea_output = escape;
        ALTER ROLE exact SET standard_conforming_strings = off; ALTER ROLE exact SET TimeZone = 'Europe/Paris'";
    let Some(Shop { reader, .. }) = Shop::new("exact", schema) else { return };
    for (values, json) in [
        ("9007199254740993, NULL, true, '007'", r#"9007199254740993,null,true,"007""#),
        ("0.1::float8 + 0.2, 2::float8, 1e300::float8", "0.30000000000000004,2.0,1e+300"),
        ("'NaN'::numeric, '-Infinity'::float4", r#"{"real":"NaN"},{"real":"-Infinity"}"#),
        ("1.50, 0.12345678901234567890", r#"1.50,"0.12345678901234567890""#),
        (r"'\x00ff'::bytea, 'a\b', 'é'::char(2)", r#"{"blob_hex":"00ff"},"a\\b","é ""#),
        ("date '2026-03-29', 'infinity'::timestamp", r#""2026-03-29","infinity""#),
        ("timestamptz '2026-01-01 00:00:00.000001Z'", r#""2026-01-01 01:00:00.000001+01""#),
        ("interval '1 month 2 s', '{1.10,NULL}'::numeric[]", r#""1 mon 00:00:02","{1.10,NULL}""#),
        ("'[9007199254740993]'::jsonb, 'null'::json", r#""[9007199254740993]","null""#),
        ("1 AS a, 2 AS a, inet '10.0.0.1'", r#"1,2,"10.0.0.1""#),
    ] {
        check(&reader, &format!("SELECT {values}"), &format!("[{json}]"));
    }
}

#[test]
fn no_honest_read_is_refused() {
    let Some(Shop { reader, .. }) = Shop::new("honest", SHOP) else { return };
    for sql in [
        "/* DELETE; */ SELECT 'nextval(1); DROP', $$;$$ FROM items; -- set_config(",
        "(TABLE cheap) UNION (VALUES ('x'))",
        "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT * FROM n",
        "SELECT o.lock, o.system, 1 AS into, 2 AS nextval FROM sales.\"Order\" o",
        "SELECT * FROM items TABLESAMPLE SYSTEM (100) ORDER BY random()",
        "SELECT * FROM items TABLESAMPLE BERNOULLI (100) REPEATABLE (1)",
        "SELECT price_of(1), factorial_of(5), (1).price_of, lo_get(4242)",
        "SELECT pg_size_pretty(pg_total_relation_size('items')), clock_timestamp(), gen_random_uuid()",
        "SELECT * FROM pg_locks, pg_sequences, pg_stat_activity, information_schema.columns LIMIT 1",
        "SELECT last_value, current_setting('work_mem') FROM items_id_seq",
        "SELECT FROM items",
        "EXPLAIN SELECT * FROM items",
        "EXPLAIN (ANALYZE, FORMAT JSON) WITH c AS (TABLE cheap) TABLE c;",
        "explain analyze verbose (select 1)",
        "SHOW search_path",
        "SHOW ALL",
    ] {
        let reply = select(&reader, sql);
        assert!(reply.as_ref().is_ok_and(|rows| !rows.is_empty()), "{sql}: {reply:?}");
    }
}

#[test]
fn an_error_says_what_to_do_next() {
    let Some(Shop { reader, .. }) = Shop::new("errors", SHOP) else { return };
    check_error(&reader, "SELECT nmae FROM items", "Call describe_table");
    check_error(&reader, "SELECT * FROM orders", "Nearest: `sales.\"Order\"`. Call list_tables");
    check_error(&reader, "SELECT 1 / (3 - id) FROM items", "division by zero");
    check_error(&reader, "SELECT $1", "placeholder");
    check_error(&reader, "SELECT 1\0", "NUL");
    check_error(&reader, " -- nothing", "no statement");
    check(&reader, "SELECT 1", "[1]");
}

#[test]
fn parameters_stay_values() {
    let Some(Shop { reader, .. }) = Shop::new("bound", SHOP) else { return };
    let parameters = vec![
        Parameter::new(Type::Inferred, Some("'; DROP TABLE items; --".into())),
        Parameter::new(Type::Integer, None),
        Parameter::list(&["bolt".into(), "\",\"007".into(), "\\".into()]),
    ];
    let statement = Statement::new("SELECT $1, $2, id FROM items WHERE name = ANY($3)", parameters);
    let rows = as_tenant("1", |call| bound(&reader, &statement, call));
    assert_eq!(rows.as_deref(), Ok(r#"["'; DROP TABLE items; --",null,1]"#));
}
