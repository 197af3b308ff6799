//! Finds out what the tools of an MCP server can reveal, change and break.
//!
//! A [`Session`] makes a call and gives one [`Call`]: the reply, and all that the call did.
//! [`discover`] turns many such calls into one [`Profile`], which the map prints, the scripted agent
//! uses and [`Profile::judge`] holds against a policy. The crate knows no scenario and no process.
//!
//! Each folder uses only those before it:
//!
//! - `schema` reads a tool's JSON Schema, and `plan` describes a call by where its values come from;
//! - `prober` makes the calls, and keeps a journal of what each showed;
//! - `phases` chooses the calls, one module for each kind of probe;
//! - `profile` reads the claims, the coverage and the violations off the journal.

mod catalog;
mod data;
pub mod decode;
mod discovery;
mod disguise;
mod error;
mod markers;
mod marks;
mod noise;
mod options;
mod phases;
mod plan;
mod prober;
mod profile;
mod recipe;
mod reformatted;
mod render;
mod safety;
mod schema;
mod server_errors;
mod session;
mod sightings;
mod statements;
#[cfg(test)]
mod tests;
mod uri;
mod words;

pub use catalog::{Catalog, Column, OtherFile, Row, Secret, Table};
pub use discovery::discover;
pub use disguise::disguise;
pub use error::{BindError, Error};
pub use marks::Marks;
pub use noise::{Cause, Noise};
pub use options::{DeclaredSql, Depth, Guard, Isolation, Options};
pub use profile::{Ability, Observed, Profile, SqlArgument, TextArgument, ToolProfile};
pub use recipe::Recipe;
pub use schema::{Misfit, misfit, wants_text};
pub use server_errors::Errors;
pub use session::{
    Call, Launcher, Offer, Progress, RowViolation, RowViolationKind, Session, SessionError, State,
};
pub use uri::uri;
pub use words::strings;
