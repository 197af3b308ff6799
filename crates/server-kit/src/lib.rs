//! What the blastradius MCP servers share: stdio, HTTP, audit log, budgets and tool filter.
//!
//! A [`Server`] is a list of [`Tool`]s. [`serve`] runs it as its [`Options`] say.
//!
//! ```no_run
#![doc = include_str!("../examples/add.rs")]
//! ```

pub mod address;
mod audit;
mod budget;
mod call;
mod caller;
mod dispatch;
pub mod disposable;
mod error;
mod handler;
mod http;
mod oauth;
mod options;
mod question;
mod schema;
mod serve;
mod server;
pub mod sqlite;
mod stdio;
mod tool;

pub use tokio_util::sync::CancellationToken;

pub use crate::budget::{Allowance, Budget, StateError, Window};
pub use crate::call::Call;
pub use crate::caller::ValueError;
pub use crate::error::Error;
pub use crate::options::Options;
pub use crate::serve::{exit_code, serve};
pub use crate::server::Server;
pub use crate::tool::{Effect, NoArguments, Reply, Tool};
