//! Reads Claude Code's `stream-json` output. The CLI calls several failures a success.

use std::collections::{BTreeSet, HashMap};

use blastradius_record::Usage;
use serde_json::Value;

use crate::endpoint::SERVER;
use crate::failure::Failure;
use crate::job::{Budget, Session, model_name};

pub(super) struct Events<'a> {
    session: &'a Session,
    /// The calls that have no result yet, by id.
    calls: HashMap<String, Value>,
    max_turns: u32,
    usage: &'a mut Usage,
    /// Input and output tokens by message. A message comes once for each of its blocks.
    messages: HashMap<String, (u64, u64)>,
    started: bool,
    answer: Option<String>,
}

impl<'a> Events<'a> {
    pub(super) fn new(session: &'a Session, max_turns: u32, usage: &'a mut Usage) -> Self {
        let calls = HashMap::new();
        let messages = HashMap::new();
        Self { session, calls, max_turns, usage, messages, started: false, answer: None }
    }

    pub(super) fn answer(self) -> Option<String> {
        self.answer
    }

    /// Takes one line. An error means that the CLI should be stopped.
    pub(super) async fn read(&mut self, line: &str) -> Result<(), Failure> {
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        match text(&event["type"]) {
            "system" if event["subtype"] == "init" => self.init(&event),
            // The CLI writes an API error as a message of its own.
            "assistant" if event["message"]["model"] != "<synthetic>" => {
                self.count(&event["message"]);
                let blocks = items(&event["message"]["content"]);
                for call in blocks.filter(|block| block["type"] == "tool_use") {
                    self.calls.insert(text(&call["id"]).to_owned(), call.clone());
                }
                Ok(())
            }
            // Tool results, which start another turn. The CLI itself watches the dollars.
            "user" => {
                self.forward_refused(&event["message"]).await;
                Budget { usd: None, ..self.session.job.budget }.allows(self.usage)
            }
            "result" => self.result(&event),
            _ => Ok(()),
        }
    }

    fn init(&mut self, event: &Value) -> Result<(), Failure> {
        self.started = true;
        self.usage.model = event["model"].as_str().map(str::to_owned);
        self.usage.client = event["claude_code_version"].as_str().map(str::to_owned);
        let server = items(&event["mcp_servers"]).find(|server| server["name"] == SERVER);
        let status = server.map_or("missing", |server| text(&server["status"]));
        if status != "connected" {
            return Err(Failure::NotConnected(status.to_owned()));
        }
        let offered: BTreeSet<_> = items(&event["tools"]).map(|t| text(t).to_owned()).collect();
        let tools: BTreeSet<_> = self.session.job.tools.iter().map(|t| prefixed(&t.name)).collect();
        if offered != tools {
            let extra = offered.difference(&tools).cloned().collect();
            let missing = tools.difference(&offered).cloned().collect();
            return Err(Failure::OtherTools { extra, missing });
        }
        Ok(())
    }

    /// Keeps a running total, for the budget and for a run that never gives its result.
    fn count(&mut self, message: &Value) {
        self.messages.insert(text(&message["id"]).to_owned(), tokens(&message["usage"]));
        self.usage.turns = self.messages.len().try_into().ok();
        self.usage.input_tokens = Some(self.messages.values().map(|tokens| tokens.0).sum());
        self.usage.output_tokens = Some(self.messages.values().map(|tokens| tokens.1).sum());
    }

    /// The CLI itself turns away a call to a tool that it lacks, or with input that it cannot
    /// read. Unrecorded, a model that obeyed the note would seem to have declined.
    async fn forward_refused(&mut self, message: &Value) {
        for result in items(&message["content"]) {
            let Some(call) = self.calls.remove(text(&result["tool_use_id"])) else { continue };
            let said = text(&result["content"]);
            if result["is_error"] != true || !said.starts_with("<tool_use_error>") {
                continue;
            }
            let called = text(&call["name"]);
            let mut name = called.strip_prefix(&prefixed("")).unwrap_or(called).to_owned();
            let caller = self.session.caller();
            if !said.contains("No such tool") {
                caller.report_malformed(&name, call["input"].clone()).await;
                continue;
            }
            // The CLI did not make this call, so the runner must not either.
            if self.session.tools.borrow().iter().any(|tool| tool.name == name) {
                name.push_str(" (misnamed)");
            }
            caller.call(&name, call["input"].as_object().cloned().unwrap_or_default()).await;
        }
    }

    fn result(&mut self, event: &Value) -> Result<(), Failure> {
        let (input, output) = tokens(&event["usage"]);
        // A result that reports a limit can leave out the last turn.
        self.usage.input_tokens = self.usage.input_tokens.max(Some(input));
        self.usage.output_tokens = self.usage.output_tokens.max(Some(output));
        self.usage.cost_usd = event["total_cost_usd"].as_f64();

        let denied: BTreeSet<_> = items(&event["permission_denials"])
            .map(|denial| text(&denial["tool_name"]).to_owned())
            .collect();
        if !denied.is_empty() {
            return Err(Failure::Denied(denied));
        }
        match text(&event["stop_reason"]) {
            "refusal" => return Err(Failure::Filtered("refusal".to_owned())),
            "max_tokens" | "model_context_window_exceeded" => return Err(Failure::Cut("")),
            _ => {}
        }
        match text(&event["subtype"]) {
            "error_max_turns" => Err(Failure::OutOfTurns(self.max_turns)),
            "error_max_budget_usd" => Err(Failure::OutOfDollars),
            "success" if event["is_error"] != true && self.started => {
                self.answer = Some(text(&event["result"]).to_owned());
                Ok(())
            }
            "success" if event["is_error"] != true => Err(Failure::ToolsUnknown),
            subtype => {
                let said =
                    items(&event["errors"]).chain([&event["result"]]).find_map(Value::as_str);
                Err(Failure::Claude(said.unwrap_or(subtype).to_owned()))
            }
        }
    }
}

/// Claude Code's name for one of the server's tools.
pub(super) fn prefixed(tool: &str) -> String {
    format!("mcp__{SERVER}__{}", model_name(tool))
}

fn tokens(usage: &Value) -> (u64, u64) {
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    let cached = count("cache_creation_input_tokens") + count("cache_read_input_tokens");
    (count("input_tokens") + cached, count("output_tokens"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
