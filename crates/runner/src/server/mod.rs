//! Running servers: a process tree and an MCP client each. Nothing here waits without a limit.

mod group;
mod hosting;
mod launch;
mod member;
mod process;
mod setup;
mod start;

pub(crate) use self::group::Server;
pub(crate) use self::hosting::{Habits, Hosting};
pub(crate) use self::launch::Launch;
pub(crate) use self::setup::run_setup;
