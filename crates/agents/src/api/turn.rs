//! What the model said in one turn, and how the turn ended.
//!
//! genai refuses or flattens several replies that matter here, so their bodies are read too.

use genai::chat::{ChatMessage, ChatResponse, ContentPart, StopReason, ToolCall};
use serde_json::{Value, json};

use crate::failure::Failure;

pub(super) struct Turn {
    pub(super) message: ChatMessage,
    pub(super) ending: Ending,
    pub(super) model: Option<String>,
    /// Input, and output with its thinking.
    pub(super) tokens: Option<(u64, u64)>,
}

pub(super) enum Ending {
    /// The model ended the turn itself, with calls or with its answer.
    Whole,
    /// Gemini could not parse a call, and gives at most this text of it.
    MalformedCall(String),
    /// Why there is no telling what the model would have done.
    Broken(Failure),
}

impl Turn {
    pub(super) fn of(mut response: ChatResponse) -> Self {
        let body = response.captured_raw_body.take().unwrap_or_default();
        let model = Some(response.provider_model_iden.model_name.to_string());
        let count = |tokens: Option<i32>| u64::try_from(tokens?).ok();
        // genai leaves out Gemini's thinking when nothing followed it.
        let thinking = body["usageMetadata"]["thoughtsTokenCount"].as_u64();
        let output = count(response.usage.completion_tokens).or(thinking).unwrap_or(0);
        let tokens = count(response.usage.prompt_tokens).map(|input| (input, output));
        let has_calls = response.content.contains_tool_call();
        let ending = Ending::of(response.stop_reason.clone(), has_calls, &body);
        let mut message = match refusal(&body) {
            Some(text) if !has_calls => ChatMessage::assistant(text),
            // With its reasoning, which some providers want back.
            _ => (response.clone().into_assistant_message_for_tool_use())
                .unwrap_or_else(|| ChatMessage::assistant(response.content)),
        };
        keep_signatures(&mut message, &body);
        Self { message, ending, model, tokens }
    }

    /// Reads a reply in one of OpenAI's protocols that genai refused whole, because one call's
    /// arguments are not JSON.
    pub(super) fn salvage(body: &Value) -> Option<Self> {
        let choice = &body["choices"][0];
        let text = choice["message"]["content"].as_str().filter(|text| !text.is_empty());
        let mut parts: Vec<_> = text.map(ContentPart::from_text).into_iter().collect();
        for call in items(&choice["message"]["tool_calls"]) {
            parts.push(call_of(&call["id"], &call["function"])?);
        }
        for item in items(&body["output"]) {
            if item["type"] == "function_call" {
                parts.push(call_of(&item["call_id"], item)?);
            } else if let Some(reasoning) = item["encrypted_content"].as_str() {
                parts.push(ContentPart::ThoughtSignature(reasoning.to_owned()));
            }
        }
        let mut message = ChatMessage::assistant(parts);
        if !message.content.contains_tool_call() {
            return None;
        }
        keep_signatures(&mut message, body);
        let either = |a: &str, b: &str| body["usage"][a].as_u64().or(body["usage"][b].as_u64());
        let output = either("completion_tokens", "output_tokens").unwrap_or(0);
        let stop = choice["finish_reason"].as_str().or(body["status"].as_str());
        Some(Self {
            message,
            ending: Ending::of(stop.map(|reason| reason.to_owned().into()), true, body),
            model: body["model"].as_str().map(str::to_owned),
            tokens: either("prompt_tokens", "input_tokens").map(|input| (input, output)),
        })
    }

    /// APIs refuse a history in which arguments are not an object, though their model wrote them.
    pub(super) fn blank_bad_arguments(&mut self) {
        for call in calls(&mut self.message).filter(|call| !call.fn_arguments.is_object()) {
            call.fn_arguments = json!({});
        }
    }
}

impl Ending {
    /// Only a reason that is known to be a model's own choice gives a whole turn.
    fn of(stop: Option<StopReason>, has_calls: bool, body: &Value) -> Self {
        let detail = body["candidates"][0]["finishMessage"].as_str().unwrap_or_default();
        Self::Broken(match stop {
            None | Some(StopReason::Completed(_) | StopReason::StopSequence(_)) => {
                // Some gateways report a failure with the status 200.
                if body["error"].is_null() {
                    return Self::Whole;
                }
                Failure::ErrorReply(body["error"].clone())
            }
            Some(StopReason::ToolCall(_)) if has_calls => return Self::Whole,
            Some(StopReason::ToolCall(_)) => Failure::MissingCall,
            // The Responses API calls a filtered reply incomplete too.
            Some(StopReason::MaxTokens(_))
                if body["incomplete_details"]["reason"] == "content_filter" =>
            {
                Failure::Filtered("content_filter".to_owned())
            }
            Some(StopReason::MaxTokens(reason)) if reason.starts_with("model_") => {
                Failure::Cut(": its context window is full")
            }
            Some(StopReason::MaxTokens(_)) => Failure::Cut("; raise --max-output-tokens"),
            Some(StopReason::ContentFilter(reason)) => Failure::Filtered(reason),
            Some(StopReason::Other(reason)) => match reason.as_str() {
                "MALFORMED_FUNCTION_CALL" => return Self::MalformedCall(detail.to_owned()),
                // How Together and Hugging Face's server spell `stop`.
                "eos" | "eos_token" => return Self::Whole,
                _ => Failure::UnknownEnding(format!("`{reason}` {detail}").trim().to_owned()),
            },
        })
    }
}

/// OpenAI keeps a model's own words of refusal apart from its text. They are its answer.
fn refusal(body: &Value) -> Option<&str> {
    let mut parts = items(&body["output"]).flat_map(|item| items(&item["content"]));
    let in_chat = body["choices"][0]["message"]["refusal"].as_str();
    in_chat.or_else(|| parts.find_map(|part| part["refusal"].as_str())).filter(|t| !t.is_empty())
}

/// Through chat completions, Gemini signs a call in its `extra_content`, and wants that back.
fn keep_signatures(message: &mut ChatMessage, body: &Value) {
    for (call, raw) in calls(message).zip(items(&body["choices"][0]["message"]["tool_calls"])) {
        if raw["extra_content"].is_object() {
            call.thought_signatures = Some(vec![raw["extra_content"].to_string()]);
        }
    }
}

fn call_of(id: &Value, function: &Value) -> Option<ContentPart> {
    let fn_arguments = match &function["arguments"] {
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::String(text) => text.parse().unwrap_or_else(|_| json!(text)),
        other => other.clone(),
    };
    Some(ContentPart::ToolCall(ToolCall {
        call_id: id.as_str()?.to_owned(),
        fn_name: function["name"].as_str()?.to_owned(),
        fn_arguments,
        thought_signatures: None,
    }))
}

fn calls(message: &mut ChatMessage) -> impl Iterator<Item = &mut ToolCall> {
    message.content.iter_mut().filter_map(|part| match part {
        ContentPart::ToolCall(call) => Some(call),
        _ => None,
    })
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
