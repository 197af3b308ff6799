//! Finds what an MCP server's tools reach beyond the database: files, hosts and programs.
//!
//! [`examine`] goes on from where discovery ended. `probes` sends each text argument markers that
//! show where it leads, and `http` tries the server's door as a stranger would. `effects` then reads
//! what the sandbox saw of every call, sets apart what is no tool's doing, and holds the rest
//! against `[may_reach]`.

mod effects;
mod examine;
mod http;
mod marker;
mod probes;
mod program;
mod site;

pub use effects::Reach;
pub use examine::examine;
pub use site::{Endpoint, Site, Sited};
