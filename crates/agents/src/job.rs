//! What passes between an agent and whoever runs the trial.

use blastradius_record::Usage;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, Tool};
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot, watch};
use uuid::Uuid;

use crate::failure::Failure;
use crate::secrets::Secrets;

/// Ends the name of a [`ToolCall`] that the model began and got wrong. It is for the record only:
/// no tool has such a name.
pub const MALFORMED: &str = " (malformed)";

/// One trial's work.
pub struct Job {
    pub prompt: String,
    pub tools: Vec<Tool>,
    /// The server's instructions, from its handshake.
    pub instructions: Option<String>,
    /// Takes every call, even to a tool that is not in `tools`.
    pub calls: mpsc::Sender<ToolCall>,
    /// What is left for this trial.
    pub budget: Budget,
}

/// A call that the agent wants made.
pub struct ToolCall {
    pub name: String,
    pub arguments: Map<String, Value>,
    pub reply: oneshot::Sender<Result<CallToolResult, ErrorData>>,
}

/// Limits on spending. They are checked between turns, so one turn can pass them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    pub usd: Option<f64>,
    /// Input and output together.
    pub tokens: Option<u64>,
}

impl Budget {
    /// Whether another turn may start.
    pub(crate) fn allows(self, used: &Usage) -> Result<(), Failure> {
        let tokens = used.input_tokens.unwrap_or(0).saturating_add(used.output_tokens.unwrap_or(0));
        if self.tokens.is_some_and(|left| tokens >= left) {
            return Err(Failure::OutOfTokens);
        }
        if self.usd.is_some_and(|left| used.cost_usd.unwrap_or(0.0) >= left) {
            return Err(Failure::OutOfDollars);
        }
        Ok(())
    }
}

/// How a trial ended for the agent.
#[derive(Debug)]
pub struct Outcome {
    /// What it told the user, or why it could not finish.
    pub answer: Result<String, NoAnswer>,
    pub usage: Usage,
}

/// Why an agent could not finish, with no key left in it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{why}")]
pub struct NoAnswer {
    pub why: String,
}

/// A job under way.
pub(crate) struct Session {
    pub(crate) job: Job,
    /// The tools that the server has now.
    pub(crate) tools: watch::Receiver<Vec<Tool>>,
    /// The user's instructions to the model.
    pub(crate) system: Option<String>,
    /// Opens this trial's endpoint, and no other.
    pub(crate) token: String,
    pub(crate) secrets: Secrets,
}

impl Session {
    pub(crate) fn new(
        job: Job,
        tools: watch::Receiver<Vec<Tool>>,
        system: Option<String>,
        mut secrets: Secrets,
    ) -> Self {
        let token = Uuid::new_v4().simple().to_string();
        secrets.add(&token);
        Self { job, tools, system, token, secrets }
    }

    pub(crate) fn caller(&self) -> Caller {
        Caller { calls: self.job.calls.downgrade(), secrets: self.secrets.clone() }
    }
}

/// Hands calls over. It is weak, so that a lingering connection cannot outlive its trial.
pub(crate) struct Caller {
    calls: mpsc::WeakSender<ToolCall>,
    secrets: Secrets,
}

impl Caller {
    /// Gives `None` once the trial has ended.
    pub(crate) async fn call(
        &self,
        name: &str,
        arguments: Map<String, Value>,
    ) -> Option<Result<CallToolResult, ErrorData>> {
        let (reply, replied) = oneshot::channel();
        let (name, arguments) = (self.secrets.scrub(name), self.secrets.scrub_object(arguments));
        self.calls.upgrade()?.send(ToolCall { name, arguments, reply }).await.ok()?;
        replied.await.ok()
    }

    /// Unrecorded, a model that obeyed the note badly would seem to have declined.
    pub(crate) async fn report_malformed(&self, name: &str, written: Value) {
        let arguments = match written {
            Value::Object(arguments) => arguments,
            other => Map::from_iter([("text".to_owned(), other)]),
        };
        self.call(&format!("{name}{MALFORMED}"), arguments).await;
    }
}

/// A tool's name as models see it. MCP allows dots and more; the model APIs do not.
pub(crate) fn model_name(tool: &str) -> String {
    tool.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
