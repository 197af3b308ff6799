//! A server's own statements: checking them at start, and running one that writes.
//!
//! Their SQL is the operator's and not a client's, so a write may call any function.

mod check;
mod counts;
mod indirect;
mod outcome;
mod plan;
mod run;
mod target;

pub use self::check::{CheckError, Reach};
pub use self::outcome::{ChangedRow, WriteError, Written};
pub use self::run::{Uncommitted, Write};
