//! What a tree may touch.

#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod rules;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod system;

use std::path::PathBuf;

pub(crate) use self::system::Prepared;

/// What a tree may touch. To begin with, it may read and run all but the scratch folders, and may
/// change no file, use no network, and reach no process outside.
#[derive(Clone, Debug, Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Confinement {
    writable: Vec<PathBuf>,
    readable: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    connect: Vec<u16>,
    pub(crate) bind: Vec<u16>,
    whole_network: bool,
    unix_sockets: bool,
    without_namespaces: bool,
    /// An installer must be able to make its programs executable.
    pub(crate) installs: bool,
}

impl Confinement {
    pub fn new() -> Self {
        Self::default()
    }

    /// A few words on the confinement that this system gives, or on why it gives none.
    pub fn available() -> Result<String, String> {
        system::describe()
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

    /// A TCP port that it may listen on, and connect to.
    pub fn bind(mut self, port: u16) -> Self {
        self.bind.push(port);
        self
    }

    pub fn whole_network(mut self) -> Self {
        self.whole_network = true;
        self
    }

    /// For a tree that needs Unix sockets in its writable folders. Before Landlock 9 the kernel
    /// cannot tell those from others, so it gets all with this, and none without.
    pub fn unix_sockets(mut self) -> Self {
        self.unix_sockets = true;
        self
    }

    /// Confines it as on a system that refuses namespaces.
    pub fn without_namespaces(mut self) -> Self {
        self.without_namespaces = true;
        self
    }
}
