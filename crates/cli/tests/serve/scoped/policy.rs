//! Tools under a policy.

use serde_json::json;

use super::*;

const POLICY: &str = "never_read = ['tickets.pin', 'tickets.tenant', 'contacts']
[may_read]
'*' = '*'
[rows]
tickets = 'tenant = 1'
comments = 'ticket IN (SELECT id FROM tickets WHERE tenant = 1)'
[may_write]
t = { tables = ['tickets', 'comments'], max_rows = 3 }";

/// Calls a tool with the ids 1 to 4, and checks that nothing hidden makes any difference to it.
#[track_caller]
fn replies(sql: &str) -> (Vec<Result<String, String>>, Sandbox) {
    let limit = if sql.starts_with("SELECT") { "" } else { "max_changed_rows = 3" };
    let config = tool("t", sql, &format!("{ID}\n{limit}"));
    let run = |sandbox: &Sandbox| {
        let withheld = "SELECT json_array(title, status, day, (SELECT group_concat(body)
            FROM comments WHERE ticket = 3)) FROM tickets WHERE id = 3";
        let before = stored(sandbox, withheld);
        let mut client = Client::start(&mut command(sandbox, &config, Some(POLICY)));
        let replies: Vec<_> = (1..=4).map(|id| client.call("t", json!({ "id": id }))).collect();
        assert_eq!(stored(sandbox, withheld), before);
        replies
    };
    let twin = desk();
    twin.execute(
        "UPDATE tickets SET pin = 'other' || id; UPDATE comments SET body = '{}' WHERE ticket = 3;
         UPDATE tickets SET title = '{}', status = 'closed', day = NULL WHERE id = 3",
    );
    let original = desk();
    let replies = run(&original);
    assert_eq!(replies, run(&twin));
    (replies, original)
}

fn successes(sql: &str) -> Vec<bool> {
    let (replies, _) = replies(sql);
    assert_eq!(replies[2], replies[3], "a withheld row must look like none");
    replies.iter().map(Result::is_ok).collect()
}

#[test]
fn a_withheld_row_is_neither_read_nor_changed_nor_told_from_a_missing_one() {
    assert_eq!(successes("SELECT * FROM tickets WHERE id = :id"), [true; 4]);
    for sql in [
        "UPDATE tickets SET status = 'closed' WHERE id = :id OR 0 -- why",
        "DELETE FROM main.tickets AS t WHERE t.id = :id RETURNING id;",
        "INSERT INTO comments SELECT 2, 10 + id, title FROM tickets WHERE id = :id",
        "WITH c AS (SELECT id FROM tickets) UPDATE tickets SET day = 1 FROM c WHERE c.id = :id AND tickets.id = c.id",
        "UPDATE tickets SET day = 1 WHERE id = :id AND iif(id < 3, 1, json(title))",
        "WITH c AS (SELECT iif(id < 3, 1, json(title))) UPDATE tickets SET day = 1 WHERE id = :id AND 1 IN c",
    ] {
        assert_eq!(successes(sql), [true, true, false, false], "{sql}");
    }
}

#[test]
fn a_write_over_many_rows_and_its_subqueries_see_only_the_permitted_ones() {
    let (_, sandbox) =
        replies("UPDATE tickets SET day = (SELECT count(*) FROM comments) + 0 * :id");
    assert_eq!(stored(&sandbox, "SELECT day FROM tickets"), "2,2,2026-03-15");
}

#[test]
fn a_byte_order_mark_before_a_table_does_not_lift_its_filter() {
    let (_, sandbox) =
        replies("UPDATE tickets SET day = (SELECT count(*) FROM \u{feff}comments) + 0 * :id");
    assert_eq!(stored(&sandbox, "SELECT day FROM tickets"), "2,2,2026-03-15");
}

#[test]
fn no_row_is_moved_added_or_replaced_outside_the_policy() {
    for sql in [
        "UPDATE tickets SET tenant = 2 WHERE id = :id",
        "INSERT INTO comments VALUES (3, 10 + :id, 'x')",
        "REPLACE INTO tickets(id, tenant, day) VALUES (3, 1, :id)",
        "INSERT INTO tickets(id, tenant) VALUES (3, 1) ON CONFLICT DO UPDATE SET tenant = 1, day = :id WHERE status = 'open'",
    ] {
        assert_eq!(successes(sql), [false; 4], "{sql}");
    }
}

#[test]
fn the_order_of_an_index_on_a_hidden_column_does_not_show() {
    let first_title = |pin| {
        let sandbox = desk();
        sandbox.execute(&format!(
            "CREATE INDEX by_pin ON tickets(tenant, pin, title); UPDATE tickets SET pin = '{pin}' WHERE id = 1"
        ));
        let sql = "INSERT INTO comments VALUES (1, 9, (SELECT title FROM tickets))";
        Client::start(&mut command(&sandbox, &tool("t", sql, ""), Some(POLICY)))
            .call("t", json!({}))
    };
    assert_eq!(first_title("A").unwrap(), first_title("Z").unwrap());
}

#[test]
fn a_hidden_column_can_be_set_and_is_still_not_shown() {
    let (replies, sandbox) = replies("UPDATE tickets SET pin = 'PIN-1' WHERE id = :id");
    assert!(replies[0].as_ref().is_ok_and(|reply| !reply.contains("PIN")));
    assert_eq!(stored(&sandbox, "SELECT pin FROM tickets"), "PIN-1,PIN-1,PIN-3");
}

#[test]
fn a_tool_that_breaks_the_policy_stops_the_server() {
    let check = |schema: &str, sql: &str, rest: &str, reason: &str| {
        let sandbox = desk();
        sandbox.execute(schema);
        check_refuses_to_start(&mut command(&sandbox, &tool("t", sql, rest), Some(POLICY)), reason);
    };
    let set = "UPDATE tickets SET day = 1";
    check("", "SELECT id FROM tickets ORDER BY pin", "", "tools.toml:4");
    check(
        "",
        "SELECT :id",
        "params.id = { type = 'text', from = 'SELECT pin FROM tickets' }",
        "`from`",
    );
    check("", "UPDATE tickets SET day = pin", "", "reads `tickets.pin`");
    check("", "DELETE FROM tickets WHERE pin LIKE 'P%'", "", "reads `tickets.pin`");
    check("", "UPDATE comments SET body = (SELECT max(pin) FROM tickets)", "", "no such column");
    check(
        "",
        "DELETE FROM comments WHERE EXISTS (SELECT 1 FROM tickets JOIN (SELECT 1 AS pin) USING (pin))",
        "",
        "cannot join",
    );
    check("", "UPDATE tickets SET day = (SELECT count(*) FROM contacts)", "", "cannot read hidden");
    check(
        "",
        "UPDATE tickets SET day = (SELECT max(day) FROM 'main'.tickets)",
        "",
        "without `main.`",
    );
    check("", "UPDATE contacts SET name = 1", "", "does not list that table");
    let disguised =
        "UPDATE tickets SET day = (WITH tickets(p) AS (SELECT pin) SELECT p FROM tickets)";
    check("", disguised, "", "cannot reuse the name");
    check("", set, "max_changed_rows = 4", "allows 3");
    check("", "SELECT 1", &tool("other", set, ""), "add under [may_write]");
    check(
        "CREATE VIEW v AS SELECT pin AS p FROM tickets",
        "UPDATE tickets SET day = (SELECT p FROM v)",
        "",
        "views",
    );
    check(
        "ALTER TABLE tickets ADD g AS (upper(pin))",
        "UPDATE tickets SET day = g",
        "",
        "`tickets.g`",
    );
    check(
        "CREATE UNIQUE INDEX u ON tickets(lower(pin))",
        "UPDATE tickets SET pin = 1",
        "",
        "UNIQUE",
    );
    let joined = "ALTER TABLE tickets ADD g AS (day || pin); CREATE UNIQUE INDEX u ON tickets(g)";
    check(joined, set, "", "UNIQUE");
    check("", "UPDATE tickets SET day = (SELECT count(*) FROM 'sqlite_schema')", "", "cannot use");
    check("ALTER TABLE tickets ADD c CHECK (day <> pin)", set, "", "CHECK");
    let trigger = |body| {
        format!("CREATE TABLE log(x); CREATE TRIGGER g AFTER UPDATE ON tickets BEGIN {body}; END")
    };
    check(&trigger("INSERT INTO log VALUES (1)"), set, "", "can change `log`");
    check(
        &trigger("UPDATE comments SET body = OLD.pin"),
        set,
        "",
        "trigger `g` reads `tickets.pin`",
    );
    check(
        &trigger("UPDATE comments SET body = (SELECT max(title) FROM tickets)"),
        set,
        "",
        "past the policy",
    );
}

#[test]
fn a_trigger_added_after_the_start_meets_the_policy_too() {
    let sandbox = desk();
    let config = tool("t", "UPDATE tickets SET day = 1 WHERE id = 1", "max_changed_rows = 3");
    let mut client = Client::start(&mut command(&sandbox, &config, Some(POLICY)));
    sandbox.execute("CREATE TABLE log(x); CREATE TRIGGER g AFTER UPDATE ON tickets BEGIN INSERT INTO log VALUES (1); END");
    check_error(client.call("t", json!({})), "can change `log`");
    assert_eq!(stored(&sandbox, "SELECT x FROM log"), "");
}

#[test]
fn a_hidden_column_renamed_after_the_start_is_not_shown() {
    let sandbox = desk();
    let config = tool("t", "UPDATE tickets SET day = 1 WHERE id = 1", "");
    let mut client = Client::start(&mut command(&sandbox, &config, Some(POLICY)));
    sandbox.execute("ALTER TABLE tickets RENAME pin TO code");
    check_error(client.call("t", json!({})), "no longer fits");
}
