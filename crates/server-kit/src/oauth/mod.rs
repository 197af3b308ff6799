//! Sign-in with the JWTs of an identity provider. The server checks tokens, and issues none.

mod flags;
mod keys;
mod provider;
mod resource;
mod signature;
#[cfg(test)]
mod tests;

pub(crate) use self::flags::Flags;
pub(crate) use self::resource::{Denial, Resource};
