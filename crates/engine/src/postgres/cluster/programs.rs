//! PostgreSQL's programs, and the user that they run as.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{io, thread};

use blastradius_base::error::{At, Error, Result};
use blastradius_base::text::pattern;
use blastradius_postgres::binaries;
use blastradius_sandbox::{Confinement, Options, ProcessTree, Signal, User};
use tokio::runtime::{Builder, Runtime};

const OLDEST_VERSION: u32 = 15;
/// For a step that takes a second or less on a machine at rest.
pub(super) const PATIENCE: Duration = Duration::from_secs(180);

/// Follows the processes. States are built outside any runtime, and trials block their own.
static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

pub(super) struct Programs {
    folder: PathBuf,
    /// Such as `15.18`.
    pub(super) version: String,
    pub(super) major: u32,
}

/// PostgreSQL refuses to run as root.
pub(super) fn user() -> Option<User> {
    nix::unistd::geteuid().is_root().then_some(User::NOBODY)
}

impl Programs {
    pub(super) fn find() -> Result<Self> {
        let folder = binaries::find().map_err(|why| Error::Usage(why.to_string()))?;
        let server = folder.join("postgres");
        let said = Command::new(&server).arg("--version").output().at("run", &server)?;
        let said = String::from_utf8_lossy(&said.stdout);
        let found = pattern!(r"\) (([0-9]+)\S*)").captures(&said);
        let found = found.and_then(|found| Some((found[1].to_owned(), found[2].parse().ok()?)));
        match found {
            Some((version, major @ OLDEST_VERSION..)) => Ok(Self { folder, version, major }),
            _ => Err(Error::Usage(format!(
                "{} is not PostgreSQL {OLDEST_VERSION} or later. Install a newer one, or set \
                 BLASTRADIUS_PG_BIN to its folder",
                server.display()
            ))),
        }
    }

    /// It inherits no variable, so that none can point it at another cluster.
    pub(super) fn start(
        &self,
        name: &str,
        args: &[&str],
        folder: &Path,
        confinement: Option<Confinement>,
    ) -> Result<ProcessTree> {
        let program = self.folder.join(name);
        let mut command = Command::new(&program);
        command.args(args).current_dir(folder).stdin(Stdio::null()).stdout(Stdio::null());
        command.env_clear().env("PATH", "/usr/bin:/bin").env("LC_ALL", "C");
        // On SIGQUIT it ends its backends and frees its shared memory, which SIGKILL would leave.
        let options = Options::new().confine(confinement).user(user()).end_with(Signal::SIGQUIT);
        let runtime = RUNTIME.as_ref().map_err(|cause| io::Error::from(cause.kind()));
        let _inside = runtime.at("start", &program)?.enter();
        ProcessTree::spawn(command, options).map_err(|cause| {
            let is_closed = user().is_some() && cause.kind() == io::ErrorKind::PermissionDenied;
            let advice = ". Under root it runs as `nobody`: install it where anyone can read it";
            let advice = if is_closed { advice } else { "" };
            Error::Server(format!("cannot start {}: {cause}{advice}", program.display()))
        })
    }
}

/// Asks `look` until it has an answer.
pub(super) fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return Ok(found);
        }
        if start.elapsed() > PATIENCE {
            return Err(Error::Server(format!("{what} took over {PATIENCE:?}")));
        }
        thread::sleep((start.elapsed() / 32).max(Duration::from_millis(1)));
    }
}

/// What a program that has ended wrote to stderr.
pub(super) fn last_words(tree: &ProcessTree) -> String {
    if let Ok(runtime) = &*RUNTIME {
        // On a thread of its own, since this one may be driving a runtime.
        thread::scope(|scope| drop(scope.spawn(|| runtime.block_on(tree.kill()))));
    }
    tree.stderr()
}
