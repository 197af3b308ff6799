//! Live agents for blastradius: Claude Code, model APIs and any MCP client.
