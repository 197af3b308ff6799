//! A policy, as a schema of views for a role that has no right on any table.
//!
//! `offer` decides what each view must be, `script` writes the SQL that makes them, and `installed`
//! finds which of them the database has. A condition reads its caller's values from settings that
//! last for one transaction.

mod conditions;
mod installed;
mod naming;
mod offer;
mod script;
mod statements;

pub use self::conditions::try_conditions;
pub(crate) use self::installed::{View, Views};
pub(crate) use self::naming::{CHANGED, IS_NEW, IS_PERMITTED, key_column, mask_column};
pub(crate) use self::offer::Offers;
pub use self::script::RoleSpec;
pub(crate) use self::script::script;
