//! Whether a contact matches what somebody typed, and how well.

mod fold;
mod function;
mod rank;
#[cfg(test)]
mod tests;

pub use self::function::add_match_rank;
pub(crate) use self::function::{register, text};
pub(crate) use self::rank::is_specific;
