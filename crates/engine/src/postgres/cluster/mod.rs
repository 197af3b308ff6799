//! Making, starting and ending clusters of our own.

mod data;
pub(super) mod login;
mod postmaster;
mod programs;
mod template;

pub(super) use self::data::DataFolder;
pub(super) use self::postmaster::{Cluster, failed};
pub(super) use self::template::Template;
