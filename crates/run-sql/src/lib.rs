//! A deliberately dangerous SQL MCP server, and its half-measures, for disposable databases.
