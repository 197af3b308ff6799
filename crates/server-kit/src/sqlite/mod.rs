//! What the SQLite servers share: opening a file, exact JSON, and the functions that the bundled
//! SQLite lacks.

pub mod collations;
mod maths;
mod open;
mod percentile;
mod reply;
mod schema;

pub use open::{Access, OpenError, expand_home, has_journal, open, open_immutable, recover};
pub use reply::{Cell, Reply, query};
pub use schema::read_schema;

use rusqlite::functions::FunctionFlags;

/// Innocuous, so that views and generated columns can call them in an untrusted schema.
const PURE: FunctionFlags = FunctionFlags::SQLITE_UTF8
    .union(FunctionFlags::SQLITE_DETERMINISTIC)
    .union(FunctionFlags::SQLITE_INNOCUOUS);

/// Adds SQLite's optional maths and percentile functions. [`open`] has already done so.
///
/// They are build options of SQLite, which a crate cannot set for those who install it.
pub fn add_functions(db: &rusqlite::Connection) -> rusqlite::Result<()> {
    maths::register(db)?;
    percentile::register(db)
}

#[cfg(test)]
mod tests;

/// What SQLite said, without the copy of the statement that rusqlite adds.
pub fn message(error: &rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    }
}
