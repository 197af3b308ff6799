//! Starts, confines, observes, measures and ends a process tree.
//!
//! A [`ProcessTree`] is a program and all that it starts. It may run inside a [`Confinement`], is
//! measured by a [`Meter`], and works in a [`Folder`] of the process's [`Scratch`] space. If it is
//! observed, its [`Activity`] tells what it opened, ran and connected to.

mod activity;
mod confine;
mod descriptors;
mod keeper;
mod launcher;
mod listener;
mod meter;
#[cfg_attr(not(target_os = "linux"), path = "observe/unsupported.rs")]
mod observe;
mod scratch;
mod tree;

use std::io;
use std::path::Path;

pub use nix::sys::signal::Signal;

pub use self::activity::{
    Access, Activity, Connection, Destination, Event, FileUse, Program, Route, Unobservable,
};
pub use self::confine::{Confinement, Unavailable};
pub use self::descriptors::raise_descriptor_limit;
pub use self::launcher::{Launcher, Packages};
pub use self::listener::listener;
pub use self::meter::{Meter, Usage};
pub use self::observe::can_observe;
pub use self::scratch::{Folder, Scratch};
pub use self::tree::{Ending, Options, ProcessTree, User};

/// Adds to an error what was being done, and to which path.
fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| {
        io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
    }
}
