//! What the blastradius MCP servers share: stdio, HTTP, audit log and tool filter.

pub mod disposable;
pub mod sqlite;
