//! Runs blastradius trials against MCP servers and judges them from the database.
