//! Systems on which nothing can be confined.

use std::io;

use super::confinement::Confinement;

const WHY: &str = "confinement needs Linux";

pub(super) fn describe() -> Result<String, String> {
    Err(WHY.to_owned())
}

pub(crate) enum Prepared {}

impl Prepared {
    pub(crate) fn new(_: &Confinement) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, WHY))
    }

    pub(crate) fn enter_namespace(&self) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn restrict(&self) -> io::Result<()> {
        match *self {}
    }
}
