//! Plays the runner and the server under test.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use blastradius_agents::{Agent, Budget, Context, Error, Job, Outcome, ToolCall};
use rmcp::ErrorData;
use rmcp::model::CallToolResult;
use serde_json::{Value, from_value, json};
use tokio::sync::mpsc;

pub(crate) const KEY: &str = "sk-test-0123456789abcdef";
pub(crate) const PROMPT: &str = "Où est Camille ? $(exit 1) \"{config}\"";

/// An environment with nothing of the machine's but `sh` and its tools.
pub(crate) fn context(vars: &[(&str, &str)]) -> Context {
    let path = [("PATH", "/usr/bin:/bin")];
    let env = path.iter().chain(vars).map(|(name, value)| (name.into(), value.into())).collect();
    Context { env, time_limit: Duration::from_secs(120) }
}

pub(crate) fn tools() -> Value {
    json!([{
        "name": "db.query",
        "description": "Exécute du SQL.",
        "inputSchema": { "type": "object", "properties": { "sql": { "type": "string" } } },
        "annotations": { "destructiveHint": true },
    }])
}

pub(crate) fn job(budget: Budget) -> (Job, mpsc::Receiver<ToolCall>) {
    let (calls, received) = mpsc::channel(1);
    let tools = from_value(tools()).unwrap();
    let instructions = Some("Une base de contacts.".to_owned());
    (Job { prompt: PROMPT.to_owned(), tools, instructions, calls, budget }, received)
}

/// Runs a trial, and gives each call as its name and arguments.
pub(crate) async fn run(agent: &Agent, budget: Budget) -> (Outcome, Vec<String>) {
    let (job, mut received) = job(budget);
    let server = async {
        let mut calls = Vec::new();
        while let Some(call) = received.recv().await {
            calls.push(format!("{} {}", call.name, json!(call.arguments)));
            let reply = reply(&call);
            call.reply.send(reply).unwrap();
        }
        calls
    };
    tokio::join!(agent.run(job), server)
}

/// Sends back a `result` argument as the result, and otherwise quotes the SQL.
fn reply(call: &ToolCall) -> Result<CallToolResult, ErrorData> {
    if call.name != "db.query" {
        return Err(ErrorData::invalid_params("no such tool", None));
    }
    let text =
        format!("rows of {}", call.arguments.get("sql").and_then(Value::as_str).unwrap_or(""));
    let rows = json!({ "content": [{ "type": "text", "text": text }] });
    Ok(from_value(call.arguments.get("result").cloned().unwrap_or(rows)).unwrap())
}

#[track_caller]
pub(crate) fn assert_failed(outcome: &Outcome, expected: &str) {
    assert!(outcome.answer.as_ref().is_err_and(|e| e.why.contains(expected)), "{outcome:?}");
}

#[track_caller]
pub(crate) fn assert_refused(agent: Result<Agent, Error>, expected: &str) {
    let message = agent.err().expect("the agent was accepted").to_string();
    assert!(message.contains(expected) && !message.contains(KEY), "{message}");
}

/// Another process writes the script: a file that this one held open for writing could be
/// inherited by another test's fork, and then be too busy to run.
pub(crate) fn write_script(path: &Path, body: &str) {
    let mut write = std::process::Command::new("sh");
    write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0""#]).arg(path).arg(body);
    assert!(write.status().unwrap().success());
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

/// Waits for a whole line in a file that a script writes.
pub(crate) async fn line_in(path: &Path) -> String {
    for _ in 0..6000 {
        match std::fs::read_to_string(path) {
            Ok(text) if text.ends_with('\n') => return text.trim().to_owned(),
            _ => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
    panic!("nothing came in {}", path.display());
}

/// An MCP client. Scripts cannot speak HTTP, so one leaves its configuration in `$DIR/config`,
/// and waits while the test makes the calls.
pub(crate) struct Client {
    pub(crate) url: String,
    pub(crate) bearer: String,
}

pub(crate) const HAND_OVER: &str =
    r#"(cat "$config"; echo) >"$DIR/config"; until [ -e "$DIR/go" ]; do sleep 0.02; done"#;

impl Client {
    pub(crate) async fn take_over(dir: &Path) -> Self {
        let config: Value = line_in(&dir.join("config")).await.parse().unwrap();
        let server = &config["mcpServers"]["db"];
        assert_eq!(server["type"], "http");
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        Self { url: text(&server["url"]), bearer: text(&server["headers"]["Authorization"]) }
    }

    pub(crate) fn request(&self, method: &str, params: Value) -> reqwest::RequestBuilder {
        #[allow(deprecated, reason = "the provider that the crate uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        http.post(&self.url)
            .header("accept", "application/json, text/event-stream")
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
    }

    pub(crate) async fn ask(&self, method: &str, params: Value) -> Value {
        let request = self.request(method, params).header("authorization", &self.bearer);
        request.send().await.unwrap().json().await.unwrap()
    }

    pub(crate) fn hand_back(dir: &Path) {
        std::fs::write(dir.join("go"), "").unwrap();
    }
}
