//! Budgets: how much each caller may read and change in a window of time.

mod account;
mod ledger;
mod limits;

pub use self::account::Allowance;
pub(crate) use self::account::{Account, Accounts, Refusal};
pub use self::ledger::StateError;
pub use self::limits::{Budget, Window};
pub(crate) use self::limits::{Unit, cost};
