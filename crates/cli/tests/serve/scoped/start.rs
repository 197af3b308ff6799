//! What is checked before any tool is served.

use serde_json::json;

use super::*;

#[test]
fn each_fault_is_given_with_its_file_and_line() {
    let sandbox = desk();
    let param = |rules: &str| format!("params.id = {{ {rules} }}");
    for (sql, rest, expected) in [
        ("SELECT titel FROM tickets", String::new(), ":4: tool `t`: "),
        ("SELECT :id", String::new(), ":4: tool `t`: `:id` is not declared"),
        ("SELECT ?", String::new(), ":4: tool `t`: write each parameter"),
        ("SELECT 1; DELETE FROM tickets", String::new(), ":4: tool `t`: "),
        ("DELETE FROM tickets; SELECT 1", String::new(), ":4: tool `t`: a tool is one statement"),
        ("DROP TABLE tickets", String::new(), ":4: tool `t`: a tool is one SELECT"),
        (
            "DELETE FROM tickets WHERE \"titel\" <> 'x'",
            String::new(),
            ":4: tool `t`: no such column",
        ),
        ("SELECT 1", ID.into(), ":5: tool `t`: parameter `id` is not used"),
        ("SELECT 1", "max_row = 1".into(), ":5: unknown field `max_row`"),
        ("SELECT 1", "confirm = true".into(), ":2: tool `t`: it only reads"),
        ("SELECT 1", "[budget]\nwindow = '1'".into(), ":6: give a window"),
        ("SELECT 1", tool("t", "SELECT 2", ""), ":6: tool `t`: line 2 has that name"),
        ("SELECT :id", param("type = 'int'"), ":5: unknown variant `int`"),
        ("SELECT :id", param("type = 'text', min = 1"), ":5: tool `t`: parameter `id`: `min` does"),
        (
            "SELECT :id",
            param("type = 'text', pattern = 'a)|(b'"),
            ":5: tool `t`: parameter `id`: the pattern",
        ),
        (
            "SELECT :id",
            param("type = 'integer', max = 1, default = 2"),
            ":5: tool `t`: parameter `id`: the default",
        ),
        (
            "SELECT :id",
            param("type = 'text', from = 'SELECT 1, 2'"),
            ":5: tool `t`: `from` of `id`",
        ),
        (
            "SELECT 1 ORDER BY :id",
            param("type = 'sort', choices = { a = '1', b = 'x' }"),
            ":4: tool `t`: with id = \"b\"",
        ),
    ] {
        let mut command = command(&sandbox, &tool("t", sql, &rest), None);
        check_refuses_to_start(&mut command, &format!("tools.toml{expected}"));
    }
}

#[test]
fn a_file_saved_on_windows_is_read_as_any_other() {
    let sandbox = desk();
    let config = tool("t", "SELECT 'a\nb' AS text", "").replace('\n', "\r\n");
    let mut client = start(&sandbox, &format!("\u{feff}{config}"));
    assert_eq!(parsed(client.call("t", json!({})))["rows"], json!([["a\nb"]]));
}

#[test]
fn annotations_come_from_what_the_statement_can_do() {
    let sandbox = desk();
    sandbox.execute(
        "CREATE TRIGGER reopen AFTER INSERT ON comments BEGIN UPDATE tickets SET status = 'open'; END",
    );
    let tools = [
        ("WITH t AS (SELECT 'DELETE') SELECT * FROM t", true, false),
        ("INSERT INTO tickets(title) VALUES (replace('a', 'b', 'c'))", false, false),
        ("INSERT OR REPLACE INTO tickets(title) VALUES ('a')", false, true),
        ("INSERT INTO tickets(title) VALUES ('a') ON CONFLICT DO UPDATE SET day = 1", false, true),
        ("INSERT INTO comments VALUES (1, 9, 'a')", false, true),
        ("WITH t AS (SELECT 1) DELETE FROM tickets", false, true),
    ];
    let config = tools.iter().enumerate().map(|(n, (sql, ..))| tool(&format!("t{n}"), sql, ""));
    let listed = start(&sandbox, &config.collect::<String>()).tools();
    for (n, (sql, read_only, destructive)) in tools.into_iter().enumerate() {
        let hints = &listed[n]["annotations"];
        assert_eq!(
            [&hints["readOnlyHint"], &hints["destructiveHint"]],
            [read_only, destructive],
            "{sql}"
        );
    }
}

/// Leaves the files as a write does that is killed after it has changed pages.
fn interrupt_a_write(sandbox: &Sandbox) {
    let (db, journal) = (sandbox.path(DB), sandbox.path(&format!("{DB}-journal")));
    let writer = sandbox.connect();
    let sql = "PRAGMA cache_size = 1; BEGIN; UPDATE tickets SET status = zeroblob(200000)";
    writer.execute_batch(sql).unwrap();
    let copies = [&db, &journal].map(|path| (path, fs::read(path).unwrap()));
    drop(writer);
    for (path, bytes) in copies {
        fs::write(path, bytes).unwrap();
    }
}

#[test]
fn a_server_that_may_write_rolls_back_a_killed_write_and_no_other_does() {
    let sandbox = desk();
    let read = tool("t", "SELECT status FROM tickets WHERE id = 1", "");
    interrupt_a_write(&sandbox);
    check_refuses_to_start(&mut command(&sandbox, &read, None), "interrupted");
    let mut client = start(&sandbox, &(read + &tool("w", "DELETE FROM comments", "")));
    assert_eq!(parsed(client.call("t", json!({})))["rows"], json!([["open"]]));
    interrupt_a_write(&sandbox);
    assert_eq!(parsed(client.call("t", json!({})))["rows"], json!([["open"]]));
}
