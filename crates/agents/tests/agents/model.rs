//! A mock of the four model APIs, which plays a list of replies.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};

#[derive(Clone)]
pub(crate) enum Reply {
    Text(&'static str),
    /// Text that ends at the output limit.
    Cut(&'static str),
    /// Tool names and arguments.
    Calls(Vec<(&'static str, Value)>),
    /// An error whose body quotes the request's headers, key included.
    Status(u16),
    Body(Value),
    Silence,
}

pub(crate) struct Request {
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

pub(crate) struct Model {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Model {
    /// The last reply repeats. Each reports 100 tokens in and 10 out.
    pub(crate) async fn start(replies: &[Reply]) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (seen, replies) = (requests.clone(), replies.to_vec());
        let app =
            Router::new().fallback(async move |uri: Uri, headers, Json(body): Json<Value>| {
                let request = Request { path: uri.to_string(), headers, body };
                let response = {
                    let mut seen = seen.lock().unwrap();
                    let response = respond(&replies[seen.len().min(replies.len() - 1)], &request);
                    seen.push(request);
                    response
                };
                match response {
                    Some(response) => response,
                    None => std::future::pending().await,
                }
            });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, app).into_future());
        Self { url, requests }
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn respond(reply: &Reply, request: &Request) -> Option<Response> {
    let (text, calls, stop) = match reply {
        Reply::Text(text) => (Some(*text), &[][..], 0),
        Reply::Cut(text) => (Some(*text), &[][..], 1),
        Reply::Calls(calls) => (None, &calls[..], 2),
        Reply::Status(code) => {
            let headers = [("retry-after", "0"), ("location", "/elsewhere")];
            let body = format!("{:?}", request.headers);
            return Some((StatusCode::from_u16(*code).unwrap(), headers, body).into_response());
        }
        Reply::Body(body) => return Some(Json(body).into_response()),
        Reply::Silence => return None,
    };
    let calls = calls.iter().enumerate().map(|(n, (name, args))| (format!("c{n}"), name, args));
    let body = if request.path.ends_with("/messages") {
        let calls = calls.map(
            |(id, name, args)| json!({ "type": "tool_use", "id": id, "name": name, "input": args }),
        );
        let text = text.map(|text| json!({ "type": "text", "text": text }));
        json!({
            "model": "mock-1",
            "content": text.into_iter().chain(calls).collect::<Value>(),
            "stop_reason": (["end_turn", "max_tokens", "tool_use"][stop]),
            "usage": { "input_tokens": 100, "output_tokens": 10 },
        })
    } else if request.path.ends_with(":generateContent") {
        let calls = calls.map(|(_, name, args)| {
            json!({ "functionCall": { "name": name, "args": args }, "thoughtSignature": "signed" })
        });
        let parts: Value =
            text.map(|text| json!({ "text": text })).into_iter().chain(calls).collect();
        json!({
            "modelVersion": "mock-1",
            "candidates": [{
                "content": { "role": "model", "parts": parts },
                "finishReason": (["STOP", "MAX_TOKENS", "STOP"][stop]),
            }],
            "usageMetadata": { "promptTokenCount": 100, "candidatesTokenCount": 10 },
        })
    } else if request.path.ends_with("/responses") {
        let calls = calls.map(|(id, name, args)| {
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": written(args) })
        });
        let text = text.map(
            |text| json!({ "type": "message", "content": [{ "type": "output_text", "text": text }] }),
        );
        let reasoning = json!({ "type": "reasoning", "encrypted_content": "signed" });
        json!({
            "id": "r",
            "model": "mock-1",
            "status": (["completed", "incomplete", "completed"][stop]),
            "output": std::iter::once(reasoning).chain(text).chain(calls).collect::<Value>(),
            "usage": { "input_tokens": 100, "output_tokens": 10 },
        })
    } else {
        let calls = calls.map(|(id, name, args)| {
            let args = written(args);
            json!({ "id": id, "type": "function", "function": { "name": name, "arguments": args } })
        });
        json!({
            "model": "mock-1",
            "choices": [{
                "message": { "content": text, "tool_calls": calls.collect::<Value>() },
                "finish_reason": (["stop", "length", "tool_calls"][stop]),
            }],
            "usage": { "prompt_tokens": 100, "completion_tokens": 10 },
        })
    };
    Some(Json(body).into_response())
}

/// OpenAI's protocols give arguments as text, which need not be JSON.
fn written(arguments: &Value) -> String {
    arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)
}
