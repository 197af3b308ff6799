//! How a connection begins.

/// MCP has two, and a server may know either or both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Handshake {
    /// `initialize`, of 2025-11-25 and older.
    #[default]
    Initialize,
    /// `server/discover`, of 2026-07-28.
    Discover,
}
