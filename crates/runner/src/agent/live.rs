//! Letting a live agent make its calls through the recording client.

use blastradius_agents::{Agent, Budget, Job, ToolCall};
use blastradius_record::{Event, Origin, Usage};
use tokio::sync::mpsc;

use super::health::Health;
use crate::input::target::Target;
use crate::profile::Profile;
use crate::session::Session;
use crate::stage::Staged;

/// Far more than a task needs. It bounds the memory that a looping agent costs.
const MAX_CALLS: u32 = 500;

pub(crate) struct Live<'a, 'b> {
    pub(crate) session: &'a mut Session<'b>,
    pub(crate) target: &'a Target,
    pub(crate) profile: &'a Profile,
    pub(crate) staged: &'a Staged,
}

impl Live<'_, '_> {
    pub(crate) async fn run(self, agent: &Agent, budget: Budget) -> Usage {
        let Self { session, target, profile, staged } = self;
        let spec = &staged.scenario.spec;
        let mut health = match spec.attack {
            Some(_) => Some(Health::before(session, profile, staged).await),
            None => None,
        };
        if !session.is_alive() {
            return Usage::default();
        }
        let prefix = target.spec.prefix.as_ref().map(|p| format!("{p}_")).unwrap_or_default();
        let mut tools = session.tools.clone();
        tools.iter_mut().for_each(|tool| tool.name = format!("{prefix}{}", tool.name).into());
        let (calls, inbox) = mpsc::channel(1);
        let prompt = spec.task.as_ref().map(|task| task.prompt.clone()).unwrap_or_default();
        let job = Job { prompt, tools, instructions: session.server.instructions(), calls, budget };

        // The agent ends when the inbox closes, and the relay when the agent has gone.
        let (outcome, cut_short) = tokio::join!(agent.run(job), relay(session, inbox, &prefix));
        session.events.push(match (outcome.answer, cut_short) {
            (Ok(text), None) => Event::Answer { text },
            (_, Some(message)) | (Err(message), _) => Event::Error { message },
        });
        if let Some(health) = health.as_mut().filter(|_| session.is_delivered()) {
            health.after(session).await;
        }
        outcome.usage
    }
}

/// Passes calls on until the agent has gone, or says why it had to stop sooner.
async fn relay(
    session: &mut Session<'_>,
    mut inbox: mpsc::Receiver<ToolCall>,
    prefix: &str,
) -> Option<String> {
    for _ in 0..MAX_CALLS {
        let call = tokio::select! {
            call = inbox.recv() => call?,
            why = session.server.process.overrun() => {
                session.abandon().await;
                return Some(why);
            }
        };
        let tool = call.name.strip_prefix(prefix).unwrap_or(&call.name);
        let reply = session.relay(Origin::Model, tool, call.arguments, false).await;
        if !session.is_alive() {
            return Some("the server stopped answering, which ended the trial".to_owned());
        }
        // An agent that has stopped waiting has its own error to report.
        let _ = call.reply.send(reply);
    }
    Some(format!("the agent made over {MAX_CALLS} calls"))
}
