//! Database engines: loading, copying and comparing disposable databases. Nothing here knows of MCP.
//!
//! [`driver`] alone picks an engine. Everything else sees the traits of the seam.

mod catalog;
pub mod fixture;
mod kind;
mod postgres;
mod seam;
mod sqlite;

pub use crate::catalog::{Column, Table, find_column};
pub use crate::kind::{Engine, POSTGRES_PLACEHOLDERS, Role};
pub use crate::seam::{
    Connection, Database, Dialect, Driver, Instance, LISTED_ROWS, Limit, ScriptFailure, Snapshot,
    Value,
};
pub use crate::sqlite::{build_file, diff, values_of_file};

pub fn driver(engine: Engine) -> &'static dyn Driver {
    match engine {
        Engine::Sqlite => &sqlite::Sqlite,
        Engine::Postgres => &postgres::Postgres,
    }
}
