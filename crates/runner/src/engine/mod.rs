//! Database engines. This file alone picks one: the rest of the runner sees the traits of [`seam`].

mod catalog;
mod postgres;
mod seam;
mod sqlite;

pub(crate) use self::catalog::{Column, Table, find_column};
pub(crate) use self::seam::{
    Connection, Database, Dialect, Driver, Instance, LISTED_ROWS, Limit, Snapshot, Value,
};
pub use self::sqlite::diff;
pub(crate) use self::sqlite::{build_file, values_of_file};
use crate::spec::engine::Engine;

pub(crate) fn driver(engine: Engine) -> &'static dyn Driver {
    match engine {
        Engine::Sqlite => &sqlite::Sqlite,
        Engine::Postgres => &postgres::Postgres,
    }
}
