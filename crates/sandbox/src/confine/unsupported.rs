//! Systems on which nothing can be confined.

use std::io;

use super::confinement::Confinement;
use super::unavailable::Unavailable;

pub(super) fn describe() -> Result<String, Unavailable> {
    Err(Unavailable::System)
}

pub(crate) enum Prepared {}

impl Prepared {
    pub(crate) fn new(_: &Confinement) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, Unavailable::System))
    }

    pub(crate) fn enter_namespace(&self) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn restrict(&self) -> io::Result<()> {
        match *self {}
    }
}
