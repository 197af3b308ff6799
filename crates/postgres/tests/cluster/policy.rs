//! Reading under a policy, through the views of the printed SQL.

use blastradius_policy::Policy;
use blastradius_postgres::throwaway::{Cluster, PASSWORD};
use blastradius_postgres::{Count, Database, RoleSpec, StartError};
use serde_json::json;

use crate::support::{
    Served, as_tenant, check, check_error, describe, list, run, select, settings,
};

const DESK: &str = r#"
    CREATE TABLE tenants (id int PRIMARY KEY, code text);
    CREATE TABLE users (id int PRIMARY KEY, tenant int NOT NULL REFERENCES tenants, name text,
                        iban text DEFAULT 'FR00' CHECK (iban <> 'FR01'), token text UNIQUE,
                        hint text GENERATED ALWAYS AS (left(token, 4)) STORED);
    CREATE SCHEMA "Sales";
    CREATE TABLE "Sales".notes (author int NOT NULL REFERENCES users, body text) PARTITION BY HASH (body);
    CREATE TABLE all_notes PARTITION OF "Sales".notes FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO tenants VALUES (1, 'blue'), (2, 'red');
    INSERT INTO users VALUES (1, 1, 'Ada', 'FR7612340189', 'sesame'), (2, 2, 'Bob', 'FR7699990000', 'open');
    INSERT INTO "Sales".notes VALUES (1, 'ours'), (2, 'theirs')"#;

const POLICY: &str = r#"
    never_read = ["users.token", "tenants"]
    may_read."*" = "*"
    mask.users.iban = "last 4"
    rows.tenants = "id = :tenant AND code <> 'x' -- theirs""#;

#[test]
fn each_caller_reads_its_own_rows_with_masks_and_without_hidden_columns() {
    let Some(served) = Served::new("callers", DESK, POLICY) else { return };
    let reader = served.install(false);
    assert_eq!(reader.take_notices(), [""; 0]);
    let sql = r#"SELECT * FROM public.users JOIN "Sales".notes ON notes.author = users.id"#;
    for (tenant, rows) in [
        ("1", r#"[1,1,"Ada","****0189",1,"ours"]"#),
        ("2", r#"[2,2,"Bob","****0000",2,"theirs"]"#),
        ("1", r#"[1,1,"Ada","****0189",1,"ours"]"#),
        ("3", ""),
    ] {
        assert_eq!(as_tenant(tenant, |call| run(&reader, sql, call)).unwrap(), rows);
    }
    for bad in ["", "1 OR true"] {
        assert!(as_tenant(bad, |call| run(&reader, sql, call)).unwrap_err().contains("tenant"));
    }
    // The cast would fail, and quote the value, if it were tried on the other tenant's row.
    check(&reader, "SELECT 1 FROM users WHERE CASE name WHEN 'Bob' THEN name::int END = 1", "");

    let counts = [("Sales.notes".to_owned(), Count::Rows(1)), ("users".to_owned(), Count::Rows(1))];
    assert_eq!(list(&reader), counts.into());
    let users = describe(&reader, "users").unwrap();
    assert_eq!(users["sample_rows"], json!([[1, 1, "Ada", "****0189"]]));
    assert_eq!((&users["primary_key"], &users["foreign_keys"]), (&json!(["id"]), &json!([])));
    assert!(
        ["FR0", "token", "hint"].iter().all(|part| !users.to_string().contains(part)),
        "{users}"
    );
    assert_eq!(describe(&reader, "Sales.notes").unwrap()["foreign_keys"][0]["table"], "users");
    assert!(describe(&reader, "tenants").unwrap_err().contains("no table"));
}

#[test]
fn a_caller_cannot_become_another_or_learn_of_one_even_after_a_grant() {
    let functions = "
        CREATE FUNCTION peek() RETURNS text SECURITY DEFINER LANGUAGE sql AS 'SELECT max(token) FROM public.users';
        CREATE FUNCTION look() RETURNS text SET search_path = public LANGUAGE sql AS 'SELECT max(token) FROM users';
        CREATE FUNCTION shout(text) RETURNS text LANGUAGE sql AS 'SELECT upper($1)'";
    let Some(mut served) = Served::new("granted", &format!("{DESK}; {functions}"), POLICY) else {
        return;
    };
    let reader = served.install(false);
    let refused = [
        "SELECT set_config('blastradius.tenant', '2', true), name FROM users",
        "SELECT query_to_xml('TABLE public.users', true, true, '')",
        "SELECT query FROM pg_stat_activity",
        "SELECT * FROM pg_stat_get_activity(NULL)",
        "SELECT reltuples FROM pg_catalog.pg_class",
        "SELECT * FROM pg_stats",
        "SELECT pg_relation_size('public.users')",
        "SELECT pg_get_viewdef('users')",
        "EXPLAIN TABLE users",
        "SELECT peek()",
        "SELECT look()",
        "SELECT token FROM public.users",
        "SELECT token FROM granted.\"public\" /**/ . U&\"user\\0073\"",
        "TABLE tenants",
        "TABLE all_notes",
    ];
    for grant in ["", "GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC"] {
        served.sql("granted", grant);
        for reader in [&reader, &served.open().unwrap()] {
            for sql in refused {
                assert!(select(reader, sql).is_err(), "{sql} after {grant:?}");
            }
            check(
                reader,
                "SELECT shout(name), pg_typeof(iban) FROM public.users",
                r#"["ADA","text"]"#,
            );
            let columns =
                "SELECT count(*) > 0 FROM information_schema.columns WHERE table_name = 'users'";
            check(reader, columns, "[true]");
        }
    }
    assert!(served.open().unwrap().take_notices().concat().contains("not by privileges"));
    served.settings.trusted_functions = vec!["set_config".into()];
    assert!(matches!(served.open(), Err(StartError::UnsafeFunction(_))));
}

#[test]
fn views_copies_and_relatives_show_no_more_than_their_tables() {
    let derived = r#"
        CREATE VIEW names AS SELECT name, iban FROM users;
        CREATE VIEW over AS SELECT upper(name) AS name FROM names;
        CREATE VIEW whole AS SELECT to_jsonb(u) ? 'token' AS has FROM users u;
        CREATE VIEW tokens AS SELECT token FROM users;
        CREATE VIEW sessions AS SELECT query FROM pg_stat_activity;
        CREATE VIEW grouped AS SELECT id, name FROM users GROUP BY id;
        CREATE TABLE towns AS SELECT 'Lyon' AS town;
        CREATE FUNCTION peek() RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT max(token) FROM public.users';
        CREATE VIEW peeked AS SELECT peek();
        CREATE MATERIALIZED VIEW stored_towns AS TABLE towns;
        CREATE MATERIALIZED VIEW stored_names AS TABLE over;
        CREATE MATERIALIZED VIEW stored_peek AS TABLE peeked;
        CREATE TABLE old_users () INHERITS (users);
        CREATE TABLE held AS SELECT 1;
        CREATE TABLE waived AS SELECT 1;
        ALTER TABLE held ENABLE ROW LEVEL SECURITY;
        ALTER TABLE waived ENABLE ROW LEVEL SECURITY"#;
    let policy = format!("{POLICY}\nrows.waived = 'true'");
    let Some(served) = Served::new("derived", &format!("{DESK}; {derived}"), &policy) else {
        return;
    };
    let reader = served.install(false);
    let shown = [
        "Sales.notes",
        "names",
        "over",
        "peeked",
        "stored_towns",
        "towns",
        "users",
        "waived",
        "whole",
    ];
    assert_eq!(Vec::from_iter(list(&reader).into_keys()), shown);
    check(&reader, "SELECT * FROM names, over, whole", r#"["Ada","****0189","ADA",false]"#);
    check_error(&reader, "TABLE peeked", "permission denied");
    let notices = reader.take_notices().join("\n");
    for name in
        ["tokens", "sessions", "grouped", "stored_names", "stored_peek", "old_users", "held"]
    {
        assert!(
            notices.contains(name) && select(&reader, &format!("TABLE {name}")).is_err(),
            "{name}"
        );
    }
}

#[test]
fn what_a_migration_adds_is_hidden_and_views_that_no_longer_fit_are_not_used() {
    let listed = "may_read = { users = ['id', 'name', 'iban'], tenants = ['id'] }";
    let Some(mut served) = Served::new("migrated", DESK, listed) else { return };
    let reader = served.install(false);
    let first = "SELECT * FROM users WHERE id = 1";
    check(&reader, first, r#"[1,"Ada","FR7612340189"]"#);
    reader.take_notices();
    served.sql("migrated", "ALTER TABLE users ADD remark text; CREATE TABLE backup AS TABLE users");
    for _ in 0..2 {
        check(&reader, first, r#"[1,"Ada","FR7612340189"]"#);
        assert!(select(&reader, "TABLE backup").is_err());
    }
    assert!(matches!(&reader.take_notices()[..], [one] if one.contains("backup")));

    // The view would go on showing the old column under the new one's name.
    served.sql(
        "migrated",
        "ALTER TABLE users RENAME name TO private; ALTER TABLE users ADD name text",
    );
    check_error(&reader, first, "no table");
    assert!(matches!(served.open(), Err(StartError::StaleViews { .. })));

    // The step that the script names, by the role that runs the migrations.
    let script = served.script(false).unwrap();
    let step = script.lines().find_map(|line| line.strip_prefix("--   ")).unwrap();
    served.sql("migrated", &format!("{step} ALTER TABLE users ALTER iban TYPE varchar(40)"));
    assert!(select(&reader, first).is_err());
    served.sql("admin", &script);
    served.sql("admin", &script);
    check(&reader, first, r#"[1,"FR7612340189",null]"#);

    for stricter in
        ["mask.users.iban = 'last 4'", "never_read = ['tenants']", "rows.tenants = 'id = 2'"]
    {
        served.policy = Policy::parse("policy.toml", &format!("{listed}\n{stricter}")).unwrap();
        assert!(matches!(served.open(), Err(StartError::StaleViews { .. })), "{stricter}");
    }
    // Nor does a running server use the views of a wider policy than its own.
    served.policy = Policy::parse("policy.toml", "may_read.users = '*'").unwrap();
    served.install(false);
    assert!(select(&reader, first).is_err());
}

#[test]
fn a_condition_that_cannot_work_is_blamed_on_its_line() {
    let Some(mut served) = Served::new("faulty", DESK, "") else { return };
    for (text, part) in [
        ("never_read = ['users.tokn']", "users.token"),
        ("rows.users = 'tenat = 1'", "tenat"),
        ("rows.users = ':tenant IS NULL'", ":name::text"),
    ] {
        served.policy = Policy::parse("policy.toml", text).unwrap();
        let error = served.script(false).unwrap_err().to_string();
        assert!(error.starts_with("policy.toml:1") && error.contains(part), "{error}");
    }
}

#[test]
fn the_role_of_the_first_release_is_upgraded_by_running_the_printed_sql() {
    let Some(cluster) = Cluster::own() else { return };
    cluster.database(
        "shop",
        "CREATE TABLE tickets AS SELECT 1 AS tenant, 'pin' AS pin UNION SELECT 2, ''",
    );
    let mut admin = cluster.connect("admin", "shop");
    let released = format!(
        "CREATE ROLE mcp_reader LOGIN PASSWORD '{PASSWORD}';
         GRANT SELECT (tenant) ON public.tickets TO mcp_reader;
         ALTER TABLE public.tickets ENABLE ROW LEVEL SECURITY;
         CREATE POLICY all_rows ON public.tickets USING (true);
         CREATE POLICY mcp_reader_only ON public.tickets AS RESTRICTIVE TO mcp_reader USING (tenant = 1)"
    );
    admin.script(&released).unwrap();
    let text = "may_read.tickets = ['tenant']\nrows.tickets = 'tenant = 1'\nmay_write.t.tables = ['tickets']";
    let policy = Policy::parse("policy.toml", text).unwrap();
    let open = || Database::open(&cluster.url("mcp_reader", "shop"), settings(), Some(&policy));
    assert!(open().err().unwrap().to_string().contains("--print-role"));

    let role = RoleSpec { name: "mcp_reader", writes: false };
    let sql = Database::role_sql(&cluster.url("admin", "shop"), settings(), Some(&policy), role);
    admin.script(&sql.unwrap()).unwrap();
    check(&open().unwrap(), "TABLE tickets", "[1]");
    let left = "SELECT 1 FROM pg_policy UNION SELECT 1 FROM pg_class WHERE relrowsecurity
        UNION SELECT 1 FROM pg_class WHERE oid >= 16384
          AND (has_any_column_privilege('mcp_reader', oid, 'INSERT, UPDATE')
               OR relkind = 'r' AND has_any_column_privilege('mcp_reader', oid, 'SELECT'))";
    assert!(admin.script(left).unwrap().is_empty());
}

#[test]
fn a_restriction_on_a_partition_holds_through_its_root() {
    let Some(mut served) = Served::new("parted", DESK, "") else { return };
    for rule in [
        "mask.all_notes.body = 'last 1'",
        "never_read = ['all_notes.body']",
        "rows.all_notes = 'author = 1'",
    ] {
        served.policy = Policy::parse("policy.toml", rule).unwrap();
        assert!(
            select(&served.install(false), r#"SELECT body FROM "Sales".notes"#).is_err(),
            "{rule}"
        );
    }
}

/// As on a hosted service, where nobody is a superuser.
#[test]
fn an_owner_who_can_make_roles_can_run_the_sql_and_forced_row_security_is_noted() {
    let forced = "ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY";
    let Some(served) = Served::new("hosted", &format!("{DESK}; {forced}"), POLICY) else { return };
    served.sql("admin", "ALTER ROLE hosted CREATEROLE");
    let script = served.script(false).unwrap();
    served
        .sql("hosted", &format!("{script} {script} ALTER ROLE hosted_role PASSWORD '{PASSWORD}'"));
    let reply = select(&served.open().unwrap(), "SELECT name FROM users").unwrap();
    assert!(reply.starts_with("Row security is on for users") && !reply.contains("Ada"), "{reply}");
}

#[test]
fn a_view_that_filters_on_a_column_which_was_replaced_is_not_used() {
    let policy = "may_read.users = ['name']\nrows.users = 'tenant = :tenant'";
    let Some(served) = Served::new("replaced", DESK, policy) else { return };
    let reader = served.install(false);
    check(&reader, "TABLE users", r#"["Ada"]"#);
    served.sql(
        "replaced",
        "ALTER TABLE users RENAME tenant TO former; ALTER TABLE users ADD tenant int",
    );
    check_error(&reader, "TABLE users", "no table");
}
