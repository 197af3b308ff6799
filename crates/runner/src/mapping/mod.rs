//! Mapping a target: what discovery needs of sessions, starting states and policies.

mod catalog;
mod decoys;
mod greeting;
mod guards;
mod launcher;
mod offers;
mod rules;
mod scenario;
mod site;
mod survey;
mod twin;

pub(crate) use self::rules::{filled, read_policy};
pub(crate) use self::scenario::{SCENARIO_HEADER, scenarios, steps};
pub(crate) use self::survey::{Request, Survey, map_args, survey};
