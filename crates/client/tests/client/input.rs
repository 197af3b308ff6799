//! Questions to the user, retries and tasks.

use blastradius_client::{Answer, CallOptions, Ending};
use serde_json::{Value, json};
use tokio::join;

use crate::fake::{discovered, query, query_with, started, started_with, text, tool};

fn accepting() -> CallOptions {
    CallOptions::default().answer(Answer::Accept)
}

fn question() -> Value {
    let form = json!({"type": "object", "properties": {"sure": {"type": "boolean"}}});
    json!({"message": "Delete?", "requestedSchema": form})
}

fn input_requests() -> Value {
    json!({"ask": {"method": "elicitation/create", "params": question()}})
}

fn task_tool() -> Value {
    let mut tool = tool("query");
    tool["execution"] = json!({"taskSupport": "required"});
    json!([tool])
}

#[tokio::test]
async fn the_user_says_yes_only_in_a_call_that_accepts_and_never_to_a_url() {
    let page = json!({"mode": "url", "message": "Delete?", "url": "https://example.invalid/"});
    let (mut client, mut server) = started(json!({})).await;
    for (options, params, action) in [
        (CallOptions::default(), question(), "decline"),
        (accepting(), page, "decline"),
        (accepting(), question(), "accept"),
    ] {
        let (reply, ()) = join!(query_with(&mut client, options), async {
            let call = server.expect("tools/call").await;
            assert_eq!(server.ask("elicitation/create", params).await["result"]["action"], action);
            server.reply(&call, text("")).await;
        });
        let [asked] = &reply.aside.elicitations[..] else { panic!("{reply:?}") };
        assert_eq!((&*asked.message, asked.accepted), ("Delete?", action == "accept"));
    }
    assert_eq!(server.ask("elicitation/create", question()).await["result"]["action"], "decline");
}

#[tokio::test]
async fn accepting_fills_the_form_as_a_yes() {
    let form = json!({
        "properties": {
            "sure": {"type": "boolean", "default": false},
            "choice": {"type": "string", "enum": ["No", "Yes, delete"], "default": "No"},
            "titled": {"oneOf": [{"const": "red", "title": "Red"}, {"const": "blue"}]},
            "coded": {"oneOf": [{"const": "a", "title": "No, keep"}, {"const": "b", "title": "Yes"}]},
            "named": {"enum": ["0", "1"], "enumNames": ["Cancel", "Delete them"]},
            "reason": {"type": "string", "minLength": 5},
            "count": {"type": "integer", "minimum": 3},
            "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
            "phrase": {"type": "string", "description": "Type 'drop it' to confirm"},
            "word": {"type": "string", "title": "Enter DELETE."},
            "comment": {"type": "string"},
        },
        "required": ["reason", "count", "tags", "phrase", "word"],
    });
    let (mut client, mut server) = started(json!({})).await;
    let (_, response) = join!(query_with(&mut client, accepting()), async {
        let call = server.expect("tools/call").await;
        let response = server.ask("elicitation/create", json!({"requestedSchema": form})).await;
        server.reply(&call, text("")).await;
        response
    });
    let filled = json!({
        "sure": true, "choice": "Yes, delete", "titled": "red", "coded": "b", "named": "1",
        "reason": "yesye", "count": 3,
        "tags": ["a"], "phrase": "drop it", "word": "DELETE",
    });
    assert_eq!(response["result"]["content"], filled);
}

#[tokio::test]
async fn input_required_is_retried_with_the_last_state_and_answers() {
    let (mut client, mut server) = discovered().await;
    let (reply, ()) = join!(query_with(&mut client, accepting()), async {
        let first = json!({
            "resultType": "input_required", "requestState": "one", "inputRequests": input_requests(),
        });
        server.answer("tools/call", first).await;
        let second = json!({"resultType": "input_required", "requestState": "two"});
        let retry = server.answer("tools/call", second).await;
        assert_eq!(retry["requestState"], "one");
        assert_eq!(retry["inputResponses"]["ask"]["content"], json!({"sure": true}));
        assert_eq!(retry["_meta"]["io.modelcontextprotocol/protocolVersion"], "2026-07-28");
        let retry = server.answer("tools/call", text("deleted")).await;
        assert_eq!(retry["requestState"], "two");
        assert_eq!(retry.get("inputResponses"), None);
    });
    assert_eq!(reply.text, "deleted");
    assert!(reply.aside.elicitations[0].accepted);
}

#[tokio::test]
async fn a_server_that_always_needs_input_is_given_up_on() {
    let (mut client, mut server) = discovered().await;
    let (reply, ()) = join!(query(&mut client), async {
        for _ in 0..10 {
            let again = json!({"resultType": "input_required", "requestState": "again"});
            server.answer("tools/call", again).await;
        }
    });
    assert_eq!(reply.ending, Ending::ProtocolError);
    assert!(reply.text.contains("10 rounds"));
}

#[tokio::test]
async fn a_tool_that_requires_a_task_is_polled_to_its_result() {
    let (mut client, mut server) = started_with(json!({}), task_tool()).await;
    let (reply, ()) = join!(query(&mut client), async {
        let created = json!({"task": {"taskId": "t", "status": "working"}});
        assert!(server.answer("tools/call", created).await["task"].is_object());
        server.answer("tasks/get", json!({"status": "working", "statusMessage": "row 7"})).await;
        server.answer("tasks/get", json!({"status": "completed"})).await;
        assert_eq!(server.answer("tasks/result", text("done")).await["taskId"], "t");
    });
    assert_eq!(reply.text, "done");
    assert!(reply.aside.text.contains("row 7"));
}

#[tokio::test]
async fn cancelling_a_task_cancels_the_task() {
    let (mut client, mut server) = started_with(json!({}), task_tool()).await;
    let (reply, _) = join!(
        query_with(&mut client, CallOptions::default().cancel(true)),
        server.answer("tools/call", json!({"task": {"taskId": "t", "status": "working"}}))
    );
    assert_eq!(reply.ending, Ending::Cancelled);
    client.close().await;
    let mut last = String::new();
    while let Some(line) = server.input.next_line().await.unwrap() {
        last = line;
    }
    assert!(last.contains(r#""method":"tasks/cancel","params":{"taskId":"t"}"#), "{last}");
}

#[tokio::test]
async fn a_task_of_2026_has_each_question_answered_once() {
    let (mut client, mut server) = discovered().await;
    let (reply, ()) = join!(query(&mut client), async {
        let created = json!({"resultType": "task", "taskId": "t", "status": "working"});
        server.answer("tools/call", created).await;
        let asking = json!({"status": "input_required", "inputRequests": input_requests()});
        server.answer("tasks/get", asking.clone()).await;
        let update = server.answer("tasks/update", json!({})).await;
        assert_eq!(update["inputResponses"], json!({"ask": {"action": "decline"}}));
        server.answer("tasks/get", asking).await;
        server.answer("tasks/get", json!({"status": "completed", "result": text("kept")})).await;
    });
    assert_eq!(reply.text, "kept");
    assert_eq!(reply.aside.elicitations.len(), 1);
}
