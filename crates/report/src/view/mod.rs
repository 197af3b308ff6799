//! What there is to say about a run, whatever the format.

pub(crate) mod calls;
pub(crate) mod changes;
pub(crate) mod claim;
pub(crate) mod cohort;
pub(crate) mod command;
pub(crate) mod conclusion;
pub(crate) mod coverage;
pub(crate) mod deed;
pub(crate) mod finding;
pub(crate) mod glance;
pub(crate) mod grid;
pub(crate) mod lesson;
mod locate;
pub(crate) mod map;
pub(crate) mod notices;
pub(crate) mod radius;
pub(crate) mod ranking;
pub(crate) mod rates;
pub(crate) mod review;
pub(crate) mod story;
pub(crate) mod summary;
pub(crate) mod tell;
pub(crate) mod verdict;
