//! Running one call: its slot, its budget, the tool, and its line in the audit log.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{RwLock, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::audit::{AuditLog, Entry, Outcome};
use crate::budget::{self, Account, Accounts, Allowance, Refusal, Unit};
use crate::call::{Call, Subject};
use crate::schema;
use crate::server::Server;
use crate::tool::{Effect, Reply, Tool};

/// Calls beyond this many wait their turn.
const MAX_CALLS: usize = 64;

/// How a call failed, and what the model is told.
pub(crate) type Failure = (Outcome, String);

pub(crate) struct Dispatcher {
    pub(crate) server: Server,
    pub(crate) accounts: Arc<Accounts>,
    audit: Option<AuditLog>,
    slots: Semaphore,
    /// Each call shares it until it is logged, even if its client has gone.
    running: RwLock<()>,
    /// Ends the calls that are still running when the server stops.
    pub(crate) abandon: CancellationToken,
}

impl Dispatcher {
    pub(crate) fn new(server: Server, accounts: Accounts, audit: Option<AuditLog>) -> Self {
        let accounts = Arc::new(accounts);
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
        if let Some(audit) = &self.audit {
            audit.check().map_err(|error| unlogged(&error, NOT_RUN))?;
        }
        let admitted = match (&slot, tool) {
            (None, _) => Err((Outcome::Cancelled, "The call was cancelled before it ran.".into())),
            (_, Some(tool)) => self.admit(tool, &call).await.map(|allowance| (tool, allowance)),
            (_, None) => {
                let name = schema::clip(&subject.tool);
                let known = self.server.tool_names();
                Err((Outcome::UnknownTool, format!("No tool `{name}`. Use one of: {known}.")))
            }
        };
        let answer = match admitted {
            Ok((tool, _)) if tool.effect == Effect::ReadOnly => {
                let account = call.account.clone();
                let answer = self.run_tool(tool, subject, call).await;
                let cost = answer.as_ref().map_or_else(|(_, text)| budget::cost(text), Reply::cost);
                account.take(Unit::Rows, cost).map_err(over).and(answer)
            }
            Ok((tool, allowance)) => {
                // A write cannot be taken back, and the server may be killed at any point after it.
                if let Some(audit) = &self.audit
                    && let Err(error) = audit.record(&entry).await
                {
                    allowance.into_iter().for_each(|unused| unused.settle(0));
                    return Err(unlogged(&error, NOT_RUN));
                }
                let account = call.account.clone();
                let answer = self.run_tool(tool, subject, call).await;
                charge_write(&account, allowance, answer)
            }
            Err(failure) => Err(failure),
        };
        let duration_ms = start.elapsed().as_micros() as f64 / 1000.0;
        self.log(Entry { duration_ms, ..entry }, &answer).await?;
        answer
    }

    /// Logs that a question was not accepted.
    pub(crate) async fn declined(&self, subject: &Subject) -> Failure {
        let text = "The user did not accept, so nothing was done. Do not try again unless they \
            ask for it.";
        let failure = (Outcome::Declined, text.to_owned());
        let logged = self.log(Entry::new(subject), &Err(failure.clone())).await;
        logged.err().unwrap_or(failure)
    }

    /// Fails if the caller may not call now. A write that does not count its own changes gets one.
    async fn admit(&self, tool: &Tool, call: &Call) -> Result<Option<Allowance>, Failure> {
        let account = &call.account;
        if let Some(name) = account.caller.lacks(&self.server.needed) {
            let text = format!(
                "The call was refused: this server needs the caller's `{name}`, and your token \
                 gives none. Tell the user to ask whoever runs the server."
            );
            return Err((Outcome::Error, text));
        }
        // It was charged when its question was asked.
        if call.accepted.is_none() {
            account.take(Unit::Calls, 1).map_err(over)?;
        }
        if tool.effect == Effect::ReadOnly {
            return account.left(Unit::Rows).map(|_| None).map_err(over);
        }
        let most = u64::from(!tool.counts_its_changes);
        let allowance = account.allow_changes(most).await.map_err(over)?;
        Ok((!tool.counts_its_changes).then_some(allowance))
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

    async fn log(&self, entry: Entry<'_>, answer: &Result<Reply, Failure>) -> Result<(), Failure> {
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
        audit.record(&entry).await.map_err(|error| unlogged(&error, fate))
    }
}

/// Charges the changed rows, and what the answer shows beyond them. Whatever is withheld, the model
/// learns how the write ended.
fn charge_write(
    account: &Account,
    allowance: Option<Allowance>,
    answer: Result<Reply, Failure>,
) -> Result<Reply, Failure> {
    const WITHHELD: &str = "withheld: the budget of rows has too little left. Tell the user";
    if let Some(allowance) = allowance {
        allowance.settle(answer.as_ref().map_or(0, |reply| reply.rows.unwrap_or(1)) as u64);
    }
    match answer {
        // A question goes to the user, and not to the model.
        Ok(reply) if reply.memo.is_some() => Ok(reply),
        Ok(reply) => {
            let paid = reply.rows.unwrap_or(1).max(1) as u64;
            match account.take(Unit::Rows, reply.cost().saturating_sub(paid)) {
                Ok(()) => Ok(reply),
                Err(_) => Ok(Reply { text: format!("Done. The reply is {WITHHELD}."), ..reply }),
            }
        }
        Err((outcome, text)) => match account.take(Unit::Rows, budget::cost(&text)) {
            Ok(()) => Err((outcome, text)),
            Err(_) => Err((
                outcome,
                format!("It failed. The error is {WITHHELD}, who should check for any change."),
            )),
        },
    }
}

fn over(refusal: Refusal) -> Failure {
    (Outcome::OverBudget, refusal.to_string())
}

const NOT_RUN: &str = "The call was not run";

fn unlogged(error: &io::Error, fate: &str) -> Failure {
    let text = format!(
        "The audit log cannot be written: {error}. {fate}. Ask the user to repair the log."
    );
    (Outcome::Error, text)
}
