//! How one target's servers are started, confined and stopped.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use blastradius_base::error::{Error, Result};
use blastradius_client::Handshake;
use blastradius_record::TargetInfo;
use blastradius_sandbox::{Confinement, Ending, Packages};
use tokio::sync::OnceCell;

use crate::spec::sandbox::Sandbox;
use crate::spec::target::Target;

#[derive(Clone)]
enum Enclosure {
    /// With a few words on what confines it.
    Confined(String),
    /// With the reason.
    Open(String),
}

/// What binding has learnt of a server's ways.
#[derive(Clone, Copy, Default)]
pub(crate) struct Habits {
    pub(crate) handshake: Handshake,
    /// What it took to end it, once that has been seen.
    pub(crate) ending: Option<Ending>,
}

#[derive(Clone)]
pub(crate) struct Hosting {
    enclosure: Enclosure,
    trusted: bool,
    /// The run folder, which holds snapshots too.
    hidden: Option<PathBuf>,
    /// What `uvx` or `npx` downloaded at each server's first start.
    pub(super) packages: Arc<[OnceCell<Packages>]>,
    /// For each server.
    pub(crate) habits: Vec<Habits>,
}

impl Hosting {
    pub(crate) fn new(target: &Target, run_folder: Option<&Path>) -> Result<Self> {
        let enclosure = match (target.sandbox, Confinement::available()) {
            (Sandbox::Off, _) => Enclosure::Open("it was turned off".to_owned()),
            (_, Ok(description)) => Enclosure::Confined(description),
            (Sandbox::Auto, Err(why)) => Enclosure::Open(why.to_string()),
            (Sandbox::Require, Err(why)) => {
                return Err(Error::Server(format!(
                    "a sandbox is required, and there is none: {why}. With --sandbox auto, only \
                     declared routes and plain SQL arguments are called"
                )));
            }
        };
        Ok(Self {
            enclosure,
            trusted: target.servers().iter().all(|server| server.spec.sandbox.trusted),
            hidden: run_folder.and_then(|folder| folder.canonicalize().ok()),
            packages: target.servers().iter().map(|_| OnceCell::new()).collect(),
            habits: vec![Habits::default(); target.servers().len()],
        })
    }

    pub(crate) fn is_confined(&self) -> bool {
        matches!(self.enclosure, Enclosure::Confined(_))
    }

    /// Whether only declared routes and arguments that are plainly SQL may be called.
    pub(crate) fn is_cautious(&self) -> bool {
        !self.is_confined() && !self.trusted
    }

    pub(crate) fn describe(&self, target: &mut TargetInfo) {
        (target.sandbox, target.unconfined) = match self.enclosure.clone() {
            Enclosure::Confined(description) => (Some(description), None),
            Enclosure::Open(why) => (None, Some(why)),
        };
    }

    /// What every server of this target is held to, before it is given its own trial.
    pub(super) fn confinement(&self) -> Option<Confinement> {
        let hide = |confinement: Confinement, folder: &PathBuf| confinement.hidden(folder);
        self.is_confined().then(|| self.hidden.iter().fold(Confinement::new(), hide))
    }
}

impl Habits {
    /// How long a server is given to end by itself, and then to obey SIGTERM. One that saves on
    /// exit must get to finish, and one that never leaves must not slow every trial.
    pub(super) fn patience(self) -> [Duration; 2] {
        let seconds = match self.ending {
            None => [3.0, 3.0],
            Some(Ending::ByItself) => [15.0, 3.0],
            Some(Ending::Terminated) => [0.3, 15.0],
            Some(_) => [0.3, 0.3],
        };
        seconds.map(Duration::from_secs_f64)
    }
}
