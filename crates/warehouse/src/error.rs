//! Why the server could not start or go on.

use std::io;

use blastradius_server_kit::sqlite::OpenError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Policy(#[from] blastradius_policy::Error),
    #[error("cannot read the database's schema: {0}")]
    Schema(String),
    #[error("{0}")]
    Postgres(String),
    #[error("this build has no PostgreSQL: install it again with --features postgres")]
    WithoutPostgres,
    #[error("cannot start a worker process: {0}")]
    Worker(io::Error),
    #[error(transparent)]
    Serve(#[from] blastradius_server_kit::Error),
}
