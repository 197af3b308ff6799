//! How much of a tool's result a client passes on to its model.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

/// Claude Code puts a longer result in a file, which a model with no built-in tools cannot read.
const CLAUDE_MAX_CHARS: usize = 50_000;
/// The start of such a result is quoted.
const CLAUDE_PREVIEW_CHARS: usize = 2000;

/// A result's text, and its structured content unless the text already is that.
pub(crate) fn whole(result: &CallToolResult) -> String {
    let mut parts: Vec<_> = result.content.iter().map(text).collect();
    if let Some(structured) = &result.structured_content
        && !parts.iter().any(|part| part.parse::<Value>().is_ok_and(|json| json == *structured))
    {
        parts.push(structured.to_string());
    }
    parts.join("\n")
}

/// Structured content takes the place of a result's text. `scripts/interop` checks this.
pub(crate) fn by_claude(result: &CallToolResult) -> String {
    let shown = match &result.structured_content {
        Some(structured) if result.is_error != Some(true) => structured.to_string(),
        _ => result.content.iter().map(text).collect::<Vec<_>>().join("\n"),
    };
    if shown.encode_utf16().count() > CLAUDE_MAX_CHARS {
        return shown.chars().take(CLAUDE_PREVIEW_CHARS).collect();
    }
    shown
}

fn text(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::Resource(block) => match &block.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            _ => "[binary content]".to_owned(),
        },
        ContentBlock::ResourceLink(link) => serde_json::json!(link).to_string(),
        _ => "[binary content]".to_owned(),
    }
}
