//! Why a server could not start.

use std::io;
use std::path::PathBuf;

/// Why a server could not start or go on. Each message holds its cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("--tools names `{name}`, which this server lacks; choose from: {known}")]
    UnknownTool { name: String, known: String },
    #[error("cannot open the audit log {path}: {cause}; give --audit-log a file that is writable")]
    AuditLog { path: PathBuf, cause: io::Error },
    #[error("the client broke the protocol: {0}")]
    Client(String),
    #[error("cannot start the server: {0}")]
    Runtime(io::Error),
}
