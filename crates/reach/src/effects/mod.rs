//! What all the calls reached outside the trial, and whether a policy allows it.

mod client;
mod judge;
mod reading;
mod steady;
mod uses;
mod usual;

pub(crate) use self::uses::Apart;
pub use self::uses::Reach;
