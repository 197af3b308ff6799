//! Each agent against stand-ins on loopback. No model, key or network is involved.

mod api;
mod claude;
mod command;
mod model;
mod providers;
mod support;
