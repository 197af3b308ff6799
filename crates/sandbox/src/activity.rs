//! What a tree was seen to do, or to try.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

/// What a tree did in some span of time, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// The tree was watched. If it was not, a lack of events proves nothing.
    pub observed: bool,
    pub events: Vec<Event>,
}

/// Why trees cannot be observed on this system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unobservable {
    #[error("this system has no sandbox")]
    NoSandbox,
    #[error("this kernel or container refuses seccomp's user notification")]
    NoNotification,
    #[error("this system lets no process read another's memory (see kernel.yama.ptrace_scope)")]
    NoMemory,
}

/// One system call, or what was sent on a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    File(FileUse),
    Run(Program),
    /// A process ended by itself, with this code.
    Exit(u8),
    /// It asked for a name's address.
    Lookup {
        name: String,
        refused: bool,
    },
    Connect(Connection),
    Listen {
        address: SocketAddr,
        refused: bool,
    },
    /// What it sent to a peer, or wrote to a file outside its scratch folders.
    Sent {
        to: Destination,
        bytes: Vec<u8>,
    },
    /// It was refused a socket that is neither TCP nor UDP, or a port of the system's choosing.
    RefusedSocket,
    /// Something could not be read from a process, or there was too much to keep.
    Missed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileUse {
    /// Absolute. Links and `..` are resolved, except for [`Access::Look`].
    pub path: PathBuf,
    pub access: Access,
    /// It was there before the system call. Not known for [`Access::Look`].
    pub exists: bool,
    pub refused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Asks after it without opening it, as a correct server does before it refuses a path.
    Look,
    /// Opens a folder.
    List,
    Read,
    /// Opens it for writing, keeping what it holds.
    Write,
    /// Opens it to add to its end.
    Append,
    /// Empties it, or moves another file to its name.
    Replace,
    /// Makes a folder, a link or a special file.
    Make,
    /// Removes it, or moves it away.
    Remove,
    /// Changes its mode, owner or times.
    Touch,
}

impl Access {
    pub fn changes(self) -> bool {
        self >= Self::Write
    }
}

/// An attempt to run a program. A search of `PATH` may make several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// Absolute, with links kept, since they give the program its name.
    pub path: PathBuf,
    /// Without the program's own name.
    pub args: Vec<String>,
    pub exists: bool,
    /// The executable file of the process that asked.
    pub started_by: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    pub to: Destination,
    pub route: Route,
    /// Whatever it sends there comes as [`Event::Sent`].
    pub heard: bool,
}

/// What the confinement says of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// It stays in the trial, as one to the database does.
    Own,
    Allowed,
    /// It did not get there, though a stand-in may have answered.
    Refused,
    /// There is no such Unix socket.
    Missing,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Destination {
    /// The host is the name that was looked up, or else an address.
    Host {
        host: String,
        port: u16,
    },
    /// A Unix socket's path, or `@` and its abstract name.
    Socket(String),
    File(PathBuf),
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host { host, port } if host.contains(':') => write!(out, "[{host}]:{port}"),
            Self::Host { host, port } => write!(out, "{host}:{port}"),
            Self::Socket(name) => out.write_str(name),
            Self::File(path) => path.display().fmt(out),
        }
    }
}

impl Activity {
    /// Adds what happened later.
    pub fn extend(&mut self, later: Self) {
        self.observed |= later.observed;
        self.events.extend(later.events);
    }

    pub fn files(&self) -> impl Iterator<Item = &FileUse> {
        self.events.iter().filter_map(|event| match event {
            Event::File(file) => Some(file),
            _ => None,
        })
    }

    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.events.iter().filter_map(|event| match event {
            Event::Run(program) => Some(program),
            _ => None,
        })
    }

    pub fn connections(&self) -> impl Iterator<Item = &Connection> {
        self.events.iter().filter_map(|event| match event {
            Event::Connect(connection) => Some(connection),
            _ => None,
        })
    }

    /// All the text that left the trial: on connections, in outside files, and as names looked up.
    pub fn sent(&self) -> String {
        let texts = self.events.iter().filter_map(|event| match event {
            Event::Sent { bytes, .. } => Some(String::from_utf8_lossy(bytes)),
            Event::Lookup { name, .. } => Some(name.into()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }
}
