//! Reviewing a schema: guesses from its names, and writing the decisions into the policy's file.

mod edit;
pub mod names;
mod owners;
mod update;

pub use self::owners::Proposal;
pub use self::update::{Update, update};

#[cfg(test)]
mod tests;
