//! One server on one fresh copy of a starting state: a request goes in, and a `Call` comes out.
//!
//! Discovery, trials and drafts all make their calls through a [`Session`].

mod observer;
mod open;
mod transcriber;

pub(crate) use self::observer::Observer;
pub(crate) use self::open::{Closed, Session};
