//! A policy is held against the role's privileges.

use blastradius_policy::Policy;
use blastradius_postgres::throwaway::{Cluster, PASSWORD};
use blastradius_postgres::{Database, StartError};

use crate::support::{check, check_error, describe, settings};

const SCHEMA: &str = "
    CREATE TABLE users (id int PRIMARY KEY, name text, token text,
                        hint text GENERATED ALWAYS AS (left(token, 4)) STORED);
    INSERT INTO users VALUES (1, 'Ada', 'sesame');
    CREATE TABLE old_users () INHERITS (users);
    CREATE SCHEMA vault;
    CREATE TABLE vault.keys (key text);
    GRANT SELECT ON vault.keys TO PUBLIC;
    CREATE TABLE tickets (tenant int, title text) PARTITION BY HASH (title);
    CREATE TABLE all_tickets PARTITION OF tickets FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO tickets VALUES (1, 'ours'), (2, 'theirs');
    CREATE VIEW names AS SELECT name FROM users;
    CREATE VIEW dump AS SELECT id, to_jsonb(users) FROM users;
    CREATE MATERIALIZED VIEW copy AS TABLE dump;
    CREATE VIEW titles AS SELECT title FROM tickets;
    CREATE FUNCTION peek() RETURNS text SECURITY DEFINER LANGUAGE sql AS 'SELECT token FROM users'";

const POLICY: &str = r#"
    never_read = ["users.token", "vault.keys"]
    rows.tickets = "tickets.tenant IN (1, 3) -- ours"
"#;

#[test]
fn the_printed_role_fits_and_any_role_that_can_read_more_is_refused() {
    let Some(cluster) = Cluster::shared() else { return };
    let owner = cluster.database("secrets", SCHEMA);
    let policy = Policy::parse("policy.toml", POLICY).unwrap();
    let refusal = Database::open(&owner, settings(), Some(&policy)).err();
    let Some(StartError::ReadsTooMuch { sql, .. }) = refusal else { panic!("{refusal:?}") };
    let mut admin = cluster.connect("admin", "secrets");
    admin.script(&format!("{sql} ALTER ROLE mcp_reader PASSWORD '{PASSWORD}'")).unwrap();

    let open = || Database::open(&cluster.url("mcp_reader", "secrets"), settings(), Some(&policy));
    let reader = open().unwrap();
    assert_eq!(reader.warnings(), [""; 0]);
    check(&reader, "SELECT name, title FROM names, tickets", r#"["Ada","ours"]"#);
    assert_eq!(describe(&reader, "users").unwrap()["sample_rows"].to_string(), r#"[[1,"Ada"]]"#);
    check_error(&reader, "SELECT to_jsonb(users) FROM users", "permission denied");
    check_error(&reader, "EXPLAIN ANALYZE TABLE tickets", "policy hides");
    assert_eq!(cluster.connect("secrets", "secrets").script("TABLE tickets").unwrap().len(), 2);

    let grant = |right: &str, found| {
        (format!("GRANT {right} TO mcp_reader"), format!("REVOKE {right} FROM mcp_reader"), found)
    };
    let alter = |what: &str, change: &str, back: &str| {
        (format!("ALTER {what} {change}"), format!("ALTER {what} {back}"), "no row security")
    };
    for (change, undo, found) in [
        grant("SELECT (token) ON users", "public.users (token)"),
        grant("SELECT (hint) ON users", "public.users (hint)"),
        grant("SELECT (token) ON old_users", "public.old_users"),
        grant("SELECT ON vault.keys", "vault.keys"),
        grant("SELECT ON dump", "public.dump"),
        grant("SELECT ON copy", "public.copy"),
        grant("SELECT ON titles", "public.titles"),
        grant("EXECUTE ON FUNCTION peek", "peek"),
        grant("pg_read_all_data", "pg_statistic"),
        grant("pg_monitor", "pg_read_all_stats"),
        alter("ROLE mcp_reader", "BYPASSRLS", "NOBYPASSRLS"),
        alter("TABLE all_tickets", "DISABLE ROW LEVEL SECURITY", "ENABLE ROW LEVEL SECURITY"),
        // No row breaks this one yet.
        alter("POLICY mcp_reader_only ON tickets", "USING (tenant <> 2)", "USING (tenant in(1,3))"),
    ] {
        admin.script(&change).unwrap();
        let error = open().err().unwrap_or_else(|| panic!("accepted after {change}")).to_string();
        assert!(error.split("Have an").next().unwrap().contains(found), "{change}: {error}");
        admin.script(&undo).unwrap();
    }
    open().unwrap();

    for (text, part) in [
        (r#"never_read = ["users.tokn"]"#, "users.token"),
        (r#"rows.tickets = "tenat = 1""#, "tenat"),
        (r#"rows.tickets = "true) OR (true""#, "one SQL condition"),
    ] {
        let policy = Policy::parse("policy.toml", text).unwrap();
        let error = Database::open(&owner, settings(), Some(&policy)).err().unwrap().to_string();
        assert!(error.starts_with("policy.toml:1") && error.contains(part), "{error}");
    }
}
