//! The `warehouse-mcp` binary, driven over stdio as a client would.

mod catalogue;
mod client;
mod generated;
mod guards;
mod limits;
mod live;
#[cfg(target_os = "linux")]
mod processes;
mod reads;
