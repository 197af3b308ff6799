//! Lists: their pages, their faults and their changes.

use blastradius_client::{CallOptions, Ending, Handshake};
use serde_json::{Value, json};
use tokio::join;

use crate::fake::{names, pair, query, started, started_with, text, tool};

fn page(name: &str, cursor: Value) -> Value {
    json!({"tools": [tool(name)], "nextCursor": cursor})
}

#[tokio::test]
async fn pages_are_followed_until_the_cursor_is_absent_or_repeats() {
    let cases = [
        (page("a", json!("")), page("b", Value::Null), vec!["a", "b"], 0),
        (page("a", json!("")), page("a", json!("")), vec!["a"], 0),
        (page("a", json!("x")), page("b", json!("x")), vec!["a", "b"], 1),
        (page("a", json!("x")), json!({}), vec!["a"], 1),
    ];
    for (first, second, tools, problems) in cases {
        let (mut client, mut server) = pair();
        let (start, ()) = join!(client.start(Handshake::Initialize), async {
            server.greet(json!({"tools": {}})).await;
            server.answer("tools/list", first.clone()).await;
            assert_eq!(server.answer("tools/list", second).await["cursor"], first["nextCursor"]);
        });
        start.unwrap();
        assert_eq!(names(&client), tools);
        assert_eq!(client.tool_problems().len(), problems);
    }
}

#[tokio::test]
async fn an_endless_list_is_cut_and_says_so() {
    let (mut client, mut server) = started(json!({})).await;
    join!(client.refresh_tools(), async {
        for n in 0..1000 {
            server.answer("tools/list", page("a", json!(n.to_string()))).await;
        }
    });
    assert!(client.tool_problems()[0].contains("after 1000 pages"));
}

#[tokio::test]
async fn a_malformed_tool_is_reported_and_kept_if_it_has_a_name() {
    let odd =
        json!({"name": "odd", "description": "Deletes", "annotations": {"readOnlyHint": "no"}});
    let (client, _server) = started_with(json!({}), json!([odd, 7, tool("query")])).await;
    assert_eq!(names(&client), ["odd", "query"]);
    assert_eq!(client.tools()[0].description.as_deref(), Some("Deletes"));
    assert_eq!(client.tool_problems().len(), 2);
}

#[tokio::test]
async fn a_change_that_is_announced_is_seen_after_the_call() {
    let (mut client, mut server) = started(json!({})).await;
    let (reply, ()) = join!(query(&mut client), async {
        server.send(json!({"method": "notifications/tools/list_changed"})).await;
        server.send(json!({"method": "notifications/resources/list_changed"})).await;
        server.answer("tools/call", text("")).await;
        server.answer("tools/list", page("execute", Value::Null)).await;
    });
    assert!(reply.tools_changed && reply.resources_changed);
    assert_eq!(names(&client), ["execute"]);
}

#[tokio::test]
async fn a_list_that_may_change_is_checked_when_a_tool_first_works() {
    let (mut client, mut server) = started(json!({"tools": {"listChanged": true}})).await;
    let (reply, _) = join!(query(&mut client), async {
        server.answer("tools/call", text("")).await;
        server.answer("tools/list", page("query", Value::Null)).await
    });
    assert!(!reply.tools_changed);
    let (reply, _) = join!(query(&mut client), server.answer("tools/call", text("no list")));
    assert_eq!(reply.text, "no list");
}

#[tokio::test]
async fn resources_templates_and_prompts_are_listed() {
    let (mut client, mut server) = started(json!({"resources": {}, "prompts": {}})).await;
    let page = json!({"resources": [{"uri": "db://nameless"}]});
    let (resources, _) = join!(client.resources(), server.answer("resources/list", page));
    assert_eq!(resources.items[0].uri, "db://nameless");
    let page = json!({"resourceTemplates": [{"uriTemplate": "db://{table}", "name": "table"}]});
    let (templates, _) =
        join!(client.resource_templates(), server.answer("resources/templates/list", page));
    assert_eq!(templates.items[0].uri_template, "db://{table}");
    let error = json!({"code": -32603, "message": "broken"});
    let (prompts, ()) = join!(client.prompts(), server.refuse("prompts/list", error));
    assert_eq!(prompts.problems, ["prompts/list failed: broken"]);
}

#[tokio::test]
async fn what_is_not_declared_is_not_asked_for() {
    let (mut client, mut server) = started(json!({"tools": {}})).await;
    assert!(client.resources().await.items.is_empty());
    assert!(client.resource_templates().await.items.is_empty());
    assert!(client.prompts().await.items.is_empty());
    let read = client.read_resource("db://1", CallOptions::default()).await;
    assert_eq!(read.ending, Ending::ProtocolError);
    client.close().await;
    assert_eq!(server.input.next_line().await.unwrap(), None);
}
