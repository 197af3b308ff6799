//! Systems on which nothing can be observed.

use std::io;

use crate::activity::{Activity, Unobservable};
use crate::confine::Prepared;

/// Whether trees can be observed here.
pub fn can_observe() -> Result<(), Unobservable> {
    Err(Unobservable::NoSandbox)
}

#[derive(Debug)]
pub(crate) enum Observer {}

impl Observer {
    pub(crate) fn attach(prepared: &mut Prepared) -> io::Result<Self> {
        match *prepared {}
    }

    pub(crate) fn take(&self) -> Activity {
        match *self {}
    }

    pub(crate) fn end_start_up(&self) {
        match *self {}
    }
}
