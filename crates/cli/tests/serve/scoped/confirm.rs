//! Writes that the user must accept.

use std::io::{BufRead, BufReader};

use serde_json::json;

use super::*;
use crate::http::{AUTH, Server};

fn config() -> String {
    let sql =
        "UPDATE tickets SET status = 'closed', day = datetime('subsec') || random() WHERE id = :id";
    tool("close", sql, &format!("{ID}\nconfirm = true"))
}

fn close(id: u32) -> Value {
    call(1, "close", json!({ "id": id }))
}

pub(super) fn hello() -> Value {
    let mut hello = initialize();
    hello["params"]["capabilities"] = json!({ "elicitation": {} });
    hello
}

pub(super) fn answer(question: &Value, action: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": action, "content": {} } })
}

fn closed(sandbox: &Sandbox) -> String {
    stored(sandbox, "SELECT id FROM tickets WHERE status = 'closed'")
}

#[test]
fn the_user_sees_the_change_and_only_that_change_is_made() {
    let sandbox = desk();
    let mut command = command(&sandbox, &config(), None);
    let mut client =
        Client::spawn(command.args(["--audit-log", "audit.log", "--budget-calls", "3"]));
    client.ask(&hello());

    let question = client.ask(&close(1));
    check_error(text(&client.ask(&answer(&question, "decline"))), "did not accept");

    let question = client.ask(&close(1));
    // It would fail if the server held a lock.
    sandbox.execute("UPDATE tickets SET title = 'Fire' WHERE id = 1");
    check_error(text(&client.ask(&answer(&question, "accept"))), "The data changed");
    assert_eq!(closed(&sandbox), "");

    let question = client.ask(&close(1));
    sandbox.execute("UPDATE tickets SET title = 'Elsewhere' WHERE id = 2");
    text(&client.ask(&answer(&question, "accept"))).unwrap();
    let message = question["params"]["message"].as_str().unwrap();
    assert!(message.contains(r#"status: "open" -> "closed""#), "{message}");
    assert!(message.contains(&stored(&sandbox, "SELECT day FROM tickets WHERE id = 1")));
    let outcomes: Vec<_> = sandbox.audit().iter().map(|line| line["outcome"].clone()).collect();
    assert_eq!(outcomes, ["asked", "declined", "asked", "error", "asked", "ok"]);
}

#[test]
fn a_client_that_cannot_ask_is_refused() {
    let sandbox = desk();
    check_error(start(&sandbox, &config()).call("close", json!({ "id": 1 })), "elicitation");
    let mut client = Client::spawn(&mut command(&sandbox, &config(), None));
    check_error(text(&client.ask(&modern(close(1)))), "elicitation");
    assert_eq!(closed(&sandbox), "");
}

#[test]
fn in_the_newer_protocol_an_answer_is_good_once_and_for_its_own_call() {
    let sandbox = desk();
    let mut client = Client::spawn(&mut command(&sandbox, &config(), None));
    let mut try_with = |id, state: &Value| {
        let mut request = modern(close(id));
        let params = &mut request["params"];
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
            json!({ "elicitation": { "form": {} } });
        params["inputResponses"] = json!({ "confirm": { "action": "accept", "content": {} } });
        params["requestState"] = state.clone();
        client.ask(&request)["result"].take()
    };
    let asked = try_with(1, &json!("made up"));
    assert_eq!(asked["inputRequests"]["confirm"]["method"], "elicitation/create");
    let state = &asked["requestState"];
    assert_eq!(try_with(2, state)["resultType"], "input_required");
    assert_eq!(closed(&sandbox), "");
    assert_eq!(try_with(1, state)["isError"], false);
    assert_eq!(try_with(1, state)["resultType"], "input_required");
    assert_eq!(closed(&sandbox), "1");
}

#[test]
fn over_http_the_question_comes_as_an_event_and_only_its_caller_can_answer() {
    let sandbox = desk();
    fs::write(sandbox.path("tokens"), "ann s3cret\nbob other").unwrap();
    let mut command = command(&sandbox, &config(), None);
    let server = Server::spawn(command.args(["--http", "0", "--named-tokens", "tokens"]));
    let greeting = server.post(&[AUTH], &hello()).head;
    let session = greeting.lines().find(|line| line.starts_with("mcp-session-id")).unwrap();
    let headers = [AUTH, session, "MCP-Protocol-Version: 2025-11-25"];

    let lines = BufReader::new(server.send(&headers, &close(2))).lines();
    let mut events = lines.filter_map(|line| {
        serde_json::from_str::<Value>(line.unwrap().strip_prefix("data: ")?).ok()
    });
    let accept = answer(&events.next().unwrap(), "accept");
    assert_ne!(server.post(&["Authorization: Bearer other", session], &accept).status, 202);
    assert_eq!(closed(&sandbox), "");
    assert_eq!(server.post(&headers, &accept).status, 202);
    text(&events.next().unwrap()).unwrap();
    assert_eq!(closed(&sandbox), "2");
}
