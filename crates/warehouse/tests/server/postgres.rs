//! The server on PostgreSQL. The guards have their own tests, in `blastradius-postgres`.
#![cfg(all(unix, feature = "postgres"))]

use std::process::{Command, Output, Stdio};

use blastradius_postgres::throwaway::{Cluster, PASSWORD};
use serde_json::json;

use crate::client::{PROGRAM, Server, eventually, parse};

const SCHEMA: &str = "
    CREATE TABLE items(id int PRIMARY KEY, name text, price float8);
    INSERT INTO items VALUES (1, 'écrou', 2), (2, '007', NULL), (3, 'bolt', 0.5)";

#[test]
fn the_same_data_gives_the_same_replies_as_on_sqlite() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database("same", SCHEMA);
    let limits = ["--max-rows", "2", "--max-chars", "3000", "--deadline", "600"];
    let mut sqlite = Server::start(SCHEMA, &limits);
    let mut postgres = Server::start("", &[&limits[..], &["--db", &url]].concat());
    for sql in [
        "SELECT * FROM items ORDER BY id".to_owned(),
        "SELECT id, id FROM items WHERE id < 3 ORDER BY 1".to_owned(),
        "SELECT name FROM items WHERE id = 0".to_owned(),
        format!("SELECT '{}' AS long, 1 AS n", "€".repeat(9_000)),
        format!("SELECT '{}' AS long FROM items", "a".repeat(2_000)),
    ] {
        assert_eq!(postgres.select(&sql).unwrap(), sqlite.select(&sql).unwrap(), "{sql:.60}");
    }
    assert_eq!(postgres.call("list_tables", json!({})), sqlite.call("list_tables", json!({})));
    let described = parse(postgres.call("describe_table", json!({ "table": "items" })));
    assert_eq!(described["sample_rows"][0], json!([1, "écrou", 2.0]));
    postgres.check_error(&format!("SELECT 1{}", ", 1".repeat(1_000)), "too wide");

    postgres.request("tools/list", json!({}));
    let tools = postgres.receive().to_string();
    assert!(!tools.contains("SQLite") && !tools.contains(PASSWORD), "{tools}");
}

#[test]
fn the_backend_stops_when_the_call_is_cancelled_or_the_server_is_killed() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database("stopped", "");
    let mut server = Server::start("", &["--db", &url, "--deadline", "600"]);
    let mut admin = cluster.connect("admin", "stopped");
    let asleep =
        "SELECT 1 FROM pg_stat_activity WHERE datname = 'stopped' AND wait_event = 'PgSleep'";
    let mut is_asleep = || !admin.script(asleep).unwrap().is_empty();

    let call = server.send("SELECT pg_sleep(600)");
    eventually(&mut is_asleep);
    server.notify("notifications/cancelled", json!({ "requestId": call }));
    eventually(|| !is_asleep());
    server.send("SELECT pg_sleep(600)");
    eventually(&mut is_asleep);
    server.process.kill().unwrap();
    eventually(|| !is_asleep());
}

#[test]
fn the_password_comes_from_the_environment_and_is_never_shown() {
    let Some(cluster) = Cluster::shared() else { return };
    let url = cluster.database("quiet", SCHEMA);
    let run = |url: &str, password: &str, flag: Option<&str>| {
        let mut command = Command::new(PROGRAM);
        command.args(flag).env("ENTREPOT_DB_PATH", url).env("PGPASSWORD", password);
        let Output { stdout, stderr, .. } = command.stdin(Stdio::null()).output().unwrap();
        let text = String::from_utf8([stdout, stderr].concat()).unwrap();
        assert!(!text.contains(password), "{text}");
        text
    };
    let bare = url.replace(&format!(":{PASSWORD}"), "");
    assert!(run(&bare, PASSWORD, None).contains("warning: the role quiet can write to items"));
    assert!(run(&bare, "hunter2", None).contains("password authentication failed"));
    assert!(run(&url, PASSWORD, Some("--help")).contains("--role"));
    let superuser = cluster.url("admin", "quiet");
    assert!(run(&superuser, PASSWORD, None).contains("admin is a superuser"));
    let sql = run(&superuser, PASSWORD, Some("--print-role"));
    assert!(sql.contains(r#"GRANT SELECT ON "public"."items" TO mcp_reader;"#), "{sql}");
}
