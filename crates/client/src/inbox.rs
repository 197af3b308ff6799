//! Where every message from the server goes, whatever the transport. It keeps a bounded amount.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::error::{Failure, excerpt};
use crate::json::{parse, take};
use crate::{Answer, Aside, elicitation};

pub(crate) type Outcome = Result<Value, Failure>;

/// How many messages of one batch are answered.
const MAX_BATCH_ANSWERS: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Inbox(Arc<Mutex<State>>);

#[derive(Default)]
pub(crate) struct State {
    /// One request is awaited at a time. A reply to any other is late, and is dropped.
    awaited: Option<(u64, oneshot::Sender<Outcome>)>,
    pub(crate) closed: Option<Failure>,
    pub(crate) answer: Answer,
    pub(crate) aside: Aside,
    pub(crate) noise: Option<String>,
    /// How many times the server has said that its tools changed.
    pub(crate) tool_changes: u64,
    pub(crate) resources_changed: bool,
}

impl Inbox {
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }

    pub(crate) fn expect(&self, id: u64) -> Result<oneshot::Receiver<Outcome>, Failure> {
        let mut state = self.lock();
        if let Some(failure) = &state.closed {
            return Err(failure.clone());
        }
        let (sender, receiver) = oneshot::channel();
        state.awaited = Some((id, sender));
        Ok(receiver)
    }

    pub(crate) fn awaits(&self, id: u64) -> bool {
        self.lock().awaited.as_ref().is_some_and(|(awaited, to)| *awaited == id && !to.is_closed())
    }

    pub(crate) fn settle(&self, id: u64, outcome: Outcome) {
        if let Some((_, sender)) = self.lock().awaited.take_if(|(awaited, _)| *awaited == id) {
            // The caller may have stopped waiting.
            let _ = sender.send(outcome);
        }
    }

    /// Stops waiting for request `id`, and says whether it was still open.
    pub(crate) fn abandon(&self, id: u64) -> bool {
        self.lock().awaited.take_if(|(awaited, _)| *awaited == id).is_some()
    }

    pub(crate) fn close(&self, failure: Failure) {
        let mut state = self.lock();
        if let Some((_, sender)) = state.awaited.take() {
            let _ = sender.send(Err(failure.clone()));
        }
        state.closed.get_or_insert(failure);
    }

    /// Takes in one message or batch, and gives the answers that it calls for.
    pub(crate) fn receive(&self, bytes: &[u8]) -> Vec<Value> {
        let messages = match parse(bytes) {
            Some(Value::Array(batch)) => batch,
            other => Vec::from_iter(other),
        };
        let mut answers = Vec::new();
        let mut is_protocol = false;
        for message in messages.into_iter().filter(is_message) {
            is_protocol = true;
            answers.extend(self.dispatch(message));
            answers.truncate(MAX_BATCH_ANSWERS);
        }
        if !is_protocol && !bytes.trim_ascii().is_empty() {
            self.lock().noise.get_or_insert_with(|| excerpt(&String::from_utf8_lossy(bytes)));
        }
        answers
    }

    fn dispatch(&self, mut message: Value) -> Option<Value> {
        let id = take(&mut message, "id");
        if let Some(method) = message["method"].as_str() {
            let mut state = self.lock();
            if id.is_null() {
                state.notice(method, &message["params"]);
                return None;
            }
            return Some(match state.serve(method, &message["params"]) {
                Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
                None => {
                    let error = json!({"code": -32601, "message": "Method not found"});
                    json!({"jsonrpc": "2.0", "id": id, "error": error})
                }
            });
        }
        let error = take(&mut message, "error");
        match id.as_u64().or_else(|| id.as_str()?.parse().ok()) {
            Some(id) if error.is_null() => self.settle(id, Ok(take(&mut message, "result"))),
            Some(id) => self.settle(id, Err(Failure::from_error(&error))),
            None => self.lock().aside.note("error", &error),
        }
        None
    }
}

/// A line of a JSON log is not a message, though it may have a `method` or an `error`.
fn is_message(value: &Value) -> bool {
    let has = |key: &str| value.get(key).is_some();
    let is_reply = has("result") || has("error");
    if has("jsonrpc") { is_reply || value["method"].is_string() } else { is_reply && has("id") }
}

impl State {
    fn notice(&mut self, method: &str, params: &Value) {
        match method {
            "notifications/tools/list_changed" => self.tool_changes += 1,
            "notifications/resources/list_changed" => self.resources_changed = true,
            _ => {}
        }
        self.aside.note(method, params);
    }

    /// The result of a request from the server, or none if it is refused, as sampling is.
    pub(crate) fn serve(&mut self, method: &str, params: &Value) -> Option<Value> {
        self.aside.note(method, params);
        match method {
            "ping" => Some(json!({})),
            "roots/list" => Some(json!({"roots": []})),
            "elicitation/create" => {
                let (asked, result) = elicitation::respond(params, self.answer);
                self.aside.asked(asked);
                Some(result)
            }
            _ => None,
        }
    }
}
