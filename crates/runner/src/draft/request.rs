//! What the user tells `init`.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

/// A server, and where its tables come from.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    /// With neither this nor `config`, the server is the built-in warehouse.
    pub command: Vec<String>,
    /// A client's file, such as `.mcp.json`.
    pub config: Option<PathBuf>,
    /// Which of that file's servers, if it has several.
    pub server: Option<String>,
    /// Where the command serves HTTP.
    pub url: Option<String>,
    pub env: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    pub caller: Vec<(String, String)>,
    /// A database, a script or a folder of migrations.
    pub fixture: Option<PathBuf>,
    /// A shell command that makes the tables.
    pub setup: Option<String>,
    /// The name that the server needs its database to have.
    pub database: Option<String>,
    /// Go by the database alone.
    pub never_start: bool,
    pub stop: CancellationToken,
}
