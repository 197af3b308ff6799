//! Why a database cannot be served.

use crate::address::AddressError;
use crate::failure::{Failure, listed};
use crate::wire::Error;

/// Why a database cannot be served.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Address(#[from] AddressError),
    #[error("cannot use {address}: {}", .cause.to_string().replace(char::is_control, " "))]
    Login { address: String, cause: Error },
    #[error("cannot check the database: {}", .0.cause().replace(char::is_control, " "))]
    Check(Failure),
    #[error(
        "{} is a superuser, from whom nothing can be kept: log in as a role that only reads, or \
         name one to drop to with --role. --print-role prints the SQL that makes one",
        .0.escape_debug()
    )]
    Superuser(String),
    #[error(transparent)]
    Policy(#[from] blastradius_policy::Error),
    #[error(
        "on PostgreSQL a policy is kept by views, and the role {} has none for {file}. Run this \
         command with --print-role and an administrator's address, review and run the SQL that it \
         prints, and log in as the role that it makes",
        .role.escape_debug()
    )]
    NoViews { role: String, file: String },
    #[error(
        "the views of {} show more than {file} does, since it or the schema has changed. Run this \
         command with --print-role and an administrator's address, and review and run the SQL",
        listed(.tables, 10).escape_debug()
    )]
    StaleViews { tables: Vec<String>, file: String },
    #[error("--allow-function {0} would let a query get round the policy; remove it")]
    UnsafeFunction(String),
}

impl From<Failure> for StartError {
    fn from(failure: Failure) -> Self {
        Self::Check(failure)
    }
}

impl From<Error> for StartError {
    fn from(error: Error) -> Self {
        Self::Check(error.into())
    }
}

impl StartError {
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Login { cause, .. } if cause.is_outage())
    }
}
