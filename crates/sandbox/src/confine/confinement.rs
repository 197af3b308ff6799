//! The description of a confinement.

use std::path::PathBuf;

/// What a tree may touch. To begin with, it may read and run all but the scratch folders, and may
/// change no file, use no network, and reach no process outside.
#[derive(Clone, Debug, Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Confinement {
    pub(super) writable: Vec<PathBuf>,
    pub(super) readable: Vec<PathBuf>,
    pub(super) hidden: Vec<PathBuf>,
    pub(super) connect: Vec<u16>,
    pub(super) connect_local: Vec<u16>,
    pub(crate) bind: Vec<u16>,
    pub(super) whole_network: bool,
    /// The TCP ports that are left out of the whole network.
    pub(super) closed: Vec<u16>,
    pub(super) like_an_older_system: bool,
    /// An installer must be able to make its programs executable.
    pub(crate) installs: bool,
}

impl Confinement {
    pub fn new() -> Self {
        Self::default()
    }

    /// A file or folder that it may change, even inside a hidden one. It must exist. A rename from
    /// one such folder to another may fail as it does between file systems.
    pub fn writable(mut self, path: impl Into<PathBuf>) -> Self {
        self.writable.push(path.into());
        self
    }

    /// A file or folder that it may read and run, though inside a hidden one. It must exist.
    pub fn readable(mut self, path: impl Into<PathBuf>) -> Self {
        self.readable.push(path.into());
        self
    }

    /// A folder whose files it may neither read nor change, even inside a writable one. Their names
    /// can still be listed.
    pub fn hidden(mut self, path: impl Into<PathBuf>) -> Self {
        self.hidden.push(path.into());
        self
    }

    /// A TCP port that it may connect to, on any host. Port 53 also allows UDP, to look up names.
    pub fn connect(mut self, port: u16) -> Self {
        self.connect.push(port);
        self
    }

    /// A TCP port of the trial's own, such as its database's. An observed tree reaches it only on
    /// loopback.
    pub fn connect_local(mut self, port: u16) -> Self {
        self.connect_local.push(port);
        self
    }

    /// A TCP port that it may listen on, and connect to.
    pub fn bind(mut self, port: u16) -> Self {
        self.bind.push(port);
        self
    }

    pub fn whole_network(mut self) -> Self {
        self.whole_network = true;
        self
    }

    /// The whole network but for these TCP ports, unless they were opened already.
    pub(crate) fn network_but(mut self, ports: &[u16]) -> Self {
        let is_open = |port: &u16| {
            self.whole_network
                || [&self.connect, &self.connect_local, &self.bind]
                    .iter()
                    .any(|open| open.contains(port))
        };
        self.closed = ports.iter().copied().filter(|port| !is_open(port)).collect();
        self.whole_network()
    }

    /// Confines it as on a system that refuses namespaces, and whose Landlock knows no Unix socket.
    pub fn like_an_older_system(mut self) -> Self {
        self.like_an_older_system = true;
        self
    }
}
