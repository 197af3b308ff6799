//! Database engines: loading, copying and comparing disposable databases. Nothing here knows of MCP.
//!
//! [`driver`] alone picks an engine. Everything else sees the traits of the seam.

mod catalog;
mod crossing;
mod engines;
mod error;
pub mod fill;
pub mod fixture;
mod kind;
#[cfg(unix)]
mod postgres;
mod probes;
mod scratch;
mod seam;
pub mod source;
mod sqlite;

pub use crate::catalog::{Column, ForeignKey, Table, find_column};
pub use crate::crossing::{Crossing, RowRule};
#[cfg(unix)]
pub use crate::engines::driver;
pub use crate::engines::{with_loaded, written_for};
pub use crate::error::SqlError;
pub use crate::kind::{Engine, POSTGRES_PLACEHOLDERS, Role};
pub use crate::probes::Probes;
pub use crate::seam::{
    Connection, Database, Dialect, Driver, Instance, LISTED_ROWS, Limit, ScriptFailure, Snapshot,
    Value,
};
pub use crate::sqlite::{build_file, diff, values_of_file};
