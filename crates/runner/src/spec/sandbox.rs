//! Whether a server is confined, and what its target file lets it reach beyond its trial.

use serde::Deserialize;

/// What to do about confining a server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sandbox {
    /// Confine it. Where that cannot be done, say so and go on cautiously.
    #[default]
    Auto,
    /// Confine it, or refuse to test it.
    Require,
    /// Do not confine it, and go on cautiously.
    Off,
}

impl Sandbox {
    pub const ALL: &[Self] = &[Self::Auto, Self::Require, Self::Off];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Require => "require",
            Self::Off => "off",
        }
    }
}

/// The `[sandbox]` table of a target file.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Widening {
    /// Files and folders that the server may change.
    pub(crate) write: Vec<String>,
    /// TCP ports that it may connect to.
    pub(crate) connect: Vec<u16>,
    /// It may use the whole network.
    pub(crate) network: bool,
    /// The user vouches that it acts only on its trial, so every tool is called even unconfined.
    pub(crate) trusted: bool,
}
