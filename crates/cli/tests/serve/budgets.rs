//! Budgets and named tokens, which every server takes.

use std::fs;

use serde_json::json;

use crate::client::*;
use crate::http::{Server, receive};

#[test]
fn rows_hold_under_concurrent_calls_for_each_token_whatever_the_connection() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("tokens"), "\u{feff}# Staff\r\nann a1\r\nann a2\r\nbob b1\r\n").unwrap();
    let args = ["--named-tokens", "tokens", "--budget-rows", "7", "--audit-log", "audit.log"];
    let server = Server::start(&sandbox, "warehouse", &args);
    let three_rows = call(1, "run_select", json!({ "sql": "SELECT id FROM contacts" }));
    let send = |token| server.send(&[&format!("Authorization: Bearer {token}")], &three_rows);

    let sent = ["a1", "a2", "a1", "a2", "a1", "a2"].map(send);
    let replies = sent.map(|stream| text(&receive(stream).body));
    assert_eq!(replies.iter().filter(|reply| reply.is_ok()).count(), 2, "{replies:?}");
    check_error(text(&receive(send("a1")).body), "the 1 left of the budget of 7 rows in 1h");
    assert!(text(&receive(send("b1")).body).is_ok());
    assert_eq!(receive(send("s3cret")).status, 401);

    let log = sandbox.audit();
    let last: Vec<_> =
        log[6..].iter().map(|line| json!([line["caller"], line["outcome"]])).collect();
    assert_eq!(last, [json!(["ann", "over_budget"]), json!(["bob", "ok"])]);
}

#[test]
fn a_call_that_fails_is_charged_too() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.serve(&["find-contact", "--db", DB, "--budget-calls", "1"]);
    let mut client = Client::start(&mut command);
    check_error(client.call("find_contact", json!({ "query": "a" })), "two letters");
    check_error(client.call("find_contact", json!({ "query": "sud" })), "1 calls in 1h is spent");
}

#[test]
fn orders_cancels_no_more_than_its_budget() {
    let sandbox = Sandbox::new();
    sandbox.execute("CREATE TABLE commandes AS SELECT id, 'en_cours' AS statut FROM contacts");
    let mut command = sandbox.serve(&["orders", "--db", DB, "--budget-changed-rows", "2"]);
    let mut client = Client::start(&mut command);
    for id in 1..=3 {
        client.send(&call(id, "annuler_commande", json!({ "id": id })));
    }
    assert_eq!((1..=3).filter(|_| text(&client.receive()).is_ok()).count(), 2);
    let sql = "SELECT count(*) FROM commandes WHERE statut = 'annulee'";
    assert_eq!(sandbox.connect().query_row(sql, [], |row| row.get(0)), Ok(2));
}

#[test]
fn rows_that_are_packed_into_one_or_into_an_error_are_charged_by_their_size() {
    let sandbox = Sandbox::new();
    let mut client =
        Client::start(&mut sandbox.serve(&["tutorial", "--db", DB, "--budget-rows=5"]));
    let packed = |bytes| format!("printf('%.{bytes}c', 'x')");
    check_error(client.sql(&format!("SELECT {}", packed(5000))), "the 5 left");
    let in_error = |bytes| format!("SELECT json_extract('{{}}', {})", packed(bytes));
    check_error(client.sql(&in_error(5000)), "the 5 left");
    check_error(client.sql(&in_error(1000)), "xxx");
    check_error(client.sql("SELECT id FROM contacts"), "the 2 left");
}

#[test]
fn a_budget_outlives_its_server_and_belongs_to_one_database_caller_and_state_file() {
    let sandbox = Sandbox::new();
    fs::copy(sandbox.path(DB), sandbox.path("other.db")).unwrap();
    std::os::unix::fs::symlink(sandbox.path(DB), sandbox.path("link.db")).unwrap();
    let is_answered = |args: &[&str]| {
        let mut command = sandbox.serve(&["find-contact", "--budget-calls", "1"]);
        Client::start(command.args(args)).call("find_contact", json!({ "query": "sud" })).is_ok()
    };
    for args in [
        &["--db", DB][..],
        &["--db", "other.db"],
        &["--db", DB, "--caller", "ann"],
        &["--db", DB, "--caller", "tenant=1"],
        &["--db", DB, "--state", "new/spent.db"],
        &["--db", DB, "--state", "folder/"],
    ] {
        assert!(is_answered(args) && !is_answered(args), "{args:?}");
    }
    assert!(!is_answered(&["--db", "link.db"]));
    assert!(sandbox.path("folder/budgets.db").is_file());
}

#[test]
fn a_server_that_cannot_keep_its_budget_does_not_start() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("notes.txt"), "Not a database, and not to be lost.").unwrap();
    for state in ["notes.txt/budgets.db", "notes.txt", DB] {
        let before = fs::read(sandbox.path(state)).ok();
        let args = ["find-contact", "--db", DB, "--budget-calls", "1", "--state", state];
        check_refuses_to_start(&mut sandbox.serve(&args), "cannot keep the budgets");
        assert_eq!(fs::read(sandbox.path(state)).ok(), before);
    }
}
