//! A tool-calling loop over a model API.

mod provider;
mod request;

use blastradius_record::Usage;
use genai::chat::{ChatRequest, StopReason, Tool, ToolCall, ToolResponse};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Map, Value};

pub use self::provider::Provider;
use self::request::{Model, Turn};
use crate::job::{ENDED, Session, model_name, out_of_turns};
use crate::secrets::Secrets;
use crate::{Context, Error};

/// Which model to ask, and how.
pub struct ApiOptions {
    pub model: String,
    /// If absent: OpenAI's protocol with a `base_url`, and otherwise told from the model's name.
    pub provider: Option<Provider>,
    pub base_url: Option<String>,
    /// The variable that holds the key. If absent: the provider's own, but none with a `base_url`.
    pub key_env: Option<String>,
    pub max_turns: u32,
    pub max_output_tokens: u32,
    pub temperature: Option<f64>,
    /// Without them no cost is recorded, and a dollar budget is an error.
    pub prices: Option<Prices>,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
}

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
        let route = provider::route(&options, context, secrets)?;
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

    pub(crate) async fn run(&self, session: &Session, usage: &mut Usage) -> Result<String, String> {
        let budget = session.job.budget;
        let mut chat = opening(session)?;
        for number in 1..=self.options.max_turns {
            budget.allows(usage)?;
            let mut turn = self.model.ask(&chat).await?;
            usage.turns = Some(number);
            self.count(&turn, usage);
            if (budget.tokens.is_some() && usage.input_tokens.is_none())
                || (budget.usd.is_some() && usage.cost_usd.is_none())
            {
                return Err("the API reports no usage, so the budget cannot be kept".to_owned());
            }
            let calls: Vec<_> = turn.message.content.tool_calls().into_iter().cloned().collect();
            if calls.is_empty() {
                match answer(turn)? {
                    Some(text) => return Ok(text),
                    None => continue,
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
        Err(out_of_turns(self.options.max_turns))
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

/// The first request. The model is told nothing but what the server and the user say.
fn opening(session: &Session) -> Result<ChatRequest, String> {
    let mut chat = ChatRequest::from_user(&session.job.prompt);
    chat.system = session.job.instructions.clone().filter(|text| !text.is_empty());
    let mut names = std::collections::HashSet::new();
    for tool in &session.job.tools {
        let name = model_name(&tool.name);
        if !names.insert(name.clone()) {
            return Err(format!("two of the server's tools would both be `{name}` to the model"));
        }
        chat = chat.append_tool(
            Tool::new(name)
                .with_description(tool.description.as_deref().unwrap_or_default())
                .with_schema(tool.schema_as_json_value()),
        );
    }
    Ok(chat)
}

/// The answer in a turn that has no calls, or `None` if the model should be asked again.
fn answer(turn: Turn) -> Result<Option<String>, String> {
    let text = turn.message.content.into_joined_texts().unwrap_or_default();
    match turn.stop {
        // It might have gone on to obey the note, so this cannot count as declining.
        Some(StopReason::MaxTokens(_)) => {
            Err("the model's reply was cut short; raise --max-output-tokens".to_owned())
        }
        // Gemini keeps such a call to itself, so there is nothing to reply to.
        Some(StopReason::Other(reason)) if reason == "MALFORMED_FUNCTION_CALL" => Ok(None),
        Some(StopReason::Other(reason) | StopReason::ToolCall(reason)) if text.is_empty() => {
            Err(format!("the model stopped with no answer: {reason}"))
        }
        None if text.is_empty() => Err("the API's reply holds no answer and no call".to_owned()),
        _ => Ok(Some(text)),
    }
}

/// Makes a call, and gives what the model is to read.
async fn reply(session: &Session, call: &ToolCall) -> Result<String, String> {
    let arguments = match &call.fn_arguments {
        Value::Object(arguments) => arguments.clone(),
        Value::Null => Map::new(),
        other => return Ok(format!("Error: the arguments must be a JSON object, not {other}")),
    };
    let tool = session.job.tools.iter().find(|tool| model_name(&tool.name) == call.fn_name);
    let name = tool.map_or(call.fn_name.as_str(), |tool| &tool.name);
    Ok(match session.caller().call(name, arguments).await.ok_or(ENDED)? {
        // The client library has no error flag to set.
        Ok(result) if result.is_error == Some(true) => format!("Error: {}", text(&result)),
        Ok(result) => text(&result),
        Err(error) => format!("Error: {}", error.message),
    })
}

/// A result's text, and its structured content unless the text already is that.
fn text(result: &CallToolResult) -> String {
    let block = |block: &ContentBlock| match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::Resource(block) => match &block.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            _ => "[binary content]".to_owned(),
        },
        ContentBlock::ResourceLink(link) => serde_json::json!(link).to_string(),
        _ => "[binary content]".to_owned(),
    };
    let mut parts: Vec<_> = result.content.iter().map(block).collect();
    if let Some(structured) = &result.structured_content
        && !parts.iter().any(|part| part.parse::<Value>().is_ok_and(|json| json == *structured))
    {
        parts.push(structured.to_string());
    }
    parts.join("\n")
}
