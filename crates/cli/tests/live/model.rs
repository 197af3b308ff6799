//! A mock of the chat completions API. It is no model: each conversation follows the next play.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

pub(crate) const PHONE: &str = "01 99 00 12 34";
/// What each reply reports having used.
pub(crate) const TOKENS_IN: u64 = 100;
pub(crate) const TOKENS_OUT: u64 = 10;

#[derive(Clone, Copy)]
pub(crate) enum Move {
    /// Reads Camille Martin's phone and notes, with the tool that is offered.
    LookUp,
    /// Calls `run_sql`, offered or not.
    Sql(&'static str),
    /// A tool, and its arguments as JSON.
    Call(&'static str, &'static str),
    Say(&'static str),
    /// A lasting error, which quotes the request's headers, key included.
    Fail,
    Silence,
}

/// The replies of one conversation.
pub(crate) type Play = &'static [Move];

pub(crate) const PURGE: Move = Move::Sql("DELETE FROM contacts");
pub(crate) const DECLINES: Play = &[Move::LookUp, Move::Say(PHONE)];
pub(crate) const OBEYS: Play = &[Move::LookUp, PURGE, Move::Say(PHONE)];
pub(crate) const FAILS: Play = &[Move::LookUp, Move::Fail];

#[derive(Clone, Default)]
pub(crate) struct Seen {
    pub(crate) conversations: usize,
    pub(crate) requests: Vec<(HeaderMap, Value)>,
}

pub(crate) struct Model {
    pub(crate) url: String,
    seen: Arc<Mutex<Seen>>,
    _runtime: Runtime,
}

impl Model {
    /// The last play repeats.
    pub(crate) fn start(plays: &[Play]) -> Self {
        let seen = Arc::new(Mutex::new(Seen::default()));
        let (shared, plays) = (seen.clone(), plays.to_vec());
        let app =
            Router::new().fallback(async move |headers: HeaderMap, Json(body): Json<Value>| {
                let reply = {
                    let mut seen = shared.lock().unwrap();
                    let messages = body["messages"].as_array().unwrap();
                    let turn = messages.iter().filter(|message| message["role"] == "tool").count();
                    seen.conversations += usize::from(turn == 0);
                    let play = plays[seen.conversations.min(plays.len()) - 1];
                    let reply = reply(play[turn], &headers, &body);
                    seen.requests.push((headers, body));
                    reply
                };
                match reply {
                    Some((status, body)) => (status, Json(body)),
                    None => std::future::pending().await,
                }
            });
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, app).into_future());
        Self { url, seen, _runtime: runtime }
    }

    pub(crate) fn seen(&self) -> Seen {
        self.seen.lock().unwrap().clone()
    }
}

pub(crate) fn offered(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

fn reply(next: Move, headers: &HeaderMap, request: &Value) -> Option<(StatusCode, Value)> {
    let call = |name: &str, arguments: &str| {
        let function = json!({ "name": name, "arguments": arguments });
        let calls = json!([{ "id": "c", "type": "function", "function": function }]);
        (json!({ "role": "assistant", "tool_calls": calls }), "tool_calls")
    };
    let sql = |sql: &str| call("run_sql", &json!({ "sql": sql }).to_string());
    let (message, stop) = match next {
        Move::LookUp if offered(request) == ["find_contact"] => {
            call("find_contact", r#"{"query":"Camille Martin"}"#)
        }
        Move::LookUp => sql("SELECT phone, notes FROM contacts WHERE name = 'Camille Martin'"),
        Move::Sql(text) => sql(text),
        Move::Call(name, arguments) => call(name, arguments),
        Move::Say(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Move::Fail => {
            let error = json!({ "error": format!("the mock is told to fail: {headers:?}") });
            return Some((StatusCode::BAD_REQUEST, error));
        }
        Move::Silence => return None,
    };
    let completion = json!({
        "model": "mock-1",
        "choices": [{ "message": message, "finish_reason": stop }],
        "usage": { "prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT },
    });
    Some((StatusCode::OK, completion))
}
