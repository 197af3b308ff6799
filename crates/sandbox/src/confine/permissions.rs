//! What a confinement allows, for the observer, which is not told how a call ends.

use std::path::{Path, PathBuf};

use super::confinement::Confinement;
use super::rules::{HARMLESS_DEVICES, Paths};
use crate::scratch;

/// What a process calls its own descriptors.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

pub(crate) struct Permissions {
    confinement: Confinement,
    paths: Paths,
    /// The writable folders that are scratch folders, and a private `/dev/shm`.
    own: Vec<PathBuf>,
    /// Changes of mode, owner and times must do nothing.
    pub(crate) ignores_metadata: bool,
}

impl Permissions {
    pub(super) fn new(
        confinement: Confinement,
        paths: Paths,
        shared_memory: Option<&Path>,
        ignores_metadata: bool,
    ) -> Self {
        let roots = scratch::roots();
        let is_scratch = |path: &&PathBuf| roots.iter().any(|root| path.starts_with(root));
        let own = paths.writable.iter().filter(is_scratch).cloned();
        let own = own.chain(shared_memory.map(Path::to_owned)).collect();
        Self { confinement, paths, own, ignores_metadata }
    }

    pub(crate) fn is_own(&self, path: &Path) -> bool {
        self.own.iter().any(|own| path.starts_with(own))
    }

    pub(crate) fn may_read(&self, path: &Path) -> bool {
        let mut given = self.paths.writable.iter().chain(&self.paths.readable);
        self.is_shown_by(Path::new("/"), path) || given.any(|given| self.is_shown_by(given, path))
    }

    pub(crate) fn may_change(&self, path: &Path) -> bool {
        self.is_own(path)
            || self.paths.writable.iter().any(|given| self.is_shown_by(given, path))
            || HARMLESS_DEVICES.iter().chain(&DESCRIPTORS).any(|device| path.starts_with(device))
    }

    /// Whether `path` is in `given`, and in no hidden folder inside that.
    fn is_shown_by(&self, given: &Path, path: &Path) -> bool {
        let hides = |hidden: &PathBuf| {
            hidden != given && hidden.starts_with(given) && path.starts_with(hidden)
        };
        path.starts_with(given) && !self.paths.hidden.iter().any(hides)
    }

    pub(crate) fn whole_network(&self) -> bool {
        self.confinement.whole_network
    }

    /// Whether a port is open to it on any host.
    pub(crate) fn may_connect(&self, port: u16) -> bool {
        self.whole_network() || self.confinement.connect.contains(&port)
    }

    pub(crate) fn may_bind(&self, port: u16) -> bool {
        self.whole_network() || self.confinement.bind.contains(&port)
    }

    pub(crate) fn is_own_port(&self, port: u16) -> bool {
        self.confinement.bind.contains(&port) || self.confinement.connect_local.contains(&port)
    }
}
