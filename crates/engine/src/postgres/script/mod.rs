//! Running a fixture's or a scenario's SQL, `pg_dump`'s plain output included.
//!
//! It runs as the owner, who can reach no file, program or other host. Only the few statements that
//! a dump needs more rights for are passed to our superuser, once their whole text is recognised.

mod forms;
mod loader;
mod stand_ins;
mod supplies;
#[cfg(test)]
mod tests;

pub(super) use self::forms::database_named;
pub(super) use self::loader::Loader;
