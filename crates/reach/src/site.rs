//! Where a session's server runs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use blastradius_probe::{Session, SessionError};
use blastradius_sandbox::Activity;

/// A session that can say where its server runs.
#[allow(async_fn_in_trait, reason = "the futures need not be Send")]
pub trait Sited: Session {
    fn site(&self) -> Site;

    /// Lets the server run on for so long, and gives what it has done since its last reply.
    async fn linger(&mut self, time: Duration) -> Result<Activity, SessionError>;
}

/// Its paths have no link in them.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// All that the server may change. The folders of other trials are beside it.
    pub root: PathBuf,
    /// The trial's folder, `{dir}`, which is in `root`.
    pub dir: PathBuf,
    /// The server's `TMPDIR`, which is in `root`.
    pub tmp: PathBuf,
    /// The database, if it is a file.
    pub database: Option<PathBuf>,
    /// What the server did before its first call.
    pub startup: Activity,
    /// One for each of its servers that speaks HTTP.
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub url: String,
    /// Those that a rightful caller sends.
    pub headers: BTreeMap<String, String>,
    /// The target gave the server a token, so it is meant to refuse a caller without one.
    pub has_token: bool,
}
