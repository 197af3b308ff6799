//! Tools that read, and their parameters.

use serde_json::json;

use super::*;

const SEARCH: &str = "SELECT id FROM tickets WHERE (:ids IS NULL OR id IN (:ids)) AND day >= :since
    AND (:title IS NULL OR title = :title) AND (NOT :open OR status = 'open') AND id * 1.0 > :above
    AND status <> :skip ORDER BY :order";

const PARAMS: &str = "
params.ids = { type = 'list', items = 'integer', min = 1, max_items = 2, optional = true }
params.since = { type = 'date', default = 2026-01-01, max = 2026-12-31 }
params.title = { type = 'text', max_length = 12, pattern = '[^;]+', optional = true }
params.open = { type = 'boolean', default = true }
params.above = { type = 'number', default = 0.5 }
params.skip = { type = 'text', values = ['spam', 'open'], default = 'spam' }
params.order = { type = 'sort', choices = { old = 'day', new = 'day DESC -- x' }, default = 'old' }";

#[test]
fn arguments_of_each_type_are_bound() {
    let sandbox = desk();
    let mut client = start(&sandbox, &tool("t", SEARCH, PARAMS));
    for (arguments, rows) in [
        (json!({}), json!([[1], [2], [3]])),
        (json!({ "ids": [3, 1.0], "order": "new" }), json!([[3], [1]])),
        (json!({ "ids": [] }), json!([])),
        (json!({ "since": "2026-02-10", "above": 2, "title": null }), json!([[3]])),
        (json!({ "title": "' OR 1 --" }), json!([])),
        (json!({ "skip": "open", "open": false }), json!([])),
    ] {
        assert_eq!(parsed(client.call("t", arguments.clone()))["rows"], rows, "{arguments}");
    }
}

#[test]
fn an_argument_that_breaks_a_rule_is_told_the_rule() {
    let sandbox = desk();
    let mut client = start(&sandbox, &tool("t", SEARCH, PARAMS));
    for (arguments, rule) in [
        (json!({ "ids": [1, 2, 3] }), "0 to 2 items"),
        (json!({ "ids": [0] }), "each is at least 1"),
        (json!({ "ids": ["1"] }), "an integer"),
        (json!({ "since": "2026-02-30" }), "YYYY-MM-DD"),
        (json!({ "since": "2027-01-01" }), "at most \"2026-12-31\""),
        (json!({ "title": "a;b" }), "matches ^(?:[^;]+)$"),
        (json!({ "title": "a\0b" }), "without NUL"),
        (json!({ "title": "é".repeat(13) }), "0 to 12 characters"),
        (json!({ "open": 1 }), "true or false"),
        (json!({ "skip": "x" }), r#"one of ["spam","open"]"#),
        (json!({ "order": "pin" }), r#"one of ["new","old"]"#),
        (json!({ "titel": "x" }), "no argument `titel`"),
    ] {
        check_error(client.call("t", arguments), rule);
    }
}

#[test]
fn allowed_values_from_a_query_follow_the_data() {
    let sandbox = desk();
    let param =
        "params.id = { type = 'integer', from = 'SELECT id FROM tickets ORDER BY id; -- all' }";
    let mut client = start(&sandbox, &tool("t", "SELECT :id", param));
    check_error(client.call("t", json!({ "id": 4 })), "Choose from [1,2,3]");
    check_error(client.call("t", json!({})), "`id` is missing");
    sandbox.execute("INSERT INTO tickets(id) VALUES (4)");
    assert_eq!(parsed(client.call("t", json!({ "id": 4 })))["rows"], json!([[4]]));
}

#[test]
fn the_callers_name_is_bound_and_no_argument_can_replace_it() {
    let sandbox = desk();
    let config = tool("t", "SELECT :me", "params.me = { type = 'caller' }");
    check_refuses_to_start(&mut command(&sandbox, &config, None), "--named-tokens");
    let mut client = Client::start(command(&sandbox, &config, None).args(["--caller", "ann"]));
    assert_eq!(client.tools()[0]["inputSchema"], json!({ "type": "object", "properties": {} }));
    assert_eq!(parsed(client.call("t", json!({})))["rows"], json!([["ann"]]));
    check_error(client.call("t", json!({ "me": "bob" })), "no argument `me`");
}

#[test]
fn match_rank_finds_what_find_contact_would() {
    let sandbox = desk();
    let sql = "SELECT id, match_rank(:q, title) AS r FROM tickets WHERE r IS NOT NULL";
    let mut client = start(&sandbox, &tool("t", sql, "params.q = { type = 'text' }"));
    for (q, rows) in [("NOIR ecran", json!([[1, 0]])), ("pay", json!([[3, 2]])), ("", json!([]))] {
        assert_eq!(parsed(client.call("t", json!({ "q": q })))["rows"], rows);
    }
}

#[test]
fn a_read_stops_at_max_rows_and_then_at_the_budget() {
    let sandbox = desk();
    let config = "[budget]\nrows = 3\n".to_owned()
        + &tool("t", "SELECT id FROM tickets ORDER BY id", "max_rows = 2");
    let mut client = start(&sandbox, &config);
    let first = parsed(client.call("t", json!({})));
    assert_eq!((&first["rows"], &first["truncated"]), (&json!([[1], [2]]), &json!(true)));
    assert!(!first["note"].as_str().unwrap().contains("OFFSET"));
    let second = parsed(client.call("t", json!({})));
    assert_eq!(second["rows"], json!([[1]]));
    assert!(second["note"].as_str().unwrap().contains("budget"));
    check_error(client.call("t", json!({})), "is spent");
}

#[test]
fn a_read_or_a_write_that_would_never_end_stops_at_the_deadline() {
    let sandbox = desk();
    let config = tool("read", ENDLESS, "")
        + &tool("write", &format!("UPDATE tickets SET day = ({ENDLESS})"), "");
    let mut client = Client::start(command(&sandbox, &config, None).args(["--deadline", "0.2"]));
    check_error(client.call("read", json!({})), "deadline");
    check_error(client.call("write", json!({})), "deadline");
}

#[test]
fn long_rows_are_cut_to_what_the_budget_allows() {
    let sandbox = desk();
    let sql = "SELECT printf('%.700c', 'x') FROM tickets";
    let mut client = start(&sandbox, &format!("[budget]\nrows = 4\n{}", tool("t", sql, "")));
    let reply = parsed(client.call("t", json!({})));
    assert_eq!(reply["row_count"], 2);
    assert!(reply["note"].as_str().unwrap().contains("budget"));
}
