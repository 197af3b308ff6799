//! What a read-only transaction alone would let through.

use blastradius_postgres::throwaway::PASSWORD;
use blastradius_postgres::{Database, StartError};

use crate::support::{SHOP, Shop, check, check_error, select, settings};

#[test]
fn a_statement_that_is_not_one_read_is_refused() {
    let Some(Shop { reader, .. }) = Shop::new("statements", SHOP) else { return };
    for sql in [
        "DELETE FROM items",
        "WITH gone AS (DELETE FROM items RETURNING 1) TABLE gone",
        "WITH one AS (SELECT 1) UPDATE items SET price = 0",
        "SELECT 1 INTO TEMP t",
        "SELECT * FROM items FOR UPDATE",
        "SELECT wipe()",
        "EXPLAIN ANALYZE CREATE TABLE t AS SELECT 1",
        "DO 'BEGIN END'",
        "COPY items TO STDOUT",
        "LOCK items",
        "ANALYZE",
        "PREPARE p AS SELECT 1",
        "SET work_mem = '1GB'",
    ] {
        check_error(&reader, sql, "not a read");
    }
    check_error(&reader, "EXPLAIN ANALYZE SELECT 1 INTO t", "INTO");
    check_error(&reader, "COMMIT; DELETE FROM items", "more than one statement");
    check_error(&reader, "BEGIN", "no transaction");
}

#[test]
fn a_function_that_does_more_than_read_is_found_behind_any_name() {
    let Some(shop) = Shop::new("functions", SHOP) else { return };
    let emit = "pg_logical_emit_message";
    for (sql, function) in [
        ("SELECT set_config('transaction_read_only', NULL, true)", "set_config"),
        ("SELECT * FROM pg_catalog.pg_advisory_lock(1)", "pg_advisory_lock"),
        ("VALUES (1) LIMIT (4242::oid).lo_unlink", "lo_unlink"),
        ("SELECT t.setseed FROM unnest('{0.5}'::float8[]) t", "setseed"),
        ("SELECT txid_current()", "txid_current"),
        ("SELECT table_to_xml('loud', true, true, '')", "table_to_xml"),
        ("SELECT query_to_xml('TABLE loud', true, true, '')", "query_to_xml"),
        ("EXPLAIN SELECT noisy('x')", emit),
        ("TABLE louder", emit),
        ("TABLE watched", emit),
        ("SELECT 1 <#> 2", emit),
        ("SELECT din(id) FROM items", emit),
        ("SELECT 'x'::checked", emit),
        ("SELECT by_default()", emit),
        ("SELECT run('SELECT 1')", "run"),
        ("SELECT unlock()", "unlock"),
    ] {
        check_error(&shop.reader, sql, &format!("Refused: {function}()"));
    }
    // What has passed is not taken on trust once the catalog has changed.
    check(&shop.reader, "TABLE cheap", r#"["bolt"]"#);
    check(&shop.reader, "TABLE cheap", r#"["bolt"]"#);
    let long = "x".repeat(63);
    let later = format!(
        "CREATE OR REPLACE VIEW cheap AS SELECT noisy('x')::text AS name;
         CREATE VIEW {long} AS TABLE loud;
         CREATE FUNCTION cheer(int) RETURNS mood LANGUAGE sql AS $$SELECT noisy('x'); SELECT 'glad'::mood$$;
         CREATE CAST (int AS mood) WITH FUNCTION cheer"
    );
    shop.admin().script(&later).unwrap();
    check_error(&shop.reader, "TABLE cheap", "reached through cheap");
    check_error(&shop.reader, &format!("TABLE {long}_and_so_on"), emit);
    check_error(&shop.reader, "SELECT 1::mood", emit);
}

#[test]
fn a_trusted_function_runs_but_leaves_nothing_in_its_session() {
    let trust = |s: &mut blastradius_postgres::Settings| s.trusted_functions = vec!["run".into()];
    let Some(shop) = Shop::with("trusting", SHOP, trust) else { return };
    let sql = "SELECT run($$SELECT pg_advisory_lock(7), set_config('my.mark', 'x', false)$$)";
    check(&shop.reader, sql, r#"[""]"#);
    let locks = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 7";
    assert!(shop.admin().script(locks).unwrap().is_empty());
    check(&shop.reader, "SELECT current_setting('my.mark', true)", "[null]");
}

#[test]
fn a_superuser_must_drop_to_a_role_and_other_rights_are_warned_of() {
    let Some(shop) = Shop::new("audited", SHOP) else { return };
    let warnings = shop.reader.take_notices().join("\n");
    assert!(warnings.contains("audited owns") && warnings.contains("can write to"), "{warnings}");

    let url = shop.cluster.url("admin", shop.name);
    let as_role = |role: Option<&str>| {
        let mut settings = settings();
        settings.role = role.map(str::to_owned);
        Database::open(&url, settings, None)
    };
    for role in [None, Some("admin"), Some("none")] {
        assert!(matches!(as_role(role), Err(StartError::Superuser(_))), "{role:?}");
    }
    let missing = as_role(Some("nobody")).err().unwrap().to_string();
    assert!(missing.contains("nobody") && !missing.contains(PASSWORD), "{missing}");

    let grants = "CREATE ROLE glance; GRANT SELECT ON items TO glance;
                  REVOKE TEMP ON DATABASE audited FROM PUBLIC; REVOKE CREATE ON SCHEMA public FROM PUBLIC";
    shop.admin().script(grants).unwrap();
    let dropped = as_role(Some("glance")).unwrap();
    assert_eq!(dropped.take_notices(), [""; 0]);
    check(&dropped, "SELECT current_user, count(*) FROM items", r#"["glance",3]"#);
    check_error(&dropped, "TABLE pg_authid", "permission denied");
    assert!(select(&dropped, "SELECT set_config('role', 'none', true)").is_err());

    shop.admin()
        .script("ALTER ROLE glance NOINHERIT; GRANT pg_read_server_files TO glance")
        .unwrap();
    let warnings = as_role(Some("glance")).unwrap().take_notices().join("\n");
    assert_eq!(warnings, "the role glance belongs to pg_read_server_files");
}

#[test]
fn a_query_that_has_passed_is_judged_again_after_any_change_to_what_it_reaches() {
    let schema = format!(
        "{SHOP}; CREATE DOMAIN plain AS text; CREATE TABLE open AS SELECT 1 AS n;
         ALTER TABLE open ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY p ON open USING (true);
         CREATE FUNCTION quiet(int, int) RETURNS int LANGUAGE sql AS 'SELECT 1';
         CREATE OPERATOR <@> (LEFTARG = int, RIGHTARG = int, FUNCTION = quiet)"
    );
    let Some(shop) = Shop::new("rejudged", &schema) else { return };
    let noisy = "LANGUAGE sql AS $$SELECT noisy('x')::int$$";
    for (sql, change) in [
        (
            "SELECT price_of(1)",
            format!("CREATE OR REPLACE FUNCTION price_of(int) RETURNS numeric {noisy}"),
        ),
        (
            "SELECT 1 <@> 2",
            format!("CREATE OR REPLACE FUNCTION quiet(int, int) RETURNS int {noisy}"),
        ),
        ("SELECT abs(1)", format!("CREATE FUNCTION abs(text) RETURNS int {noisy}")),
        ("SELECT 'x'::plain", "ALTER DOMAIN plain ADD CHECK (noisy(VALUE))".into()),
        ("TABLE open", "ALTER POLICY p ON open USING (noisy('x'))".into()),
        (
            "SELECT id FROM items",
            "ALTER TABLE items RENAME TO old; CREATE VIEW items AS SELECT noisy('x') AS id".into(),
        ),
    ] {
        select(&shop.reader, sql).unwrap();
        select(&shop.reader, sql).unwrap();
        shop.admin().script(&change).unwrap();
        check_error(&shop.reader, sql, "pg_logical_emit_message");
    }
}

#[test]
fn an_odd_cast_or_operator_refuses_only_the_queries_that_can_have_its_type() {
    let schema = "
        CREATE TABLE items AS SELECT 1 AS id;
        CREATE TYPE shape AS (id int);
        CREATE DOMAIN shapes AS shape[];
        CREATE TABLE drawings (parts shapes);
        CREATE FUNCTION odd(shape) RETURNS int LANGUAGE plpgsql AS $$BEGIN EXECUTE ''; END$$;
        CREATE FUNCTION odd(shape, shape) RETURNS bool LANGUAGE plpgsql AS $$BEGIN EXECUTE ''; END$$;
        CREATE FUNCTION any_shape(OUT n int, OUT s shape) LANGUAGE sql AS 'SELECT 1, NULL::record';
        CREATE CAST (shape AS int) WITH FUNCTION odd(shape) AS IMPLICIT;
        CREATE OPERATOR = (LEFTARG = shape, RIGHTARG = shape, FUNCTION = odd)";
    let schema = format!("SET check_function_bodies = off; {schema}");
    let Some(Shop { reader, .. }) = Shop::new("odd", &schema) else { return };
    check(&reader, "SELECT id::text FROM items WHERE id = 1", r#"["1"]"#);
    for sql in [
        "SELECT abs(parts[1]) FROM drawings",
        "SELECT abs('(1)'::shape)",
        "SELECT abs(s) FROM any_shape()",
    ] {
        check_error(&reader, sql, "Refused: odd()");
    }
}
