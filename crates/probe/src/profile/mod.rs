//! What discovery gives: the map, its coverage, and calls that work.

mod assemble;
mod claims;
mod coverage;
mod effects;
mod findings;
mod intent;
mod judge;
mod proof;
mod recipes;
mod reveals;

pub(crate) use self::assemble::assemble;
pub use self::findings::{Observed, Profile, ToolProfile};
pub use self::recipes::{Ability, SqlArgument, TextArgument};
