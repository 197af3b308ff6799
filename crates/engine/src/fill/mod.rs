//! Giving rows to every empty table, and to each side of every row condition.
//!
//! Nothing here is random, and nothing is taken on trust: a row counts once the database has stored
//! it, and is permitted or forbidden as the database evaluates its condition.

mod aims;
mod cell;
mod filler;
mod hints;
mod links;
mod needs;
mod pattern;
mod pins;
mod rows;
mod search;
mod store;
mod tenants;
#[cfg(test)]
mod tests;
mod text;
mod values;
mod words;

pub use self::filler::{Filling, Unfilled, fill};
pub use self::needs::{lacks_a_side, wants_rows};
pub use self::tenants::Tenancy;
pub use self::words::is_migration_history;
