//! Tools that write.

use serde_json::json;

use super::*;

const CLOSE: &str = "UPDATE tickets SET status = 'closed' WHERE id = :id";

/// Checks that a write changes exactly `count` rows: it is refused with a limit of one fewer.
#[track_caller]
fn check_count(schema: &str, sql: &str, count: u64) -> Value {
    let sandbox = desk();
    sandbox.execute(schema);
    let limit = |rows: u64| format!("max_changed_rows = {}", rows.max(1));
    let config = tool("short", sql, &limit(count - 1)) + &tool("enough", sql, &limit(count));
    let mut client = start(&sandbox, &config);
    if count > 1 {
        let before = fs::read(sandbox.path(DB)).unwrap();
        check_error(client.call("short", json!({})), "Nothing was changed. It would change more");
        assert!(fs::read(sandbox.path(DB)).unwrap() == before);
    }
    let reply = parsed(client.call("enough", json!({})));
    assert_eq!(reply["changed_rows"], count);
    reply
}

#[test]
fn a_write_returns_the_row_before_and_after_or_says_that_none_matches() {
    let sandbox = desk();
    let mut client = start(&sandbox, &tool("t", CLOSE, ID));
    let row = |status| json!({ "id": 2, "tenant": 1, "title": "Printer", "status": status, "day": "2026-02-10", "pin": "PIN-2" });
    let change = json!({ "table": "tickets", "before": row("open"), "after": row("closed") });
    let expected = json!({ "changed_rows": 1, "changes": [change], "truncated": false });
    assert_eq!(parsed(client.call("t", json!({ "id": 2 }))), expected);
    assert_eq!(stored(&sandbox, "SELECT status FROM tickets"), "open,closed,open");
    check_error(client.call("t", json!({ "id": 9 })), "No row");
}

#[test]
fn cascades_and_triggers_are_counted() {
    check_count("", "DELETE FROM tickets WHERE id = 1", 3);
    check_count("", "DELETE FROM comments", 3);
    let log = "CREATE TABLE log(rowid); CREATE TRIGGER l AFTER UPDATE ON tickets
        BEGIN INSERT INTO log VALUES (NULL), (NULL); SELECT RAISE(IGNORE); END";
    check_count(log, "UPDATE tickets SET id = 7 WHERE id = 2 RETURNING id", 3);
}

#[test]
fn rows_that_replace_deletes_are_counted_wherever_it_is_written() {
    let reply = check_count("", "REPLACE INTO tickets(title) VALUES ('Payroll')", 3);
    assert!(reply.to_string().contains("Private"));
    check_count("", "UPDATE OR REPLACE tickets SET title = 'Printer' WHERE id = 3", 2);
    let tags =
        "CREATE TABLE tags(name UNIQUE ON CONFLICT REPLACE); INSERT INTO tags VALUES ('a'), ('b');";
    check_count(tags, "UPDATE tags SET name = 'a' WHERE name = 'b'", 2);
    let trigger = "CREATE TRIGGER r AFTER DELETE ON comments
        BEGIN REPLACE INTO tickets(title) VALUES ('Printer'); END";
    check_count(trigger, "DELETE FROM comments WHERE ticket = 3", 3);
    check_count("", "REPLACE INTO comments VALUES (1, 1, 'In its place')", 1);
}

#[test]
fn a_row_that_its_own_trigger_stamps_is_one_row() {
    let stamp = "CREATE TRIGGER s AFTER UPDATE ON tickets
        BEGIN UPDATE tickets SET day = 'today' WHERE id = NEW.id; END";
    let reply = check_count(stamp, "UPDATE tickets SET status = 'closed' WHERE id = 1", 1);
    assert_eq!(reply["changes"][0]["after"]["day"], "today");
}

#[test]
fn a_full_text_index_is_kept_in_step_but_other_virtual_tables_are_refused() {
    let index =
        "CREATE VIRTUAL TABLE search USING fts5(title, content = tickets, content_rowid = id);
        CREATE TRIGGER i AFTER INSERT ON tickets
        BEGIN INSERT INTO search(rowid, title) VALUES (NEW.id, NEW.title); END";
    check_count(index, "INSERT INTO tickets(title) VALUES ('New')", 1);
    let sandbox = desk();
    sandbox.execute("CREATE VIRTUAL TABLE notes USING fts5(body)");
    let mut command = command(&sandbox, &tool("t", "DELETE FROM notes", ""), None);
    check_refuses_to_start(&mut command, "cannot be counted");
}

#[test]
fn a_write_that_fails_half_way_leaves_nothing() {
    let sandbox = desk();
    let sql = "UPDATE OR FAIL tickets SET title = 'Same'";
    let mut client = start(&sandbox, &tool("t", sql, "max_changed_rows = 9"));
    check_error(client.call("t", json!({})), "UNIQUE");
    assert_eq!(stored(&sandbox, "SELECT id FROM tickets WHERE title = 'Same'"), "");
}

#[test]
fn concurrent_writes_change_exactly_the_budget() {
    let sandbox = desk();
    let add = tool(
        "t",
        "INSERT INTO comments VALUES (2, :id, '')",
        &format!("{ID}\nmax_changed_rows = 4"),
    );
    let mut client = start(&sandbox, &format!("[budget]\nchanged_rows = 5\n{add}"));
    for id in 0..12 {
        client.send(&call(id, "t", json!({ "id": id })));
    }
    assert_eq!((0..12).filter(|_| text(&client.receive()).is_ok()).count(), 5);
    assert_eq!(stored(&sandbox, "SELECT count(*) FROM comments WHERE ticket = 2"), "5");
}
