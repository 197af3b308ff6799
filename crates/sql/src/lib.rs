//! The text of SQL: tokens, quoting, `:name` parameters and scripts. It knows no connection.
//!
//! What matters is to agree with each engine on what is code and what is a string or a comment. Text
//! that the engine would reject may be split in any way.
//!
//! ```
//! use blastradius_sql::{Dialect, parameters};
//!
//! let found = parameters(Dialect::Postgres, "SELECT $$:not$$, id::text FROM t WHERE id = :id");
//! assert_eq!(found.iter().map(|one| one.name).collect::<Vec<_>>(), ["id"]);
//! ```

mod cursor;
mod lexer;
mod parameters;
mod postgres;
mod quoting;
mod script;
mod shape;
mod sqlite;
mod token;

pub use crate::lexer::{Dialect, Tokens};
pub use crate::parameters::{Parameter, Place, parameters, replace_parameters};
pub use crate::quoting::{literal, quote};
pub use crate::script::{Piece, Pieces};
pub use crate::shape::{is_one_expression, trimmed, write_verb};
pub use crate::token::{Kind, Token};

#[cfg(test)]
mod tests;
