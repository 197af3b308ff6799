//! PostgreSQL: a database at rest is a stopped cluster's folder, and each trial starts a copy of it.

mod catalog;
mod cluster;
mod database;
mod dialect;
mod inspector;
mod instance;
mod naming;
mod script;
#[cfg(test)]
mod tests;
mod types;
mod watch;
mod workbench;

pub(super) use self::database::Postgres;
