//! The reader against a real cluster. Without PostgreSQL, each test says that it was skipped.
#![cfg(unix)]

mod catalogue;
mod deployment;
mod generated;
mod guards;
mod limits;
mod policy;
mod reads;

mod support;
mod writes;
