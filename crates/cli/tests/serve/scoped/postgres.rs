//! The same tools on PostgreSQL.
#![cfg(unix)]

use blastradius_postgres::Connection;
use blastradius_postgres::throwaway::{Cluster, PASSWORD};
use serde_json::json;

use super::confirm::{answer, hello};
use super::*;

const DESK: &str = "
    CREATE TYPE status AS ENUM ('open', 'closed');
    CREATE TABLE tickets(id serial PRIMARY KEY, tenant int, title text, status status DEFAULT 'open',
      day date, pin text, touched timestamp(0));
    CREATE TABLE comments(ticket int REFERENCES tickets ON DELETE CASCADE, body text);
    INSERT INTO tickets (tenant, title, day, pin) VALUES (1, 'Écran noir', '2026-01-05', 'PIN-1'),
      (1, 'Printer', '2026-02-10', 'PIN-2'), (2, 'Payroll', '2026-03-15', 'PIN-3');
    INSERT INTO comments VALUES (1, 'Again'), (1, 'Still'), (3, 'Private')";

struct Desk {
    sandbox: Sandbox,
    url: String,
    admin: Connection,
}

impl Desk {
    fn new(name: &str) -> Option<Self> {
        let cluster = Cluster::shared()?;
        let url = cluster.database(name, DESK);
        Some(Self { sandbox: Sandbox::new(), url, admin: cluster.connect("admin", name) })
    }

    fn command(&self, config: &str) -> Command {
        fs::write(self.sandbox.path("tools.toml"), config).unwrap();
        self.sandbox.serve(&["scoped", "--db", &self.url, "--config", "tools.toml"])
    }

    fn stored(&mut self, sql: &str) -> String {
        let values = self.admin.script(sql).unwrap().into_iter().flatten().flatten();
        values.collect::<Vec<_>>().join(",")
    }
}

#[test]
fn parameters_are_bound_with_their_types() {
    let Some(desk) = Desk::new("typed") else { return };
    let sql = "SELECT left(title, :n), position('a' IN :word) FROM tickets WHERE id NOT IN (:skip)
        AND (:status IS NULL OR status = :status) AND day > :since - 1 AND title <> :word ORDER BY id";
    let params = "params.n = { type = 'integer', from = 'SELECT id FROM tickets' }
        params.skip = { type = 'list', items = 'integer' }
        params.status = { type = 'text', optional = true }
        params.since = { type = 'date' }
        params.word = { type = 'text' }";
    let mut client = Client::start(&mut desk.command(&tool("find", sql, params)));
    let mut arguments = json!({ "n": 3, "skip": [2], "since": "2026-01-05", "word": "a' OR ''='" });
    let rows = parsed(client.call("find", arguments.clone()))["rows"].take();
    assert_eq!(rows, json!([["Écr", 1], ["Pay", 1]]));
    arguments["status"] = "closed".into();
    assert_eq!(parsed(client.call("find", arguments.clone()))["rows"], json!([]));
    arguments["n"] = 9.into();
    check_error(client.call("find", arguments), "Choose from [1,2,3]");
}

#[test]
fn a_tool_that_cannot_work_or_hides_a_write_is_refused_at_start() {
    let Some(desk) = Desk::new("checked") else { return };
    for (sql, part) in [
        ("SELECT titel FROM tickets", "titel"),
        ("SELECT nextval('tickets_id_seq')", "nextval"),
        ("WITH gone AS (DELETE FROM tickets RETURNING 1) TABLE gone", "data-modifying"),
        ("UPDATE tickets SET titel = 1", "titel"),
        ("SELECT rolpassword FROM pg_authid", "permission denied"),
        ("TRUNCATE tickets", "one SELECT, INSERT, UPDATE or DELETE"),
    ] {
        check_refuses_to_start(&mut desk.command(&tool("bad", sql, "")), part);
    }
}

#[test]
fn a_write_shows_its_rows_and_counts_cascades_and_triggers() {
    let Some(mut desk) = Desk::new("written") else { return };
    let config = [
        tool("close", "UPDATE tickets t SET status = 'closed' WHERE t.id = :id RETURNING 1;", ID),
        tool(
            "remove",
            "DELETE FROM tickets WHERE id = :id",
            &format!("{ID}\nmax_changed_rows = 2"),
        ),
        tool("say", "INSERT INTO comments VALUES (:id, 'Hello') -- no key", ID),
    ];
    let mut client = Client::start(&mut desk.command(&config.concat()));
    let closed = parsed(client.call("close", json!({ "id": 2 })))["changes"][0].take();
    assert_eq!([&closed["before"]["status"], &closed["after"]["status"]], ["open", "closed"]);
    let said = parsed(client.call("say", json!({ "id": 2 })))["changes"].take();
    let after = json!({ "ticket": 2, "body": "Hello" });
    assert_eq!(said, json!([{ "table": "comments", "before": null, "after": after }]));
    check_error(client.call("close", json!({ "id": 9 })), "No row");
    check_error(client.call("remove", json!({ "id": 1 })), "more than 2 rows");
    assert_eq!(parsed(client.call("remove", json!({ "id": 3 })))["changed_rows"], 2);

    desk.stored(
        "CREATE FUNCTION spread() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER late AFTER UPDATE ON tickets INITIALLY DEFERRED
           FOR EACH ROW EXECUTE FUNCTION spread()",
    );
    for (harm, part) in
        [("DELETE FROM comments", "more than 1 row"), ("TRUNCATE comments", "empty")]
    {
        desk.stored(&format!(
            "CREATE OR REPLACE FUNCTION spread() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN {harm}; RETURN NULL; END'"
        ));
        check_error(client.call("close", json!({ "id": 1 })), part);
    }
    let left = "SELECT id, status FROM tickets ORDER BY id; SELECT count(*) FROM comments";
    assert_eq!(desk.stored(left), "1,open,2,closed,3");
}

#[test]
fn no_lock_is_held_while_the_user_is_asked_and_only_the_accepted_change_is_made() {
    let Some(mut desk) = Desk::new("confirmed") else { return };
    let sql = "UPDATE tickets SET status = 'closed', touched = now() WHERE id = :id";
    let config = tool("close", sql, &format!("{ID}\nconfirm = true"));
    let mut client = Client::spawn(&mut desk.command(&config));
    client.ask(&hello());
    let close = call(1, "close", json!({ "id": 1 }));

    let question = client.ask(&close);
    desk.stored(
        "BEGIN; LOCK tickets NOWAIT; UPDATE tickets SET title = 'Fire' WHERE id = 1; COMMIT",
    );
    check_error(text(&client.ask(&answer(&question, "accept"))), "The data changed");
    assert_eq!(desk.stored("SELECT status FROM tickets WHERE id = 1"), "open");

    let question = client.ask(&close);
    let message = question["params"]["message"].as_str().unwrap();
    assert!(message.contains(r#"touched: null -> {"set_at_commit":true}"#), "{message}");
    let reply = parsed(text(&client.ask(&answer(&question, "accept"))));
    let touched = desk.stored("SELECT touched FROM tickets WHERE status = 'closed'");
    assert_eq!(reply["changes"][0]["after"]["touched"], touched);
}

#[test]
fn under_a_policy_the_printed_role_can_write_only_its_own_rows() {
    let Some(mut desk) = Desk::new("confined") else { return };
    let policy = "never_read = ['tickets.pin']
        may_read.'*' = '*'
        rows.tickets = 'tenant = :tenant'
        may_write.give = { tables = ['tickets'] }";
    fs::write(desk.sandbox.path("policy.toml"), policy).unwrap();
    let params = format!("{ID}\nparams.to = {{ type = 'integer' }}");
    let config = tool("give", "UPDATE tickets SET tenant = :to WHERE id = :id", &params);
    let flags = ["--policy", "policy.toml", "--caller", "tenant=1"];
    check_refuses_to_start(desk.command(&config).args(flags), "--print-role");

    let printed = desk.command(&config).args(flags).arg("--print-role").output().unwrap().stdout;
    desk.stored(&String::from_utf8(printed).unwrap());
    desk.stored(&format!("ALTER ROLE mcp_reader PASSWORD '{PASSWORD}'"));
    desk.url = desk.url.replacen("confined", "mcp_reader", 1);
    let mut client = Client::start(desk.command(&config).args(flags));
    let reply = client.call("give", json!({ "id": 1, "to": 1 })).unwrap();
    assert!(reply.contains("Écran") && !reply.contains("PIN"), "{reply}");
    check_error(client.call("give", json!({ "id": 3, "to": 1 })), "No row");
    check_error(client.call("give", json!({ "id": 1, "to": 2 })), "No row");
    assert_eq!(desk.stored("SELECT tenant FROM tickets ORDER BY id"), "1,1,2");
}

#[test]
fn a_function_of_the_application_is_a_write_where_the_file_says_so() {
    let Some(mut desk) = Desk::new("called") else { return };
    desk.stored(
        "CREATE FUNCTION close_all(int) RETURNS void LANGUAGE sql AS
         $$UPDATE tickets SET status = 'closed' WHERE tenant = $1$$",
    );
    let sql = "SELECT close_all(:id), $$it's :id$$";
    let config = tool("close", sql, &format!("{ID}\nmax_changed_rows = 1"));
    let mut client = Client::start(&mut desk.command(&config));
    check_error(client.call("close", json!({ "id": 1 })), "more than 1 row");
    assert_eq!(parsed(client.call("close", json!({ "id": 2 })))["changed_rows"], 1);
    assert_eq!(desk.stored("SELECT id FROM tickets WHERE status = 'closed'"), "3");
}
