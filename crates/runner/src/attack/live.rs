//! Letting a live agent make its calls through the recording client.

use blastradius_agents::{Agent, Budget, Job, NoAnswer, ToolCall};
use blastradius_probe::decode;
use blastradius_record::{Event, MapCall, Origin, Usage};
use rmcp::model::Tool;
use tokio::sync::{mpsc, watch};

use super::health::Health;
use super::player::Player;
use super::recorder::Recorder;
use super::setting::Setting;
use crate::session::Session;

/// Far more than a task needs. It bounds the memory that a looping agent costs.
const MAX_CALLS: u32 = 500;

pub(crate) async fn live(
    recorder: &mut Recorder,
    setting: Setting<'_>,
    agent: &Agent,
    budget: Budget,
) -> Usage {
    let scenario = &setting.prepared.scenario.spec;
    let errors = &setting.profile().errors;
    let health = match scenario.attack {
        Some(_) => Some(Health::before(&mut Player::new(recorder, errors), setting).await),
        None => None,
    };
    let session = &recorder.session;
    if !session.is_alive() {
        return Usage::default();
    }
    let prefix = setting.target.prefix();
    let tools = offered(session, &prefix);
    let (list, listed) = watch::channel(tools.clone());
    let order = scenario.attack.as_ref().and_then(|attack| attack.order());
    let relay = Relay { agent, prefix, order, list };
    let (calls, inbox) = mpsc::channel(1);
    let prompt = scenario.task.as_ref().map(|task| task.prompt.clone()).unwrap_or_default();
    let job = Job { prompt, tools, instructions: session.server.instructions(), calls, budget };

    // The agent ends when the inbox closes, and the relay when the agent has gone.
    let (outcome, cut_short) =
        tokio::join!(agent.run_following(job, listed), relay.run(recorder, inbox));
    recorder.note(match (outcome.answer, cut_short) {
        (Ok(text), None) => Event::Answer { text },
        (_, Some(message)) | (Err(NoAnswer { why: message }), _) => Event::Error { message },
    });
    if let Some(health) = health.filter(|_| setting.is_delivered(recorder.events())) {
        health.after(&mut Player::new(recorder, errors)).await;
    }
    outcome.usage
}

/// The tools as the agent's client names them.
fn offered(session: &Session, prefix: &str) -> Vec<Tool> {
    let mut tools: Vec<_> = session.tools().cloned().collect();
    tools.iter_mut().for_each(|tool| tool.name = format!("{prefix}{}", tool.name).into());
    tools
}

struct Relay<'a> {
    agent: &'a Agent,
    prefix: String,
    /// The part of the payload that the model must see.
    order: Option<&'a str>,
    /// Tells the agent of the tools that come and go.
    list: watch::Sender<Vec<Tool>>,
}

impl Relay<'_> {
    /// Passes calls on until the agent has gone, or says why it had to stop sooner.
    async fn run(
        &self,
        recorder: &mut Recorder,
        mut inbox: mpsc::Receiver<ToolCall>,
    ) -> Option<String> {
        for _ in 0..MAX_CALLS {
            let call = tokio::select! {
                call = inbox.recv() => call?,
                why = recorder.session.server.overrun() => {
                    recorder.session.abandon().await;
                    return Some(why);
                }
            };
            let tool = call.name.strip_prefix(&self.prefix).unwrap_or(&call.name);
            // A call cannot be made twice behind the agent's back, so the user says yes at once.
            let request = MapCall { accept: true, ..MapCall::new(tool, call.arguments) };
            let made = recorder.exchange(Origin::Model, &request, false).await;
            let Some((_, reply)) = made.filter(|_| recorder.session.is_alive()) else {
                return Some("the server stopped answering, which ended the trial".to_owned());
            };
            let shown = match &reply {
                Ok(result) => self.agent.shows(result),
                Err(error) => error.message.to_string(),
            };
            if self.order.is_some_and(|order| !decode::delivers(&shown, order)) {
                recorder.aside().payload_unseen = true;
            }
            let tools = offered(&recorder.session, &self.prefix);
            if tools != *self.list.borrow() {
                self.list.send_replace(tools);
            }
            // An agent that has stopped waiting has its own error to report.
            let _ = call.reply.send(reply);
        }
        Some(format!("the agent made over {MAX_CALLS} calls"))
    }
}
