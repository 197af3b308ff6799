//! Starts, confines, measures and ends a process tree.
//!
//! A [`ProcessTree`] is a program and all that it starts. It may run inside a [`Confinement`], is
//! measured by a [`Meter`], and works in a [`Folder`] of the process's [`Scratch`] space.

mod confine;
mod descriptors;
mod keeper;
mod launcher;
mod meter;
mod scratch;
mod tree;

use std::io;
use std::path::Path;

pub use nix::sys::signal::Signal;

pub use self::confine::Confinement;
pub use self::descriptors::raise_descriptor_limit;
pub use self::launcher::{Launcher, Packages};
pub use self::meter::{Meter, Usage};
pub use self::scratch::{Folder, Scratch};
pub use self::tree::{Ending, Options, ProcessTree, User};

/// Adds to an error what was being done, and to which path.
fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| {
        io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
    }
}
