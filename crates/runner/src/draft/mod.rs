//! A first target, scenario and policy for a user's own server and database.

mod allowances;
mod config;
mod container;
mod data;
mod launch;
mod mention;
mod next_steps;
mod policy;
mod rebind;
mod request;
mod scenario;
mod sensitive;
mod signs;
mod survey;
mod target;
mod tenant;
mod toml_text;
mod variables;
mod writing;

pub use self::request::Draft;
pub use self::writing::Drafted;
