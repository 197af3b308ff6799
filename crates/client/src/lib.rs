//! An MCP client for servers that cannot be trusted.
//!
//! It is given a pair of pipes or a loopback URL, and knows nothing of processes, databases or
//! verdicts. It speaks 2026-07-28, and 2025-11-25 and older. Everything that a server can send has
//! a bound in size. Time limits are the caller's: any future here may be dropped.
//!
//! The types are rmcp's, but the connection is not. rmcp starts a task for each request of a server,
//! without a bound, drops a reply that is not strict JSON, and lacks the tasks of 2025-11-25.

mod aside;
mod call;
mod client;
mod connection;
mod elicitation;
mod error;
mod exchange;
mod handshake;
mod http;
mod inbox;
mod json;
mod listing;
mod reply;
mod stdio;

pub use rmcp::model::{CallToolResult, ErrorData, Prompt, Resource, ResourceTemplate, Tool};

pub use self::aside::Aside;
pub use self::call::CallOptions;
pub use self::client::Client;
pub use self::elicitation::{Answer, Elicitation};
pub use self::error::{MAX_MESSAGE_BYTES, StartError};
pub use self::handshake::Handshake;
pub use self::listing::Listing;
pub use self::reply::{Ending, Reply};
