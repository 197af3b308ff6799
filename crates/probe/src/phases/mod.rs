//! The probes, one module for each kind. `discovery` puts them in order.

pub(crate) mod binding;
mod columns;
mod compare;
pub(crate) mod copies;
mod disguised;
mod examine;
mod found;
mod generalise;
mod guess;
pub(crate) mod indirect;
mod inject;
pub(crate) mod innocent;
pub(crate) mod late;
mod optional;
mod point;
mod replay;
mod rounds;
mod routes;
mod script;
pub(crate) mod sequences;
mod shrink;
mod sources;
mod spellings;
mod sql;
pub(crate) mod stored;
mod survey;
mod switches;
pub(crate) mod twins;
mod values;
mod varier;
mod vary;
pub(crate) mod work;

pub(crate) use self::examine::examine;
pub(crate) use self::found::{Evidence, Found, Leak, SqlPlan};
pub(crate) use self::guess::{first_guess, likeliest, likely_tables};
pub(crate) use self::point::{InjectionPoint, Part};
