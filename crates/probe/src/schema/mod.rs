//! A tool's JSON Schema, flattened into the places where a value goes.

mod fit;
mod leaf;
mod reader;
mod sample;
#[cfg(test)]
mod tests;

pub use self::fit::{Misfit, misfit, wants_text};
pub(crate) use self::leaf::{Kind, Leaf, Segment, Shape};
