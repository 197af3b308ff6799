//! An MCP server with guarded SQL reads and one narrow write.
