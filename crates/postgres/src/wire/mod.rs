//! PostgreSQL's protocol, with text results, pipelining, and bounds on time and memory.
//!
//! `tokio-postgres` holds every message whole, whatever its size, and asks for binary results.

mod certificate;
mod connection;
mod error;
mod hosts;
mod login;
mod message;
mod row;
mod socket;
mod stream;
mod tls;
mod verifier;

pub(crate) use self::connection::from_json;
pub use self::connection::{Connection, Event};
pub use self::error::{Error, ServerError};
pub use self::row::{Column, Row};
