//! A scoped MCP server that looks up contacts and does nothing else.
