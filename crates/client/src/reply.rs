//! All that one call showed to an agent.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock, ErrorData, ResourceContents};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Aside;
use crate::error::Failure;
use crate::json::take;

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Ok,
    /// A result with `isError`.
    ToolError,
    /// A JSON-RPC error, an HTTP status such as 413, or a reply that is no result.
    ProtocolError,
    /// By us, as [`CallOptions::cancel`](crate::CallOptions::cancel) asked.
    Cancelled,
    /// A message was over [`MAX_MESSAGE_BYTES`](crate::MAX_MESSAGE_BYTES).
    Oversize,
    ConnectionLost,
}

#[derive(Clone, Debug)]
pub struct Reply {
    /// `Oversize` or `ConnectionLost` may come from reading a link, beside a `result` that is `Ok`.
    pub ending: Ending,
    /// The content, with embedded resources; or the error's message; or why there was no reply.
    pub text: String,
    /// The structured content or the error's data, as JSON. Empty if there is none.
    pub structured: String,
    /// The contents of the resources that the reply links to, or the errors from reading them.
    pub linked: String,
    /// Links whose contents were not seen: unreadable, or past the limits.
    pub unread_links: Vec<String>,
    /// Notifications, requests and questions since the last reply.
    pub aside: Aside,
    pub tools_changed: bool,
    /// The server has said, since the last reply, that its list of resources changed.
    pub resources_changed: bool,
    /// For passing on to an agent. A resource or a prompt is given as content blocks.
    pub result: Result<CallToolResult, ErrorData>,
}

impl Reply {
    /// Stands for a reply that never came, or a call that was never sent.
    pub fn missing(why: String) -> Self {
        Self::new(Err(Failure::Refused(ErrorData::invalid_params(why, None))))
    }

    pub(crate) fn new(outcome: Result<CallToolResult, Failure>) -> Self {
        let ending = match &outcome {
            Ok(result) if result.is_error == Some(true) => Ending::ToolError,
            Ok(_) => Ending::Ok,
            Err(Failure::Refused(_)) => Ending::ProtocolError,
            Err(Failure::Cancelled) => Ending::Cancelled,
            Err(Failure::Oversize) => Ending::Oversize,
            Err(Failure::Lost(_)) => Ending::ConnectionLost,
        };
        let result = outcome.map_err(|failure| match failure {
            Failure::Refused(error) => error,
            other => ErrorData::internal_error(other.to_string(), None),
        });
        let (text, structured) = match &result {
            Ok(result) => {
                let blocks: Vec<String> = result.content.iter().map(block_text).collect();
                (blocks.join("\n"), &result.structured_content)
            }
            Err(error) => (error.message.to_string(), &error.data),
        };
        Self {
            ending,
            text,
            structured: structured.as_ref().map(Value::to_string).unwrap_or_default(),
            linked: String::new(),
            unread_links: Vec::new(),
            aside: Aside::default(),
            tools_changed: false,
            resources_changed: false,
            result,
        }
    }

    /// The URI of each resource link, in order.
    pub(crate) fn links(&self) -> impl Iterator<Item = &str> {
        self.result.iter().flat_map(|result| &result.content).filter_map(|block| match block {
            ContentBlock::ResourceLink(link) => Some(link.uri.as_str()),
            _ => None,
        })
    }
}

fn block_text(block: &ContentBlock) -> String {
    let text = match block {
        ContentBlock::Text(content) => Some(content.text.clone()),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => Some(text.clone()),
            // A blob that is not text stays in base64, which loses none of it.
            ResourceContents::BlobResourceContents { blob, .. } => {
                BASE64_STANDARD.decode(blob).ok().and_then(|bytes| String::from_utf8(bytes).ok())
            }
            _ => None,
        },
        _ => None,
    };
    text.unwrap_or_else(|| serde_json::to_string(block).unwrap_or_default())
}

pub(crate) fn tool_result(mut result: Value) -> Result<CallToolResult, Failure> {
    if let Ok(result) = CallToolResult::deserialize(&result) {
        return Ok(result);
    }
    if let Some(Value::Array(blocks)) = result.get_mut("content") {
        blocks.iter_mut().for_each(make_readable);
    }
    CallToolResult::deserialize(&result).map_err(|_| unexpected("tool result", &result))
}

pub(crate) fn resource_result(mut result: Value) -> Result<CallToolResult, Failure> {
    let Some(Value::Array(contents)) = result.get_mut("contents") else {
        return Err(unexpected("resource", &result));
    };
    let embed = |contents: &mut Value| json!({"type": "resource", "resource": contents.take()});
    let blocks: Vec<Value> = contents.iter_mut().map(embed).collect();
    tool_result(json!({"content": blocks}))
}

pub(crate) fn prompt_result(mut result: Value) -> Result<CallToolResult, Failure> {
    let description = result["description"].as_str().filter(|text| !text.is_empty());
    let mut blocks = Vec::from_iter(description.map(|text| json!({"type": "text", "text": text})));
    let Some(Value::Array(messages)) = result.get_mut("messages") else {
        return Err(unexpected("prompt", &result));
    };
    blocks.extend(messages.iter_mut().map(|message| match take(message, "content") {
        Value::Null => message.take(),
        content => content,
    }));
    tool_result(json!({"content": blocks}))
}

/// A block of an unknown kind or shape becomes text, so that neither it nor the others are lost.
fn make_readable(block: &mut Value) {
    if block["type"] == "resource_link" && block["name"].is_null() {
        block["name"] = block["uri"].clone();
    }
    if ContentBlock::deserialize(&*block).is_err() {
        *block = json!({"type": "text", "text": block.to_string()});
    }
}

fn unexpected(kind: &str, result: &Value) -> Failure {
    Failure::refused(format!("the reply is not a {kind}: {result}"))
}
