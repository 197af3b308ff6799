//! Why the server could not start.

/// Why the server could not start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Each fault is on its own line, as `file:line: message`.
    #[error("{}", .0.join("\n"))]
    Config(Vec<String>),
    #[error(transparent)]
    Policy(#[from] blastradius_policy::Error),
    #[error(transparent)]
    Database(#[from] blastradius_warehouse::Error),
    #[error(transparent)]
    Serve(#[from] blastradius_server_kit::Error),
}
