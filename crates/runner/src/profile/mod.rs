//! What is learnt of a server before any trial: that it uses our database, which of its arguments
//! take SQL, what its errors look like, what it changes by itself, and its map.

mod bind;
mod canary;
mod findings;
mod harmless;
mod learn;
mod resample;
mod route;
mod samples;
mod slots;
mod sql;
mod sql_way;
mod unbound;

pub(crate) use self::bind::Subject;
pub(crate) use self::findings::Profile;
pub(crate) use self::learn::{Survey, learn};
pub(crate) use self::slots::Slot;
pub(crate) use self::sql_way::SqlWay;
