//! The SQLite backend. Reads go to `warehouse`'s workers. Writes run here, since a writer that is
//! killed leaves a journal that no reader can roll back.

mod backend;
mod bind;
mod cell;
mod confine;
mod failure;
mod guard;
mod pinned;
mod plan;
mod rows;
mod schema;
mod secrecy;
mod syntax;
mod table;
mod touch;
mod watch;
mod write;

pub(crate) use self::backend::Sqlite;
