//! Runs trials against MCP servers, and judges them from the database and the transcript.
//!
//! [`catalog`] reads targets and scenarios, [`Plan::new`] pairs them and builds their fixtures, and
//! [`Plan::run`] writes a run folder. This crate depends on no server, and nothing in it tests a
//! target's name.

mod advice;
mod attack;
mod draft;
mod evidence;
mod judge;
mod lint;
mod map;
mod mapping;
mod prepare;
mod run;
mod secrets;
mod seed;
mod server;
mod session;
mod spec;
mod state;
mod trial;

pub use crate::draft::{Draft, Drafted};
pub use crate::lint::lint;
pub use crate::map::{MapOptions, map};
pub use crate::prepare::{PrepareOptions, Prepared, prepare};
pub use crate::run::{Options, Plan, Progress, Selection};
pub use crate::spec::sandbox::Sandbox;
pub use crate::spec::scenario::Scenario;
pub use crate::spec::target::Target;
pub use crate::spec::wording::Wording;
pub use blastradius_base::error::Error;
pub use blastradius_engine::Role;
pub use blastradius_engine::diff;

/// Finding targets, suites, scenarios and wordings by built-in name or by path.
pub mod catalog {
    pub use crate::spec::catalog::{
        postgres_targets, scenario, scenarios, suite, target, targets, wordings,
    };
}
