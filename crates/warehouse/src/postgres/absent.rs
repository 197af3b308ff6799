//! What stands in for PostgreSQL in a build without it.

use blastradius_policy::{Caller, Policy};

use super::flags::PostgresFlags;
use crate::wire::Request;
use crate::{Error, Limits, Rows, ToolNames};

/// This build has no PostgreSQL, so there is no value of this type.
pub enum Postgres {}

impl Postgres {
    /// Always fails.
    pub fn open(
        _url: &str,
        _flags: &PostgresFlags,
        _limits: Limits,
        _policy: Option<&Policy>,
        _names: Option<ToolNames>,
    ) -> Result<Self, Error> {
        Err(Error::WithoutPostgres)
    }

    pub fn description(&self) -> String {
        match *self {}
    }

    pub fn budget_key(&self) -> String {
        match *self {}
    }

    pub(crate) async fn call(&self, _: Request, _: &Caller) -> Result<Rows, String> {
        match *self {}
    }
}
