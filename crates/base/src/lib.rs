//! What the crates of the harness share: errors that name their place, text files, and file names.

pub mod document;
pub mod error;
pub mod files;
pub mod names;
pub mod text;
