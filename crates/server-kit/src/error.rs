//! Why a server could not start.

use std::fmt;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::budget::StateError;
use crate::caller::ValueError;

/// Why a server could not start or go on. Each message holds its cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--tools names `{name}`, which this server lacks; choose from: {known}")]
    UnknownTool { name: String, known: String },
    #[error("cannot open the audit log {path:?}: {cause}; give --audit-log a writable text file")]
    AuditLog { path: PathBuf, cause: io::Error },
    #[error("without --http, stdout carries the protocol: give --audit-log a file or /dev/stderr")]
    AuditToStdout,
    #[error(
        "--http needs a bearer token: set BLASTRADIUS_TOKEN, give --token-file or --issuer, or on loopback \
         pass --no-auth"
    )]
    NoToken,
    #[error(
        "the bearer token must be one word of printable ASCII: `openssl rand -hex 32` makes one"
    )]
    BadToken,
    #[error("cannot read the token from {path:?}: {cause}; give --token-file a UTF-8 text file")]
    TokenFile { path: PathBuf, cause: io::Error },
    #[error("--no-auth would open {0} to the network: listen on 127.0.0.1, or use a token")]
    NoAuth(SocketAddr),
    #[error("{0} never leaves loopback: listen on 127.0.0.1 or [::1], without --allow-host")]
    LoopbackOnly(&'static str),
    #[error("cannot listen on {address}: {cause}; give --http another address or port")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("the client broke the protocol: {0}")]
    Client(String),
    #[error("cannot start the server: {0}")]
    Runtime(io::Error),
    #[error("--named-tokens {path:?}: {problem}")]
    NamedTokens { path: PathBuf, problem: String },
    #[error("cannot keep the budgets: {0}; give --state a file or a folder that can be written")]
    State(#[from] StateError),
    #[error("--caller takes a name, or NAME=VALUE: {0}")]
    Caller(ValueError),
    #[error(
        "each caller needs a value for `:{0}`: give --caller {0}=VALUE or, over HTTP, give each \
         their own with --named-tokens or --issuer"
    )]
    MissingValue(String),
    #[error(
        "each caller needs a value for `:{0}`: name the claim that holds it, with --claim {0}=CLAIM"
    )]
    MissingClaim(String),
    #[error("clients cannot sign in to {0}: give --resource the https:// URL that they use")]
    NoResource(SocketAddr),
}

/// Tells the operator of a fault that the server outlives, as it does a closed stderr.
pub(crate) fn warn(message: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "warning: {message}");
}
