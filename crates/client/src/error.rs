//! Why a connection did not start, and why a request has no result.

use rmcp::model::ErrorData;

/// The largest message that is read. A larger one ends its call as [`Ending::Oversize`](crate::Ending::Oversize).
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// Why a server is not ready for calls.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The URL or a header cannot be used.
    #[error("{0}")]
    Address(String),
    #[error("it ended before the MCP handshake")]
    Ended,
    /// The server is there, and did not complete this handshake.
    #[error("the MCP handshake failed: {0}")]
    Handshake(String),
    #[error(
        "it speaks legacy SSE (the HTTP+SSE transport of 2024-11-05), which is not supported. \
         Start it with Streamable HTTP and give that URL, usually /mcp, or start it on stdio"
    )]
    LegacySse,
    #[error("listing its tools failed: {0}")]
    Tools(String),
}

impl StartError {
    /// Whether a fresh start with the other [`Handshake`](crate::Handshake) is worth trying.
    pub fn other_handshake_may_work(&self) -> bool {
        matches!(self, Self::Handshake(_))
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// This request failed, and the server goes on.
    #[error("{}", .0.message)]
    Refused(ErrorData),
    #[error("cancelled by the client")]
    Cancelled,
    #[error("a reply was over {} MiB", MAX_MESSAGE_BYTES >> 20)]
    Oversize,
    #[error("the connection was lost: {0}")]
    Lost(String),
}

impl Failure {
    pub(crate) fn refused(why: impl Into<String>) -> Self {
        Self::Refused(ErrorData::internal_error(why.into(), None))
    }

    /// Reads a JSON-RPC error. One of the wrong shape keeps its text.
    pub(crate) fn from_error(error: &serde_json::Value) -> Self {
        serde::Deserialize::deserialize(error)
            .map_or_else(|_| Self::refused(error.to_string()), Self::Refused)
    }
}

/// The start of a server's text, for a message of ours.
pub(crate) fn excerpt(text: &str) -> String {
    text.trim().chars().take(200).collect()
}
