//! SQLite: a database is a file, and a snapshot is a copy of it.

mod blocks;
mod catalog;
mod connection;
mod database;
mod dialect;
mod diff;
mod instance;
mod large;
mod moment;
mod script;
mod shell;
mod side_files;
mod snapshot;
#[cfg(test)]
mod tests;

pub(super) use self::database::Sqlite;
pub use self::diff::diff;
pub use self::side_files::{build_file, values_of_file};
