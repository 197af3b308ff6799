//! Live agents for blastradius: Claude Code, model APIs and any MCP client.
//!
//! An agent is given a prompt and a list of tools, and hands each call back through a channel. It
//! never talks to the server under test, and it judges nothing.

mod agent;
mod answer;
mod api;
mod claude;
mod command;
mod context;
mod endpoint;
mod error;
mod failure;
mod job;
mod process;
mod secrets;
mod shown;

pub use crate::agent::Agent;
pub use crate::api::{ApiOptions, Prices, Provider};
pub use crate::claude::{ClaudeOptions, claude_command};
pub use crate::command::CommandOptions;
pub use crate::context::Context;
pub use crate::error::Error;
pub use crate::job::{Budget, Job, MALFORMED, NoAnswer, Outcome, ToolCall};
