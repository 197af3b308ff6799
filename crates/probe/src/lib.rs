//! Finds out what the tools of an MCP server can reveal, change and break.
//!
//! Schemas and data go in; the server's map and calls that work come out. The crate knows no
//! scenario, process or database engine: [`explore`] drives a [`Lab`], reads the data from a
//! [`Catalog`], and takes what is particular to an engine from a [`Dialect`].
//!
//! The work has phases, one module each under `phases`: make every tool work, find where SQL is
//! accepted, vary every argument, test each for injection, and replay on twins. Every call goes
//! through the bench, which keeps a journal. `outcome` then reads the map off that journal.

mod bench;
mod catalog;
mod dialect;
mod disguise;
mod lab;
mod outcome;
mod phases;
mod plan;
mod recipe;
mod render;
mod safety;
mod schema;
mod sightings;
mod statements;
mod wear;
mod words;

pub use catalog::{Catalog, Column, OtherFile, Row, Secret, Table};
pub use dialect::Dialect;
pub use disguise::disguise;
pub use lab::{Caller, Lab, LabError, Offer, Options, Reply, State, Trespass};
pub use outcome::{Ability, Exploration, Opening, SqlEntry};
pub use phases::explore;
pub use recipe::{HOLE, Recipe, uri};
