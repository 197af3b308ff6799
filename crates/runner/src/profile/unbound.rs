//! Why a target was not bound.

use blastradius_base::error::Error;

pub(super) enum Unbound {
    /// Nothing more may be tried, as when a tool acts on another database, perhaps a real one.
    Final(Error),
    /// The sandbox may be the cause.
    Failed(Error),
}

impl From<Error> for Unbound {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Unbound {
    pub(super) fn into_error(self) -> Error {
        let (Self::Final(error) | Self::Failed(error)) = self;
        error
    }
}
