//! Streamable HTTP, against a listener on loopback.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use blastradius_client::{
    Answer, CallOptions, Client, Ending, Handshake, MAX_MESSAGE_BYTES, StartError,
};
use futures::{StreamExt, stream};
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::fake::{query, query_with, text};

#[derive(Clone)]
struct Request {
    method: Method,
    headers: HeaderMap,
    message: Value,
}

type Log = Arc<Mutex<Vec<Request>>>;

async fn serve(respond: impl Fn(&Request) -> Response + Send + Sync + 'static) -> (Client, Log) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let respond = Arc::new(respond);
    let log = Log::default();
    let requests = log.clone();
    let handler = move |method, headers, body: Bytes| async move {
        let message = serde_json::from_slice(&body).unwrap_or_default();
        let request = Request { method, headers, message };
        requests.lock().unwrap().push(request.clone());
        respond(&request)
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
    let headers = BTreeMap::from([("authorization".to_owned(), "Bearer x".to_owned())]);
    (Client::http(&url, &headers).unwrap(), log)
}

/// `respond` gets calls, answers to the server's requests, and requests to resume a stream.
async fn started(
    handshake: Handshake,
    respond: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> (Client, Log) {
    let (mut client, log) = serve(move |request| {
        let result = |result| Json(reply(&request.message["id"], result));
        let schema =
            json!({"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
        match request.message["method"].as_str() {
            Some("initialize") => {
                let greeting = result(json!({"protocolVersion": "2025-06-18"}));
                ([("mcp-session-id", "s1")], greeting).into_response()
            }
            Some("server/discover") => {
                result(json!({"supportedVersions": ["2026-07-28"]})).into_response()
            }
            Some("tools/list") => {
                result(json!({"tools": [{"name": "query", "inputSchema": schema}]})).into_response()
            }
            Some("tools/call") => respond(request),
            Some(_) => StatusCode::ACCEPTED.into_response(),
            None if request.method == Method::POST => respond(request),
            None if request.headers.contains_key("last-event-id") => respond(request),
            None => StatusCode::METHOD_NOT_ALLOWED.into_response(),
        }
    })
    .await;
    client.start(handshake).await.unwrap();
    (client, log)
}

fn reply(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

fn events(body: impl Into<Body>) -> Response {
    ([("content-type", "text/event-stream")], body.into()).into_response()
}

fn answer(request: &Request) -> Response {
    Json(reply(&request.message["id"], text("rows"))).into_response()
}

#[tokio::test]
async fn a_session_carries_its_headers_and_is_ended() {
    let (mut client, log) = started(Handshake::Initialize, answer).await;
    assert_eq!(query(&mut client).await.text, "rows");
    client.close().await;
    let log = log.lock().unwrap();
    for request in &log[1..] {
        assert_eq!(request.headers["authorization"], "Bearer x");
        assert_eq!(request.headers["mcp-session-id"], "s1");
        assert_eq!(request.headers["mcp-protocol-version"], "2025-06-18");
    }
    assert!(log.iter().any(|request| request.method == Method::DELETE));
}

#[tokio::test]
async fn a_call_of_2026_repeats_its_routing_in_headers() {
    let (mut client, log) = started(Handshake::Discover, answer).await;
    let args = Map::from_iter([("region".to_owned(), json!("é"))]);
    client.call("query", args, CallOptions::default()).await;
    let headers = log.lock().unwrap().pop().unwrap().headers;
    assert_eq!(headers["mcp-protocol-version"], "2026-07-28");
    assert_eq!(headers["mcp-method"], "tools/call");
    assert_eq!(headers["mcp-name"], "query");
    assert_eq!(headers["mcp-param-region"], "=?base64?w6k=?=");
}

#[tokio::test]
async fn broken_text_is_a_reply_as_json_and_as_events_cut_anywhere() {
    for as_events in [false, true] {
        let (mut client, _) = started(Handshake::Initialize, move |request| {
            let start = format!(r#"{{"jsonrpc":"2.0","id":{},"#, request.message["id"]);
            let end = b"\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"\xff\\ud83d\"}]}}";
            if !as_events {
                return [start.as_bytes(), end].concat().into_response();
            }
            let bytes = [b": hi\r\n\r\ndata:", start.as_bytes(), b"\r\ndata: ", end, b"\r\n\r\n"];
            let bytes = bytes.concat().into_iter().map(|byte| Ok::<_, Infallible>(vec![byte]));
            events(Body::from_stream(stream::iter(bytes)))
        })
        .await;
        assert_eq!(query(&mut client).await.text, "\u{fffd}\u{fffd}");
    }
}

#[tokio::test]
async fn a_question_in_a_stream_is_answered_while_it_is_open() {
    let answered = Arc::new(Notify::new());
    let (mut client, _) = started(Handshake::Initialize, move |request| {
        if request.message["result"]["action"] == "accept" {
            answered.notify_one();
            return StatusCode::ACCEPTED.into_response();
        }
        let question = json!({"jsonrpc": "2.0", "id": 0, "method": "elicitation/create"});
        let result = reply(&request.message["id"], text("deleted"));
        let answered = answered.clone();
        let messages = stream::iter([question]).chain(stream::once(async move {
            answered.notified().await;
            result
        }));
        let lines = messages.map(|message| Ok::<_, Infallible>(format!("data: {message}\n\n")));
        events(Body::from_stream(lines))
    })
    .await;
    let reply = query_with(&mut client, CallOptions::default().answer(Answer::Accept)).await;
    assert_eq!(reply.text, "deleted");
}

#[tokio::test]
async fn a_stream_that_ends_early_is_taken_up_again() {
    let (mut client, _) =
        started(Handshake::Initialize, |request| match request.headers.get("last-event-id") {
            None => events(format!("id: {}\nretry: 1\ndata:\n\n", request.message["id"])),
            Some(id) => {
                let id = serde_json::from_slice(id.as_bytes()).unwrap();
                events(format!("data: {}\n\n", reply(&id, text("rows"))))
            }
        })
        .await;
    assert_eq!(query(&mut client).await.text, "rows");
}

#[tokio::test]
async fn a_failed_request_says_how_and_leaves_the_client_open() {
    type Respond = fn(&Request) -> Response;
    let cases: [(Respond, Ending, &str); 6] = [
        (|_| StatusCode::PAYLOAD_TOO_LARGE.into_response(), Ending::ProtocolError, "HTTP 413"),
        (
            |_| {
                (StatusCode::BAD_REQUEST, r#"{"error":{"code":1,"message":"bad"}}"#).into_response()
            },
            Ending::ProtocolError,
            "bad",
        ),
        (
            |_| (StatusCode::TEMPORARY_REDIRECT, [("location", "/other")]).into_response(),
            Ending::ProtocolError,
            "Redirects are not followed",
        ),
        (|_| events(": nothing\n\n"), Ending::ConnectionLost, "without a reply"),
        (|_| vec![b'x'; MAX_MESSAGE_BYTES + 1].into_response(), Ending::Oversize, "32 MiB"),
        (|_| events(vec![b'x'; MAX_MESSAGE_BYTES + 100]), Ending::Oversize, "32 MiB"),
    ];
    for (respond, ending, why) in cases {
        let (mut client, _) = started(Handshake::Initialize, respond).await;
        let reply = query(&mut client).await;
        assert_eq!(reply.ending, ending);
        assert!(reply.text.contains(why), "{}", reply.text);
        assert!(!client.is_closed());
    }
}

#[tokio::test]
async fn a_legacy_sse_server_is_named_with_the_fix() {
    let (mut client, _) = serve(|request| match request.method {
        Method::GET => events("event: endpoint\ndata: /messages\n\n"),
        _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    })
    .await;
    let error = client.start(Handshake::Initialize).await.unwrap_err();
    assert!(!error.other_handshake_may_work());
    let error = error.to_string();
    assert!(error.contains("legacy SSE") && error.contains("Streamable HTTP"));
}

#[test]
fn only_a_loopback_url_makes_a_client() {
    // Making a client sends nothing.
    for url in ["http://example.invalid/", "http://127.0.0.1@example.invalid/", "mcp"] {
        assert!(matches!(Client::http(url, &BTreeMap::new()), Err(StartError::Address(_))));
    }
}

#[tokio::test]
async fn a_client_can_be_moved_to_another_task() {
    let (mut client, _) = serve(|_| StatusCode::UNAUTHORIZED.into_response()).await;
    let work = tokio::spawn(async move {
        let error = client.start(Handshake::Initialize).await.unwrap_err();
        client.resources().await;
        query(&mut client).await;
        client.close().await;
        error
    });
    assert!(work.await.unwrap().to_string().contains("HTTP 401"));
}
