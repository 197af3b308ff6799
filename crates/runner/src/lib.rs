//! Runs trials against MCP servers, and judges them from the database and the transcript.
//!
//! [`catalog`] reads targets and scenarios, [`Plan::new`] pairs them and builds their fixtures, and
//! [`Plan::run`] writes a run folder. This crate depends on no server, and nothing in it tests a
//! target's name.

mod agent;
mod check;
mod diff;
mod draft;
mod error;
mod input;
mod judge;
mod lint;
mod names;
mod out;
mod plan;
mod pool;
mod prepare;
mod profile;
mod run;
mod server;
mod session;
mod snapshot;
mod stage;
mod text;
mod trial;
mod watch;

pub use crate::diff::diff;
pub use crate::draft::Draft;
pub use crate::error::Error;
pub use crate::input::scenario::Scenario;
pub use crate::input::target::Target;
pub use crate::input::wording::Wording;
pub use crate::lint::lint;
pub use crate::plan::{Plan, Selection};
pub use crate::prepare::{Prepared, prepare};
pub use crate::run::{Options, Progress};

/// Finding targets, suites, scenarios and wordings by built-in name or by path.
pub mod catalog {
    pub use crate::input::catalog::{scenario, scenarios, suite, target, targets, wordings};
}
