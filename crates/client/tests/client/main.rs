//! The client against servers that are scripted message by message.

mod calls;
mod fake;
mod http;
mod input;
mod lists;
mod wire;
