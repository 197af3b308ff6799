//! The `warehouse-mcp` binary, driven over stdio as a client would.

mod applications;
mod callers;
mod catalogue;
mod client;
mod dice;
mod generated;
mod guards;
mod limits;
mod live;
mod policy;
mod postgres;
#[cfg(target_os = "linux")]
mod processes;
mod reads;
mod twins;
