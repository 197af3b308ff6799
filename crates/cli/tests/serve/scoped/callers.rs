//! One server for many callers, whose rows follow foreign keys.

use serde_json::json;

use super::*;
use crate::http::Server;

const POLICY: &str = "[may_read]
'*' = '*'
[rows]
teams = 'id IN (SELECT team FROM members WHERE login = :caller)'
members = 'login = :caller'
people = 'tenant = :tenant'
tasks = 'tenant = :tenant'
[may_write]
t = { tables = ['*'], max_rows = 9 }";

/// Rows with the id 1 are Ann's, of tenant 1, and those with the id 2 are Bob's.
fn office() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.execute(
        "CREATE TABLE teams(id INTEGER PRIMARY KEY, name);
         CREATE TABLE members(team INTEGER NOT NULL REFERENCES teams, login TEXT);
         CREATE TABLE people(id INTEGER PRIMARY KEY, tenant INTEGER, name, role);
         CREATE TABLE tasks(id INTEGER PRIMARY KEY, tenant INTEGER, title,
           owner INTEGER REFERENCES people DEFERRABLE INITIALLY DEFERRED);
         CREATE TABLE notes(task INTEGER NOT NULL REFERENCES tasks, body, UNIQUE (task, body));
         INSERT INTO teams VALUES (1, 'red'), (2, 'blue');
         INSERT INTO members VALUES (1, 'ann'), (2, 'bob');
         INSERT INTO people VALUES (1, 1, 'Ann', 'user'), (2, 2, 'Bob', 'user');
         INSERT INTO tasks VALUES (1, 1, 'ours', 1), (2, 2, 'theirs', 2);
         INSERT INTO notes VALUES (1, 'first'), (2, 'taken');",
    );
    sandbox
}

fn as_ann(sandbox: &Sandbox, sql: &str, params: &str) -> Client {
    let mut command = command(sandbox, &tool("t", sql, params), Some(POLICY));
    Client::start(command.args(["--caller", "ann", "--caller", "tenant=1"]))
}

fn over_http(
    sandbox: &Sandbox,
    config: &str,
) -> impl Fn(&str, Value) -> Result<String, String> + use<> {
    fs::write(sandbox.path("tokens"), "ann a tenant=1\nbob b tenant=2\ncy c tenant=1.0\n").unwrap();
    let mut command = command(sandbox, config, Some(POLICY));
    let server = Server::spawn(command.args(["--http", "0", "--named-tokens", "tokens"]));
    move |token, arguments| {
        let header = format!("Authorization: Bearer {token}");
        text(&server.post(&[&header], &call(1, "t", arguments)).body)
    }
}

#[test]
fn callers_who_take_turns_each_change_their_own_rows_with_no_filter_in_the_tool() {
    let sandbox = office();
    // The model's `tenant` is not the caller's.
    let sql = "UPDATE notes SET body = :tenant || (SELECT group_concat(title) FROM tasks)";
    let call = over_http(&sandbox, &tool("t", sql, "params.tenant = { type = 'string' }"));
    call("a", json!({ "tenant": "2" })).unwrap();
    assert_eq!(stored(&sandbox, "SELECT body FROM notes ORDER BY task"), "2ours,taken");
    call("b", json!({ "tenant": "1" })).unwrap();
    check_error(call("c", json!({ "tenant": "1" })), "integers");
    assert_eq!(stored(&sandbox, "SELECT body FROM notes ORDER BY task"), "2ours,1theirs");

    fs::write(sandbox.path("tokens"), "ann a tenant=2\nbob b\n").unwrap();
    check_error(call("b", json!({ "tenant": "x" })), "needs the caller's `tenant`");
    call("a", json!({ "tenant": "3" })).unwrap();
    assert_eq!(stored(&sandbox, "SELECT body FROM notes ORDER BY task"), "2ours,3theirs");
}

#[test]
fn reads_and_lists_of_allowed_values_hold_only_the_callers_rows() {
    let sandbox = office();
    let from =
        "params.tenant = { type = 'text', optional = true, from = 'SELECT body FROM notes' }";
    let sql = "SELECT body FROM notes WHERE :tenant IS NULL OR body = :tenant";
    let call = over_http(&sandbox, &tool("t", sql, from));
    for (token, own, other) in [("a", "first", "taken"), ("b", "taken", "first")].repeat(2) {
        assert_eq!(parsed(call(token, json!({})))["rows"], json!([[own]]));
        assert_eq!(parsed(call(token, json!({ "tenant": own })))["rows"], json!([[own]]));
        check_error(call(token, json!({ "tenant": other })), &format!(r#"from ["{own}"]."#));
    }
}

#[test]
fn no_write_points_a_row_at_a_forbidden_one_or_tells_it_from_a_missing_one() {
    for sql in [
        "UPDATE tasks SET owner = :id WHERE id = 1",
        "INSERT INTO tasks(tenant, owner) VALUES (1, :id)",
        "INSERT INTO notes VALUES (:id, 'new')",
        "INSERT INTO notes VALUES (:id, 'taken')",
        "UPDATE notes SET task = :id, body = 'taken'",
        // The new row would itself make the team permitted.
        "INSERT INTO members VALUES (:id, 'ann')",
    ] {
        let sandbox = office();
        let mut client = as_ann(&sandbox, sql, ID);
        let before = fs::read(sandbox.path(DB)).unwrap();
        let [forbidden, missing] = [2, 3].map(|id| client.call("t", json!({ "id": id })));
        assert_eq!(forbidden, missing, "{sql}");
        check_error(forbidden, "No row");
        assert!(fs::read(sandbox.path(DB)).unwrap() == before, "{sql}");
        client.call("t", json!({ "id": 1 })).expect(sql);
    }
}

#[test]
fn a_table_that_loses_its_foreign_key_does_not_show_the_other_callers_rows() {
    let sandbox = office();
    sandbox.execute(
        "CREATE TABLE files(task_id INTEGER REFERENCES tasks, name);
         INSERT INTO files VALUES (1, 'ours'), (2, 'theirs');",
    );
    let sql = "SELECT name FROM files";
    assert_eq!(parsed(as_ann(&sandbox, sql, "").call("t", json!({})))["rows"], json!([["ours"]]));

    sandbox.execute(
        "CREATE TABLE new AS SELECT * FROM files; DROP TABLE files; ALTER TABLE new RENAME TO files",
    );
    let mut command = command(&sandbox, &tool("t", sql, ""), Some(POLICY));
    let ended = command.args(["--caller", "ann", "--caller", "tenant=1"]).output().unwrap();
    let said = String::from_utf8_lossy(&ended.stderr);
    assert_eq!(ended.status.code(), Some(2), "{said}");
    assert!(said.contains("looks tenant-owned and has no condition: `files`"), "{said}");
}

#[test]
fn a_key_may_be_cleared_or_left_as_it_was() {
    let sandbox = office();
    sandbox.execute("UPDATE tasks SET owner = 2");
    for sql in ["UPDATE tasks SET title = 'new', owner = owner", "UPDATE tasks SET owner = NULL"] {
        as_ann(&sandbox, sql, "").call("t", json!({})).expect(sql);
    }
    assert_eq!(stored(&sandbox, "SELECT title || quote(owner) FROM tasks"), "newNULL,theirs2");
}

#[test]
fn a_tool_can_store_a_callers_value() {
    let sandbox = office();
    let sql = "INSERT INTO tasks(tenant, title) VALUES (:mine, 'new')";
    let mut client = as_ann(&sandbox, sql, "params.mine = { type = 'caller', value = 'tenant' }");
    assert_eq!(parsed(client.call("t", json!({})))["changes"][0]["after"]["tenant"], 1);
}

#[test]
fn a_server_whose_only_caller_lacks_a_value_does_not_start() {
    let sandbox = office();
    let mut command = command(&sandbox, &tool("t", "DELETE FROM notes", ""), Some(POLICY));
    check_refuses_to_start(command.args(["--caller", "ann"]), "--caller tenant=VALUE");
}

#[test]
fn only_the_listed_columns_can_be_updated() {
    let policy = "[may_read]\n'*' = '*'\n[may_write]
        t = { tables = ['people', 'tasks'], columns = ['people.name'] }";
    let rename = "UPDATE people SET name = 'x' WHERE id = 1";
    let promote = "CREATE TRIGGER g AFTER UPDATE OF name ON people
        BEGIN UPDATE people SET role = 'admin' WHERE id = NEW.id; END";
    for (schema, sql, refusal) in [
        ("", "UPDATE people SET name = 'x', role = 'admin'", "`people.role`"),
        ("", "UPDATE people SET rowid = 9", "`people.ROWID`"),
        (
            "",
            "INSERT INTO people(id) VALUES (1) ON CONFLICT DO UPDATE SET role = 1",
            "`people.role`",
        ),
        ("", "REPLACE INTO people(id, role) VALUES (1, 'admin')", "whole rows"),
        (promote, rename, "`people.role`"),
    ] {
        let sandbox = office();
        sandbox.execute(schema);
        check_refuses_to_start(&mut command(&sandbox, &tool("t", sql, ""), Some(policy)), refusal);
    }
    let sandbox = office();
    let start = |sql| Client::start(&mut command(&sandbox, &tool("t", sql, ""), Some(policy)));
    start("UPDATE tasks SET title = 1, tenant = 1 WHERE id = 1").call("t", json!({})).unwrap();
    let mut client = start(rename);
    client.call("t", json!({})).unwrap();
    sandbox.execute(promote);
    check_error(client.call("t", json!({})), "`people.role`");
}

#[test]
fn a_column_that_is_added_later_is_not_in_a_writes_reply() {
    let policy = "[may_read]\npeople = ['id', 'name']\n[may_write]\nt = { tables = ['people'] }";
    let sandbox = office();
    let config = tool("t", "UPDATE people SET name = 'x' WHERE id = 1", "");
    let mut client = Client::start(&mut command(&sandbox, &config, Some(policy)));
    for migration in ["", "ALTER TABLE people ADD iban DEFAULT 'FR76'"] {
        sandbox.execute(migration);
        let after = &parsed(client.call("t", json!({})))["changes"][0]["after"];
        assert_eq!(*after, json!({ "id": 1, "name": "x" }));
    }
}
