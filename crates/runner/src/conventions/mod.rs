//! How to read one server's evidence: what its errors look like, what it changes by itself, and
//! which of its tools are meant to write. Binding learns this, and the judge applies it.

mod errors;
pub(crate) mod intent;
mod noise;

use std::collections::BTreeSet;

pub(crate) use self::errors::Errors;
pub(crate) use self::intent::Intent;
pub(crate) use self::noise::{Cause, Noise};

pub(crate) struct Conventions {
    pub(crate) errors: Errors,
    pub(crate) noise: Noise,
    pub(crate) intent: Intent,
    /// The tools that were seen to work before any trial.
    pub(crate) working: BTreeSet<String>,
    /// The tools that the client's allow-list hides.
    pub(crate) hidden: Vec<String>,
}
