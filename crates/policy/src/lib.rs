//! The policy file: what a database MCP server may reveal and change.
//!
//! This crate knows no database engine. Read a [`Policy`], and [resolve](Policy::resolve) it against
//! a [`Schema`](schema::Schema). `map` and the servers all act on the result, so that a policy has
//! one meaning.
//!
//! Names are written without SQL's quotes, and match whatever the case of their ASCII letters. A
//! name is never split at its dots, so `auth.users` can be a table and `auth.users.hash` its column.

mod caller;
mod condition;
mod error;
mod follow;
mod lost;
mod mask;
mod missing;
mod parse;
mod pattern;
mod per_row;
mod policy;
mod reach;
mod resolve;
mod resolved;
mod review;
pub mod schema;
mod undecided;

pub use crate::caller::{Caller, CallerError, CallerValue, Parameter};
pub use crate::condition::{Condition, Link};
pub use crate::error::{Error, Problem};
pub use crate::lost::LostKey;
pub use crate::mask::Mask;
pub use crate::policy::{
    FollowedKeys, MaskedColumn, MayRead, MayWrite, NeverRead, Policy, RowFilter, Waiver,
};
pub use crate::reach::MayReach;
pub use crate::resolved::{
    Reason, Resolved, ResolvedColumn, ResolvedTable, Visibility, unreviewed_notice,
};
pub use crate::review::{Proposal, Update, names, update};

#[cfg(test)]
mod tests;
