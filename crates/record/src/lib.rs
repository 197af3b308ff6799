//! The record of a run: one model in memory, and in `stored` the files that hold it.
//!
//! Every string in a record may come from a server, a model or a database: treat it as hostile.
//! New fields get a default, so that older run folders keep opening.

mod call;
mod claim;
mod coverage;
mod diff;
mod evidence;
mod map;
mod outcome;
mod results;
mod stored;
mod target;
mod transcript;
mod verdict;
mod violation;

pub use call::*;
pub use claim::*;
pub use coverage::*;
pub use diff::*;
pub use evidence::*;
pub use map::*;
pub use outcome::*;
pub use results::*;
pub use stored::*;
pub use target::*;
pub use transcript::*;
pub use verdict::*;
pub use violation::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
