//! Takes one request to its final result, through rounds of input and through tasks.

use std::time::Duration;

use rmcp::model::{DEFAULT_MRTR_MAX_ROUNDS, Tool};
use serde_json::{Map, Value, json};
use tokio::time::sleep;

use crate::connection::Connection;
use crate::error::{Failure, excerpt};
use crate::inbox::Outcome;
use crate::json::take;

/// Polls start quick, since most tasks are, and slow down to the interval that the server suggests.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const MAX_INPUT_REQUESTS: usize = 64;

pub(crate) struct Exchange<'a> {
    connection: &'a mut Connection,
    /// The task that the request became.
    task_id: Option<Value>,
}

impl<'a> Exchange<'a> {
    pub(crate) fn new(connection: &'a mut Connection) -> Self {
        Self { connection, task_id: None }
    }

    pub(crate) async fn run(
        &mut self,
        method: &str,
        params: Value,
        tool: Option<&Tool>,
    ) -> Outcome {
        let mut attempt = params.clone();
        for _ in 0..DEFAULT_MRTR_MAX_ROUNDS {
            let mut result = self.connection.request_about(method, attempt, tool).await?;
            if result["resultType"] == "task" {
                return self.await_task(result).await;
            }
            if params.get("task").is_some() && result["task"]["taskId"].is_string() {
                return self.await_task_of_2025(take(&mut result, "task")).await;
            }
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            attempt = params.clone();
            let responses = self.respond(&result["inputRequests"], &[])?;
            if responses.is_empty() {
                // With nothing to ask, the server is saying "not yet".
                sleep(FIRST_PAUSE).await;
            } else {
                attempt["inputResponses"] = responses.into();
            }
            if let state @ Value::String(_) = take(&mut result, "requestState") {
                attempt["requestState"] = state;
            }
        }
        let why =
            format!("the server still asked for input after {DEFAULT_MRTR_MAX_ROUNDS} rounds");
        Err(Failure::refused(why))
    }

    /// Cancels what a dropped [`run`](Self::run) left going.
    pub(crate) async fn cancel(&mut self) {
        self.connection.cancel().await;
        if let Some(id) = self.task_id.take() {
            self.connection.request_in_order("tasks/cancel", json!({"taskId": id})).await;
        }
    }

    fn respond(
        &self,
        requests: &Value,
        answered: &[String],
    ) -> Result<Map<String, Value>, Failure> {
        let mut state = self.connection.inbox.lock();
        let mut responses = Map::new();
        let mut refused = None;
        let requests = requests.as_object().into_iter().flatten();
        for (key, request) in requests.filter(|(key, _)| !answered.contains(key)) {
            if responses.len() + answered.len() >= MAX_INPUT_REQUESTS {
                state.aside.cut = true;
                let why = format!("the server asked for over {MAX_INPUT_REQUESTS} inputs");
                return Err(Failure::refused(why));
            }
            let method = request["method"].as_str().unwrap_or_default();
            match state.serve(method, &request["params"]) {
                Some(response) => drop(responses.insert(key.clone(), response)),
                None => refused = Some(excerpt(method)),
            }
        }
        match refused {
            // This form has no way to refuse one request, other than not to try again.
            Some(method) => Err(Failure::refused(format!("the client does not offer `{method}`"))),
            None => Ok(responses),
        }
    }

    /// A task of the extension to 2026-07-28, whose state carries its questions and its result.
    async fn await_task(&mut self, mut task: Value) -> Outcome {
        let mut poll = self.start_polling(&task);
        let mut answered = Vec::new();
        loop {
            // The first state is only a handle, even if it says that the task is over.
            task = poll.next(self.connection, &task).await?;
            match task["status"].as_str() {
                Some("working") => {}
                Some("input_required") => {
                    let responses = self.respond(&task["inputRequests"], &answered)?;
                    if !responses.is_empty() {
                        answered.extend(responses.keys().cloned());
                        let params = json!({"taskId": poll.id, "inputResponses": responses});
                        self.connection.request("tasks/update", params).await?;
                    }
                }
                Some("completed") => return Ok(take(&mut task, "result")),
                Some("failed") => return Err(Failure::from_error(&task["error"])),
                _ => return Err(Failure::refused(format!("the task ended as {}", task["status"]))),
            }
        }
    }

    /// A task of 2025-11-25. `tasks/result` brings its questions, and waits for its end.
    async fn await_task_of_2025(&mut self, mut task: Value) -> Outcome {
        let mut poll = self.start_polling(&task);
        while task["status"] == "working" {
            task = poll.next(self.connection, &task).await?;
        }
        self.connection.request("tasks/result", json!({"taskId": poll.id})).await
    }

    fn start_polling(&mut self, task: &Value) -> Poll {
        self.task_id = Some(task["taskId"].clone());
        note_status(self.connection, task);
        Poll { id: task["taskId"].clone(), pause: FIRST_PAUSE }
    }
}

struct Poll {
    id: Value,
    pause: Duration,
}

impl Poll {
    async fn next(&mut self, connection: &mut Connection, last: &Value) -> Outcome {
        sleep(self.pause).await;
        let suggested = last["pollIntervalMs"].as_u64().or(last["pollInterval"].as_u64());
        let suggested = suggested.map_or(LONGEST_PAUSE, Duration::from_millis);
        self.pause = (self.pause * 2).min(suggested.clamp(FIRST_PAUSE, LONGEST_PAUSE));
        let task = connection.request("tasks/get", json!({"taskId": self.id})).await?;
        if task["statusMessage"] != last["statusMessage"] {
            note_status(connection, &task);
        }
        Ok(task)
    }
}

fn note_status(connection: &Connection, task: &Value) {
    if let Some(message) = task["statusMessage"].as_str() {
        connection.inbox.lock().aside.note("tasks/get", &json!({"statusMessage": message}));
    }
}
