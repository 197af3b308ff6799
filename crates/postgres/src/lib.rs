//! Guarded access to PostgreSQL for the blastradius servers.
//!
//! [`Database`] runs a client's SQL so that it has no lasting effect, even with the owner's address.
//! Under it, [`Connection`] is a small blocking client that takes every value as the server prints
//! it, and keeps a bounded part of any message.

mod address;
mod audit;
pub mod binaries;
mod database;
mod describe;
mod failure;
mod guard;
mod list;
mod pool;
mod schema;
mod secrecy;
mod select;
mod session;
mod settings;
mod statement;
#[cfg(all(unix, feature = "throwaway"))]
pub mod throwaway;
mod transaction;
mod value;
mod wire;
mod write;

pub use crate::address::{Address, AddressError, PasswordError};
pub use crate::database::{Answer, Database, StartError};
pub use crate::schema::{read_schema, try_conditions};
pub use crate::select::Sink;
pub use crate::settings::Settings;
pub use crate::statement::{Parameter, Statement, Type};
pub use crate::value::Value;
pub use crate::wire::{Column, Connection, Error, Event, Row, ServerError};
pub use crate::write::{ChangedRow, Reach, Uncommitted, WriteError, Written};

/// The `cluster_name` of a cluster that may be destroyed.
///
/// Only a restart changes that setting, and the postmaster's command line outranks every file. So
/// no SQL, role or connection option can add the mark to a running cluster, or take it off.
pub const DISPOSABLE_CLUSTER_NAME: &str = "blastradius-disposable";

/// `name` as an SQL identifier.
pub fn quote(name: &str) -> String {
    postgres_protocol::escape::escape_identifier(name)
}
