//! Running one call: its slot, its budget, the tool, and its line in the audit log.

use std::io;
use std::time::Instant;

use tokio::sync::{RwLock, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::audit::{AuditLog, Entry, Outcome, Room};
use crate::budget::Accounts;
use crate::question::Subject;
use crate::{Call, Effect, Reply, Server, Tool, schema};

/// Calls beyond this many wait their turn.
const MAX_CALLS: usize = 64;

/// How a call failed, and what the model is told.
pub(crate) type Failure = (Outcome, String);

pub(crate) struct Dispatcher {
    pub(crate) server: Server,
    pub(crate) accounts: Accounts,
    audit: Option<AuditLog>,
    slots: Semaphore,
    /// Each call shares it until it is logged, even if its client has gone.
    running: RwLock<()>,
    /// Ends the calls that are still running when the server stops.
    pub(crate) abandon: CancellationToken,
}

impl Dispatcher {
    pub(crate) fn new(server: Server, audit: Option<AuditLog>) -> Self {
        let accounts = Accounts::new(server.budget);
        let slots = Semaphore::new(MAX_CALLS);
        Self {
            server,
            accounts,
            audit,
            slots,
            running: RwLock::default(),
            abandon: CancellationToken::new(),
        }
    }

    /// Waits until no call is running.
    pub(crate) async fn at_rest(&self) {
        drop(self.running.write().await);
    }

    pub(crate) async fn run(&self, subject: &Subject, call: Call) -> Result<Reply, Failure> {
        let entry = Entry::new(subject);
        let start = Instant::now();
        let _running = self.running.read().await;
        let tool = self.server.tools.iter().find(|tool| tool.name() == subject.tool);
        let turn = async {
            if tool.is_some_and(|tool| tool.queued) {
                self.slots.acquire().await.ok()
            } else {
                None
            }
        };
        let slot = call.cancel.run_until_cancelled(turn).await;
        let writes = tool.is_some_and(|tool| tool.effect != Effect::ReadOnly);
        let room = match &self.audit {
            Some(audit) => audit.make_room(&entry, writes).await,
            None => Ok(None),
        };
        let room = room.map_err(|error| unlogged(&error, "The call was not run"))?;
        let answer = match (&slot, tool) {
            (None, _) => Err((Outcome::Cancelled, "The call was cancelled before it ran.".into())),
            (_, Some(tool)) => self.run_within_budget(tool, subject, call).await,
            (_, None) => {
                let name = schema::clip(&subject.tool);
                let known = self.server.tool_names();
                Err((Outcome::UnknownTool, format!("No tool `{name}`. Use one of: {known}.")))
            }
        };
        let duration_ms = start.elapsed().as_micros() as f64 / 1000.0;
        self.log(Entry { duration_ms, ..entry }, room, &answer).await?;
        answer
    }

    /// Logs that a question was not accepted.
    pub(crate) async fn declined(&self, subject: &Subject) -> Failure {
        let text = "The user did not accept, so nothing was done. Do not try again unless they \
            ask for it.";
        let failure = (Outcome::Declined, text.to_owned());
        let logged = self.log(Entry::new(subject), None, &Err(failure.clone())).await;
        logged.err().unwrap_or(failure)
    }

    async fn run_within_budget(
        &self,
        tool: &Tool,
        subject: &Subject,
        call: Call,
    ) -> Result<Reply, Failure> {
        if let Some(name) = subject.caller.lacks(&self.server.needed) {
            let text = format!(
                "The call was refused: this server needs the caller's `{name}`, and your token \
                 gives none. Tell the user to ask whoever runs the server."
            );
            return Err((Outcome::Error, text));
        }
        let over = |text| (Outcome::OverBudget, text);
        let account = call.account.clone();
        // It was charged when its question was asked.
        if call.accepted.is_none() {
            account.calls.take(1, Instant::now()).map_err(over)?;
        }
        if tool.effect == Effect::ReadOnly {
            account.rows.left(Instant::now()).map_err(over)?;
            let reply = self.run_tool(tool, subject, call).await?;
            account.rows.take(reply.rows.unwrap_or(0) as u64, Instant::now()).map_err(over)?;
            return Ok(reply);
        }
        let allowance = account.allow_changes(1).await.map_err(over)?;
        if tool.counts_its_changes {
            allowance.settle(0);
            return self.run_tool(tool, subject, call).await;
        }
        let answer = self.run_tool(tool, subject, call).await;
        allowance.settle(answer.as_ref().map_or(0, |reply| reply.rows.unwrap_or(1)) as u64);
        answer
    }

    async fn run_tool(&self, tool: &Tool, subject: &Subject, call: Call) -> Result<Reply, Failure> {
        let cancel = call.cancel.clone();
        let can_ask = call.can_ask;
        // A cancelled call is still awaited: the log must say so if it wrote all the same.
        match self.abandon.run_until_cancelled(tool.call(&subject.arguments, call)).await {
            Some(Ok(reply)) if reply.memo.is_some() && !can_ask => {
                let text = "Nothing was done: the user must confirm this, and the client does not \
                    support elicitation. Tell the user.";
                Err((Outcome::Error, text.to_owned()))
            }
            Some(Ok(reply)) => Ok(reply),
            Some(Err(text)) if cancel.is_cancelled() => Err((Outcome::Cancelled, text)),
            Some(Err(text)) => Err((Outcome::Error, text)),
            None => {
                cancel.cancel();
                let text = "The server stopped before the call ended. Reconnect, and check \
                    whether it took effect before you repeat it.";
                Err((Outcome::Abandoned, text.to_owned()))
            }
        }
    }

    async fn log(
        &self,
        entry: Entry<'_>,
        room: Option<Room>,
        answer: &Result<Reply, Failure>,
    ) -> Result<(), Failure> {
        let Some(audit) = &self.audit else { return Ok(()) };
        let entry = match answer {
            Ok(reply) if reply.memo.is_some() => Entry { outcome: Outcome::Asked, ..entry },
            Ok(reply) => Entry { outcome: Outcome::Ok, rows: reply.rows, ..entry },
            Err((outcome, text)) => Entry { outcome: *outcome, error: Some(text), ..entry },
        };
        let fate = match answer {
            Ok(_) => "The call ran, but its result is withheld",
            // A tool's error can quote the data too.
            Err(_) => "The call failed",
        };
        audit.record(entry, room).await.map_err(|error| unlogged(&error, fate))
    }
}

fn unlogged(error: &io::Error, fate: &str) -> Failure {
    let text = format!(
        "The audit log cannot be written: {error}. {fate}. Ask the user to repair the log."
    );
    (Outcome::Error, text)
}
