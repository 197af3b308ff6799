//! The files that users write, and the built-in ones, which are read in the same way.

pub(crate) mod catalog;
mod combined;
pub(crate) mod fingerprint;
mod order;
pub(crate) mod sandbox;
pub(crate) mod scenario;
pub(crate) mod scrub;
pub(crate) mod source;
pub(crate) mod step;
pub(crate) mod target;
pub(crate) mod target_file;
pub(crate) mod template;
mod terms;
pub(crate) mod wording;
