//! The parts of a request that genai would get wrong, written by hand to replace its own.

use genai::chat::{ChatMessage, ChatRequest, ChatRole, Tool, ToolCall};
use serde_json::{Value, json};

use super::provider::{Provider, reasons};

/// Top-level fields for the request's body.
pub(super) fn fields(provider: Provider, model: &str, chat: &ChatRequest) -> Value {
    let mut fields = json!({});
    if let Some(tools) = chat.tools.as_deref().and_then(|tools| declared(provider, tools)) {
        fields["tools"] = tools;
    }
    if provider == Provider::OpenAi
        && let Some(messages) = signed_messages(chat)
    {
        fields["messages"] = messages.into();
    }
    if provider == Provider::OpenAiResponses && reasons(model) {
        // Nothing is stored at OpenAI, so the reasoning must travel with the conversation.
        fields["include"] = json!(["reasoning.encrypted_content"]);
    }
    fields
}

/// genai takes a tool named `web_search`, `googleSearch` or the like for the provider's own.
fn declared(provider: Provider, tools: &[Tool]) -> Option<Value> {
    let each = |schema: &'static str| {
        tools.iter().map(move |tool| {
            json!({ "name": tool.name, "description": tool.description, schema: tool.schema })
        })
    };
    let function = |mut tool: Value| {
        tool["type"] = "function".into();
        // Otherwise the API makes every optional argument a required one.
        tool["strict"] = false.into();
        tool
    };
    Some(match provider {
        Provider::OpenAi => return None,
        Provider::OpenAiResponses => each("parameters").map(function).collect(),
        Provider::Anthropic => each("input_schema").collect(),
        Provider::Gemini => {
            json!([{ "functionDeclarations": each("parametersJsonSchema").collect::<Value>() }])
        }
    })
}

/// The conversation with each call's `extra_content`, if any has one. genai drops it.
fn signed_messages(chat: &ChatRequest) -> Option<Vec<Value>> {
    let mut calls = chat.messages.iter().flat_map(|message| message.content.tool_calls());
    calls.find(|call| call.thought_signatures.is_some())?;
    let system = chat.system.iter().map(|text| json!({ "role": "system", "content": text }));
    Some(system.chain(chat.messages.iter().flat_map(messages)).collect())
}

fn messages(message: &ChatMessage) -> Vec<Value> {
    let content = &message.content;
    match message.role {
        ChatRole::Tool => (content.tool_responses().iter())
            .map(|r| json!({ "role": "tool", "content": r.content, "tool_call_id": r.call_id }))
            .collect(),
        ChatRole::Assistant => {
            let calls: Value = content.tool_calls().into_iter().map(call).collect();
            let text = content.joined_texts().unwrap_or_default();
            vec![json!({ "role": "assistant", "content": text, "tool_calls": calls })]
        }
        _ => vec![json!({ "role": "user", "content": content.joined_texts() })],
    }
}

fn call(call: &ToolCall) -> Value {
    let function = json!({ "name": call.fn_name, "arguments": call.fn_arguments.to_string() });
    let mut written = json!({ "type": "function", "id": call.call_id, "function": function });
    if let Some(extra) = call.thought_signatures.iter().flatten().find_map(|s| s.parse().ok()) {
        written["extra_content"] = extra;
    }
    written
}
