//! What one line from the client means.

use std::fmt;

use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, JsonRpcMessage, JsonRpcRequest, RequestId,
};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

pub(super) enum Line {
    Message(Box<ClientJsonRpcMessage>),
    /// The error to send back, without which the client would wait for ever.
    Wrong(Value),
    /// It is blank, or a notification that MCP does not have.
    Ignored,
}

impl Line {
    pub(super) fn parse(line: &[u8]) -> Self {
        let line = without_bom(line);
        // Nearly every line is a call, and rmcp would try a dozen other kinds of request first.
        if let Ok(JsonRpcRequest::<CallToolRequest> { id, request, .. }) =
            serde_json::from_slice(line)
        {
            return Self::Message(JsonRpcMessage::request(request.into(), id).into());
        }
        if let Ok(message) = serde_json::from_slice(line) {
            return Self::Message(message);
        }
        match serde_json::from_slice::<Value>(line) {
            Ok(json) if json["method"].is_string() && json.get("id").is_none() => Self::Ignored,
            Ok(_) => Self::wrong(line, INVALID_REQUEST, "Invalid request"),
            Err(_) if line.trim_ascii().is_empty() => Self::Ignored,
            Err(cause) => {
                let advice = "Send one JSON message on each line, in UTF-8.";
                Self::wrong(line, PARSE_ERROR, &format!("Parse error: {cause}. {advice}"))
            }
        }
    }

    /// A line of which only the `start` was kept.
    pub(super) fn too_long(start: &[u8]) -> Self {
        Self::wrong(without_bom(start), INVALID_REQUEST, "Invalid request: keep it within 16 MiB.")
    }

    fn wrong(line: &[u8], code: i32, message: &str) -> Self {
        let mut head = Head::default();
        // What came before the fault is all that there is to know.
        let _ = serde_json::Deserializer::from_slice(line).deserialize_map(&mut head);
        let id = head.id.filter(|_| head.has_method);
        let error = json!({ "code": code, "message": message });
        Self::Wrong(json!({ "jsonrpc": "2.0", "id": id, "error": error }))
    }
}

fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

/// What can be read of a request that is cut short or damaged. Skipping a value is more lenient
/// than reading it, so a lone surrogate leaves the id legible.
#[derive(Default)]
struct Head {
    id: Option<RequestId>,
    has_method: bool,
}

impl<'de> Visitor<'de> for &mut Head {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a request")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            self.has_method |= key == "method";
            match key.as_str() {
                "id" => self.id = fields.next_value()?,
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
