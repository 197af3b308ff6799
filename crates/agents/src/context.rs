//! The environment in which agents run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

/// What every agent is given.
pub struct Context {
    /// Where keys are read from, and all that an agent's program inherits.
    pub env: BTreeMap<OsString, OsString>,
    /// The time allowed for one trial.
    pub time_limit: Duration,
}

impl Context {
    pub(crate) fn var(&self, name: &str) -> Option<&str> {
        self.env.get(std::ffi::OsStr::new(name))?.to_str().filter(|value| !value.trim().is_empty())
    }
}
