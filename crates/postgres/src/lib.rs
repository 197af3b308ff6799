//! Guarded access to PostgreSQL for the blastradius servers.
//!
//! [`Database`] runs a client's SQL so that it has no lasting effect, even with the owner's address,
//! and under a policy so that it reads only the policy's views. Under it, [`Connection`] is a small
//! blocking client that takes every value as the server prints it, and keeps a bounded part of any
//! message.

mod address;
mod advice;
mod audit;
pub mod binaries;
mod catalog;
mod database;
mod failure;
mod guard;
mod mark;
mod pool;
mod schema;
mod select;
mod session;
mod settings;
mod start;
mod statement;
#[cfg(all(unix, feature = "throwaway"))]
pub mod throwaway;
mod transaction;
mod value;
mod views;
mod wire;
mod write;

pub use blastradius_sql::quote;

pub use crate::address::{Address, AddressError, PasswordError};
pub use crate::catalog::{Count, Description, Table, TableColumn};
pub use crate::database::{Call, Database};
pub use crate::failure::{CallError, Failure};
pub use crate::mark::DISPOSABLE_CLUSTER_NAME;
pub use crate::schema::read_schema;
pub use crate::select::Sink;
pub use crate::settings::Settings;
pub use crate::start::StartError;
pub use crate::statement::{Parameter, Statement, Type};
pub use crate::value::Value;
pub use crate::views::{RoleSpec, try_conditions};
pub use crate::wire::{Column, Connection, Error, Event, Row, ServerError};
pub use crate::write::{ChangedRow, CheckError, Reach, Uncommitted, Write, WriteError, Written};
