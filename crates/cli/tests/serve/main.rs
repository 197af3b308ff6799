//! The built-in servers, through the real binary.

#![cfg(unix)]

mod audit;
mod budgets;
mod client;
mod documents;
mod find_contact;
mod http;
mod ladder;
mod orders;
mod safety_catches;
mod scoped;
mod stdio;
