//! Who makes the calls, and the checks that the runner makes around them.

mod break_outs;
mod health;
pub(crate) mod live;
pub(crate) mod scripted;
