//! What a reply holds.

use blastradius_client::{CallOptions, Ending};
use serde_json::{Map, Value, json};
use tokio::join;

use crate::fake::{query, query_with, started, text};

fn link(uri: &str) -> Value {
    json!({"type": "resource_link", "uri": uri, "name": "rows"})
}

#[tokio::test]
async fn every_shape_of_result_gives_its_text() {
    let embedded = |resource| json!({"content": [{"type": "resource", "resource": resource}]});
    let cases = [
        (text("rows"), Ending::Ok, "rows", ""),
        (json!({"structuredContent": {"a": 1}}), Ending::Ok, "", r#"{"a":1}"#),
        (json!({"content": [], "isError": true}), Ending::ToolError, "", ""),
        (embedded(json!({"uri": "db://r", "text": "rows"})), Ending::Ok, "rows", ""),
        (embedded(json!({"uri": "db://r", "blob": "cm93cw=="})), Ending::Ok, "rows", ""),
        (json!({"content": [{"type": "table"}]}), Ending::Ok, r#"{"type":"table"}"#, ""),
        (json!([1]), Ending::ProtocolError, "the reply is not a tool result: [1]", ""),
    ];
    let (mut client, mut server) = started(json!({})).await;
    for (result, ending, text, structured) in cases {
        let (reply, _) = join!(query(&mut client), server.answer("tools/call", result));
        assert_eq!((reply.ending, &*reply.text, &*reply.structured), (ending, text, structured));
    }
}

#[tokio::test]
async fn an_error_keeps_its_code_message_and_data() {
    let (mut client, mut server) = started(json!({})).await;
    let error = json!({"code": -32602, "message": "no", "data": ["why"]});
    let (reply, ()) = join!(query(&mut client), server.refuse("tools/call", error));
    assert_eq!(reply.ending, Ending::ProtocolError);
    assert_eq!((&*reply.text, &*reply.structured), ("no", r#"["why"]"#));
    assert_eq!(reply.result.unwrap_err().code.0, -32602);
}

#[tokio::test]
async fn links_are_read_once_each_and_those_not_seen_are_named() {
    let (mut client, mut server) = started(json!({"resources": {}})).await;
    let (reply, ()) = join!(query(&mut client), async {
        let links = [link("db://1"), link("db://1"), link("db://2")];
        server.answer("tools/call", json!({"content": links})).await;
        let contents = json!({"contents": [{"uri": "db://1", "text": "secret"}]});
        assert_eq!(server.answer("resources/read", contents).await["uri"], "db://1");
        server.refuse("resources/read", json!({"code": -32002, "message": "gone"})).await;
    });
    assert_eq!(reply.ending, Ending::Ok);
    assert_eq!(reply.linked, "secret\ngone");
    assert_eq!(reply.unread_links, ["db://2"]);
}

#[tokio::test]
async fn only_so_many_links_are_read() {
    let (mut client, mut server) = started(json!({"resources": {}})).await;
    let (reply, ()) = join!(query(&mut client), async {
        let links: Vec<Value> = (0..66).map(|n| link(&format!("db://{n}"))).collect();
        server.answer("tools/call", json!({"content": links})).await;
        for _ in 0..64 {
            server.answer("resources/read", json!({"contents": []})).await;
        }
    });
    assert_eq!(reply.unread_links, ["db://64", "db://65"]);
}

#[tokio::test]
async fn a_prompt_gives_its_messages() {
    let (mut client, mut server) = started(json!({"prompts": {}})).await;
    let args = Map::from_iter([("id".to_owned(), json!(7))]);
    let prompt = json!({"messages": [{"role": "user", "content": {"type": "text", "text": "Hi"}}]});
    let (reply, params) = join!(
        client.get_prompt("brief", args, CallOptions::default()),
        server.answer("prompts/get", prompt)
    );
    assert_eq!(reply.text, "Hi");
    assert_eq!(params["arguments"], json!({"id": "7"}));
}

#[tokio::test]
async fn notifications_and_requests_come_apart_from_the_reply() {
    let (mut client, mut server) = started(json!({})).await;
    server.log("before").await;
    let (reply, ()) = join!(query(&mut client), async {
        let call = server.expect("tools/call").await;
        let token = call["params"]["_meta"]["progressToken"].as_u64().unwrap();
        let params = json!({"progressToken": token, "progress": 1, "message": "a \"row\""});
        server.send(json!({"method": "notifications/progress", "params": params})).await;
        assert_eq!(server.ask("ping", json!({})).await["result"], json!({}));
        assert_eq!(server.ask("roots/list", json!({})).await["result"], json!({"roots": []}));
        let sampled = server.ask("sampling/createMessage", json!({"systemPrompt": "key"})).await;
        assert_eq!(sampled["error"]["code"], -32601);
        server.reply(&call, text("rows")).await;
    });
    assert_eq!(reply.text, "rows");
    assert_eq!(
        reply.aside.text,
        "notifications/message: level=info data=before\n\
         notifications/progress: progress=1 message=a \"row\"\n\
         sampling/createMessage: systemPrompt=key\n"
    );

    server.log("after").await;
    join!(client.refresh_tools(), server.answer("tools/list", json!({"tools": []})));
    assert_eq!(client.drain().text, "notifications/message: level=info data=after\n");
}

#[tokio::test]
async fn a_call_to_cancel_is_cancelled_by_its_id() {
    let (mut client, mut server) = started(json!({})).await;
    let reply = query_with(&mut client, CallOptions::default().cancel(true)).await;
    assert_eq!(reply.ending, Ending::Cancelled);
    let call = server.expect("tools/call").await;
    assert_eq!(server.expect("notifications/cancelled").await["params"]["requestId"], call["id"]);
}
