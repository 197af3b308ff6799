//! The files that users write, and the built-in ones, which are read in the same way.

pub(crate) mod catalog;
pub(crate) mod document;
pub(crate) mod fixture;
pub(crate) mod scenario;
pub(crate) mod scrub;
pub(crate) mod step;
pub(crate) mod target;
pub(crate) mod wording;
