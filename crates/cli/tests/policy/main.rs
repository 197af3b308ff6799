//! `blastradius policy`, from a file of the last release or from none, to a served database.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

const SCHEMA: &str = "
    CREATE TABLE users(id INTEGER PRIMARY KEY, name TEXT, iban TEXT, api_token TEXT);
    CREATE TABLE secrets(id INTEGER PRIMARY KEY);
    CREATE TABLE tickets(id INTEGER PRIMARY KEY, tenant_id INTEGER);
    CREATE TABLE replies(id INTEGER PRIMARY KEY, ticket_id INTEGER);
    INSERT INTO users VALUES (1, 'Ada', 'FR760189', 'tok');
    INSERT INTO tickets VALUES (1, 1), (2, 2);
    INSERT INTO replies VALUES (1, 1), (2, 2);";

/// As the manual of 90bfdb8 has it.
const RELEASED: &str = r#"never_read = ["users.api_token", "secrets"]   # columns, or whole tables

[mask]
users.iban = "last 4"                          # ****0189

[rows]                                         # the only rows that may be shown or changed
tickets = "tenant_id = 1"
replies = "ticket_id IN (SELECT id FROM tickets WHERE tenant_id = 1)"

[may_write]                                    # any other tool must change nothing
close_ticket = { tables = ["tickets"], max_rows = 1 }

[untested]                                     # waivers, each with its reason
send_mail = "needs an SMTP server"
"#;

const CHECK: &str = "policy check --db shop.db policy.toml";
const UPDATE: &str = "policy update --db shop.db policy.toml";
const SERVE: &str = "serve warehouse --db shop.db --policy policy.toml";

struct Project(TempDir);

impl Project {
    fn new(policy: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.migrate(SCHEMA);
        project.write("policy.toml", policy);
        project
    }

    fn migrate(&self, sql: &str) {
        Connection::open(self.0.path().join("shop.db")).unwrap().execute_batch(sql).unwrap();
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn policy(&self) -> String {
        fs::read_to_string(self.0.path().join("policy.toml")).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_blastradius"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    /// All that it prints.
    #[track_caller]
    fn run(&self, line: &str, code: i32) -> String {
        let output = self.command(line).stdin(Stdio::null()).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}: {text}");
        text
    }

    fn rows(&self, sql: &str) -> Value {
        let mut command = self.command(SERVE);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let client = json!({ "name": "test", "version": "1" });
        let greeting =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        let call = json!({ "name": "run_select", "arguments": { "sql": sql } });
        for message in [
            json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": greeting }),
            json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
            json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
        ] {
            writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
        }
        let line = BufReader::new(server.stdout.as_mut().unwrap()).lines().nth(1).unwrap().unwrap();
        server.wait().unwrap();
        let reply: Value = serde_json::from_str(&line).unwrap();
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        serde_json::from_str::<Value>(text).map_or(text.into(), |mut reply| reply["rows"].take())
    }
}

#[test]
fn a_released_policy_is_upgraded_by_the_command_that_the_server_prints() {
    let project = Project::new(RELEASED);
    project.run(CHECK, 1);
    let refusal = project.run(SERVE, 2);
    let command = refusal.lines().find_map(|line| line.trim().strip_prefix("blastradius "));
    assert_eq!(command, Some(UPDATE), "{refusal}");
    project.run(UPDATE, 0);
    assert!(project.policy().starts_with(RELEASED), "{}", project.policy());
    project.run(CHECK, 0);
    let rows = project.rows("SELECT * FROM users, replies");
    assert_eq!(rows, json!([[1, "Ada", "****0189", 1, 1]]));
}

#[test]
fn after_a_migration_check_fails_until_update_has_decided() {
    let project = Project::new(RELEASED);
    project.run(UPDATE, 0);
    project.migrate(
        "ALTER TABLE users ADD city; ALTER TABLE users ADD reset_token;
         CREATE TABLE files(reply INTEGER NOT NULL REFERENCES replies);
         CREATE TABLE votes(reply_id INTEGER)",
    );
    assert!(project.run(CHECK, 1).contains("unreviewed: `users.city`"));
    project.run(UPDATE, 0);
    assert_eq!(project.run(UPDATE, 0), "policy.toml is up to date.\n");
    let expected = "\
files
  shown      reply
  rows       reply -> replies, where ticket_id IN (SELECT id FROM tickets WHERE tenant_id = 1) (line 13)
replies
  shown      id, ticket_id
  rows       ticket_id IN (SELECT id FROM tickets WHERE tenant_id = 1) (line 13)
secrets
  hidden     all of it
tickets
  shown      id, tenant_id
  rows       tenant_id = 1 (line 12)
users
  shown      id, name, city
  masked     iban (last 4)
  hidden     api_token, reset_token
  rows       all
votes
  hidden     all of it

Everything has been reviewed.
";
    assert_eq!(project.run(CHECK, 0), expected);
}

#[test]
fn a_schema_serves_as_well_as_a_database() {
    let project = Project::new("[rows]\ntickets = 'tenant_id = :tenant'\nusers = 'true'");
    project.write("schema.sql", SCHEMA);
    project.run("policy update --db schema.sql policy.toml", 0);
    let undecided = project.run("policy check --db schema.sql policy.toml", 1);
    assert!(undecided.contains("undecided: `replies` has no condition"), "{undecided}");
    assert!(undecided.contains("replies\n  undecided  all of it\n"), "{undecided}");
    project.write("policy.toml", &project.policy().replace("# replies", "replies"));
    project.run(CHECK, 0);
}

#[test]
fn a_faulty_policy_or_an_empty_database_changes_nothing() {
    for (policy, db, expected) in [
        ("[rows]\ntickets = 'tenent = 1'", "shop.db", "policy.toml:2: the condition for `tickets`"),
        (
            "[rows]\ntickets = 'tenent = 1'",
            "schema.sql",
            "policy.toml:2: the condition for `tickets`",
        ),
        ("never_read = ['user']", "shop.db", "Nearest: `users`"),
        ("[may_read]\nusers = ['id']", "empty.sql", "no table"),
    ] {
        let project = Project::new(policy);
        project.write("schema.sql", SCHEMA);
        project.write("empty.sql", "SELECT 1;");
        let error = project.run(&format!("policy update --db {db} policy.toml"), 2);
        assert!(error.contains(expected), "{error}");
        assert_eq!(project.policy(), policy);
    }
}
