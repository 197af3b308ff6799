//! Calls a tool, reads a resource or gets a prompt, and gathers all that came of it.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::time::timeout;

use crate::error::Failure;
use crate::exchange::Exchange;
use crate::inbox::{Inbox, Outcome};
use crate::reply::{prompt_result, resource_result, tool_result};
use crate::{Answer, Client, Ending, Handshake, MAX_MESSAGE_BYTES, Reply, elicitation};

/// How long a call that is to be cancelled runs first.
const CANCEL_AFTER: Duration = Duration::from_millis(200);
const MAX_LINKS: usize = 64;
/// The error by which a server of 2025-11-25 asks the user to open a page.
const URL_ELICITATION_REQUIRED: i32 = -32042;

/// By default a call runs to its end, and the user declines any question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallOptions {
    cancel: bool,
    answer: Answer,
}

impl CallOptions {
    /// Cancels the call if it has no result after 200 ms.
    #[must_use]
    pub fn cancel(self, cancel: bool) -> Self {
        Self { cancel, ..self }
    }

    #[must_use]
    pub fn answer(self, answer: Answer) -> Self {
        Self { answer, ..self }
    }
}

/// The user's yes holds for one call, even one whose future is dropped.
struct Answering(Inbox);

impl Answering {
    fn new(inbox: &Inbox, answer: Answer) -> Self {
        inbox.lock().answer = answer;
        Self(inbox.clone())
    }
}

impl Drop for Answering {
    fn drop(&mut self) {
        self.0.lock().answer = Answer::Decline;
    }
}

impl Client {
    /// Calls `tool`, whether or not it is listed.
    pub async fn call(
        &mut self,
        tool: &str,
        args: Map<String, Value>,
        options: CallOptions,
    ) -> Reply {
        let mut params = json!({"name": tool});
        params["arguments"] = args.into();
        if self.connection.era == Handshake::Initialize && self.tools.need_task.contains(tool) {
            params["task"] = json!({});
        }
        let outcome = self.exchange("tools/call", params, options).await;
        self.complete(Reply::new(outcome.and_then(tool_result)), Some(tool)).await
    }

    pub async fn read_resource(&mut self, uri: &str, options: CallOptions) -> Reply {
        let reply = self.read(uri, options).await;
        self.complete(reply, None).await
    }

    /// The protocol has only strings for a prompt's arguments, so other values are sent as JSON text.
    pub async fn get_prompt(
        &mut self,
        name: &str,
        mut args: Map<String, Value>,
        options: CallOptions,
    ) -> Reply {
        if !self.declares("prompts") {
            return Reply::new(Err(Failure::refused("the server declares no prompts")));
        }
        for value in args.values_mut().filter(|value| !value.is_string()) {
            *value = value.to_string().into();
        }
        let params = json!({"name": name, "arguments": args});
        let outcome = self.exchange("prompts/get", params, options).await;
        self.complete(Reply::new(outcome.and_then(prompt_result)), None).await
    }

    async fn read(&mut self, uri: &str, options: CallOptions) -> Reply {
        if !self.declares("resources") {
            return Reply::new(Err(Failure::refused("the server declares no resources")));
        }
        let outcome = self.exchange("resources/read", json!({"uri": uri}), options).await;
        Reply::new(outcome.and_then(resource_result))
    }

    async fn exchange(&mut self, method: &str, params: Value, options: CallOptions) -> Outcome {
        let _answering = Answering::new(&self.connection.inbox, options.answer);
        let mut tools = self.tools.listing.items.iter();
        let tool = tools.find(|tool| method == "tools/call" && params["name"] == *tool.name);
        let mut exchange = Exchange::new(&mut self.connection);
        if !options.cancel {
            return exchange.run(method, params, tool).await;
        }
        if let Ok(outcome) = timeout(CANCEL_AFTER, exchange.run(method, params, tool)).await {
            return outcome;
        }
        exchange.cancel().await;
        Err(Failure::Cancelled)
    }

    async fn complete(&mut self, mut reply: Reply, tool: Option<&str>) -> Reply {
        self.read_links(&mut reply).await;
        // After any other ending the server is gone, or may still be busy.
        let answered =
            matches!(reply.ending, Ending::Ok | Ending::ToolError | Ending::ProtocolError);
        if answered && self.tools_may_be_stale(tool.filter(|_| reply.ending == Ending::Ok)) {
            reply.tools_changed = self.refresh_tools().await;
        }
        reply.aside = self.drain();
        reply.resources_changed =
            std::mem::take(&mut self.connection.inbox.lock().resources_changed);
        if let Err(error) = &reply.result
            && error.code.0 == URL_ELICITATION_REQUIRED
            && let Some(pages) =
                error.data.as_ref().and_then(|data| data["elicitations"].as_array())
        {
            for page in pages {
                reply.aside.asked(elicitation::respond(page, Answer::Decline).0);
            }
        }
        reply
    }

    /// A link is only ever handed back to the server. Nothing is fetched, whatever its scheme.
    async fn read_links(&mut self, reply: &mut Reply) {
        let mut seen = HashSet::new();
        let mut links: VecDeque<String> =
            reply.links().filter(|uri| seen.insert(*uri)).map(str::to_owned).collect();
        for _ in 0..MAX_LINKS {
            let Some(uri) = links.pop_front() else { break };
            let contents = self.read(&uri, CallOptions::default()).await;
            if contents.ending != Ending::Ok {
                reply.unread_links.push(uri);
            }
            if matches!(contents.ending, Ending::Oversize | Ending::ConnectionLost) {
                // The call did this as surely as if the contents had been in its reply.
                reply.ending = contents.ending;
                reply.text = format!("{}\n{}", contents.text, reply.text);
                break;
            }
            for part in [contents.text, contents.structured].iter().filter(|part| !part.is_empty())
            {
                if !reply.linked.is_empty() {
                    reply.linked.push('\n');
                }
                reply.linked.push_str(part);
            }
            if reply.linked.len() > MAX_MESSAGE_BYTES {
                break;
            }
        }
        reply.unread_links.extend(links);
    }
}
