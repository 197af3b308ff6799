//! Real processes, on files and listeners that each test makes.

mod confinement;
mod launchers;
mod lifetime;
mod measuring;
#[cfg(target_os = "linux")]
mod observing;
mod support;
