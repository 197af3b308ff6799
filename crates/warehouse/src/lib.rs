//! A guarded, exact, read-only SQLite MCP server.
