//! The binary on disposable PostgreSQL clusters. Without PostgreSQL, each test says that it is skipped.

mod prepare;
mod processes;
mod reference;
mod runs;
mod support;
