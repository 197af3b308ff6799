//! An MCP server that reads text files from one folder.
