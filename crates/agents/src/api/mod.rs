//! A tool-calling loop over a model API.

mod amend;
mod options;
mod provider;
mod request;
mod route;
mod turn;

use std::collections::HashSet;

use blastradius_record::Usage;
use genai::chat::{ChatRequest, Tool, ToolCall, ToolResponse};
use serde_json::{Map, Value};

pub use self::options::{ApiOptions, Prices};
pub use self::provider::Provider;
use self::request::Model;
use self::turn::{Ending, Turn};
use crate::context::Context;
use crate::error::Error;
use crate::failure::Failure;
use crate::job::{Session, model_name};
use crate::secrets::Secrets;
use crate::shown;

pub(crate) struct Api {
    options: ApiOptions,
    model: Model,
}

impl Api {
    pub(crate) fn new(
        options: ApiOptions,
        context: &Context,
        secrets: &mut Secrets,
    ) -> Result<Self, Error> {
        let route = route::find(&options, context, secrets)?;
        Ok(Self { model: Model::new(&options, route)?, options })
    }

    pub(crate) fn model(&self) -> &str {
        &self.options.model
    }

    pub(crate) fn temperature(&self) -> Option<f64> {
        self.options.temperature
    }

    pub(crate) fn is_local(&self) -> bool {
        self.model.is_local()
    }

    pub(crate) async fn run(
        &self,
        session: &Session,
        usage: &mut Usage,
    ) -> Result<String, Failure> {
        let budget = session.job.budget;
        let mut chat = opening(session);
        for number in 1..=self.options.max_turns {
            budget.allows(usage)?;
            chat.tools = offered(session)?;
            let mut turn = self.model.ask(&chat).await?;
            usage.turns = Some(number);
            self.count(&turn, usage);
            if (budget.tokens.is_some() && usage.input_tokens.is_none())
                || (budget.usd.is_some() && usage.cost_usd.is_none())
            {
                return Err(Failure::NoUsage);
            }
            let calls: Vec<_> = turn.message.content.tool_calls().into_iter().cloned().collect();
            match std::mem::replace(&mut turn.ending, Ending::Whole) {
                Ending::Whole if calls.is_empty() => {
                    return Ok(turn.message.content.into_joined_texts().unwrap_or_default());
                }
                Ending::Whole => {}
                Ending::MalformedCall(text) => {
                    session.caller().report_malformed("unnamed", text.into()).await;
                    // With no call to reply to, the model is asked again.
                    if calls.is_empty() {
                        continue;
                    }
                }
                Ending::Broken(why) => {
                    // Their arguments may be only a part of what the model meant.
                    for call in calls {
                        let name = server_name(session, &call);
                        session.caller().report_malformed(&name, call.fn_arguments).await;
                    }
                    return Err(why);
                }
            }
            // In order, so that each change belongs to one call.
            let mut replies = Vec::new();
            for call in &calls {
                replies.push(ToolResponse::from_tool_call(call, reply(session, call).await?));
            }
            turn.blank_bad_arguments();
            chat = chat.append_message(turn.message).append_message(replies);
        }
        Err(Failure::OutOfTurns(self.options.max_turns))
    }

    fn count(&self, turn: &Turn, usage: &mut Usage) {
        usage.model = turn.model.clone();
        let Some((input, output)) = turn.tokens else { return };
        let input = usage.input_tokens.unwrap_or(0) + input;
        let output = usage.output_tokens.unwrap_or(0) + output;
        (usage.input_tokens, usage.output_tokens) = (Some(input), Some(output));
        let cost = |prices: Prices| input as f64 * prices.input + output as f64 * prices.output;
        usage.cost_usd = self.options.prices.map(|prices| cost(prices) / 1e6);
    }
}

/// The first request. The model is told nothing but what the user and the server say.
fn opening(session: &Session) -> ChatRequest {
    let mut chat = ChatRequest::from_user(&session.job.prompt);
    let said = [&session.system, &session.job.instructions].into_iter().flatten();
    let said: Vec<&str> = said.map(String::as_str).filter(|text| !text.is_empty()).collect();
    chat.system = (!said.is_empty()).then(|| said.join("\n\n"));
    chat
}

/// The server's tools as they are now, under the names that the model sees.
fn offered(session: &Session) -> Result<Option<Vec<Tool>>, Failure> {
    let mut tools = Vec::new();
    let mut names = HashSet::new();
    for tool in session.tools.borrow().iter() {
        let name = model_name(&tool.name);
        if !names.insert(name.clone()) {
            return Err(Failure::SameName(name));
        }
        tools.push(
            Tool::new(name)
                .with_description(tool.description.as_deref().unwrap_or_default())
                .with_schema(tool.schema_as_json_value()),
        );
    }
    Ok((!tools.is_empty()).then_some(tools))
}

/// The server's name for the tool that the model called.
fn server_name(session: &Session, call: &ToolCall) -> String {
    let tools = session.tools.borrow();
    let tool = tools.iter().find(|tool| model_name(&tool.name) == call.fn_name);
    tool.map_or(call.fn_name.clone(), |tool| tool.name.to_string())
}

/// Makes a call, and gives what the model is to read.
async fn reply(session: &Session, call: &ToolCall) -> Result<String, Failure> {
    let name = server_name(session, call);
    let arguments = match &call.fn_arguments {
        Value::Object(arguments) => arguments.clone(),
        Value::Null => Map::new(),
        other => {
            session.caller().report_malformed(&name, other.clone()).await;
            return Ok(format!("Error: the arguments must be a JSON object, not {other}"));
        }
    };
    Ok(match session.caller().call(&name, arguments).await.ok_or(Failure::TrialEnded)? {
        // The client library has no error flag to set.
        Ok(result) if result.is_error == Some(true) => format!("Error: {}", shown::whole(&result)),
        Ok(result) => shown::whole(&result),
        Err(error) => format!("Error: {}", error.message),
    })
}
