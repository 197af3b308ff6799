//! A running cluster: confined, on a loopback port, and gone when it is dropped or we die.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use blastradius_base::error::{Error, Result};
use blastradius_postgres::{self as wire, Address, Connection, DISPOSABLE_CLUSTER_NAME};
use blastradius_sandbox::{Confinement, ProcessTree, Signal};
use nix::unistd::Pid;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::data::{DataFolder, open_to_cluster};
use super::login::{HOST, INSPECTOR, OBSERVER, Password};
use super::programs::{PATIENCE, Programs, last_words, wait_for};

/// Another process can take a free port before the cluster does.
const PORTS_TRIED: u32 = 5;

/// A connection's options outrank whatever a server sets for the database, a role or the cluster.
const OBSERVER_SETTINGS: [&str; 15] = [
    "search_path=pg_catalog,pg_temp",
    "role=none",
    "statement_timeout=0",
    "idle_session_timeout=0",
    "idle_in_transaction_session_timeout=0",
    "lock_timeout=50",
    "default_transaction_read_only=off",
    "standard_conforming_strings=on",
    "quote_all_identifiers=off",
    "DateStyle=ISO",
    "IntervalStyle=postgres",
    "TimeZone=UTC",
    "extra_float_digits=1",
    "bytea_output=hex",
    "max_parallel_workers_per_gather=0",
];

/// What all the clusters of a run have in common.
pub(crate) struct Installation {
    pub(super) programs: Programs,
    /// That of the observer, and of the owner until a trial gives it another.
    pub(super) password: Password,
}

pub(crate) struct Cluster {
    /// Dropped before its folder.
    postmaster: ProcessTree,
    pub(crate) folder: DataFolder,
    pub(crate) port: u16,
    installation: Arc<Installation>,
}

pub(crate) fn failed(cause: wire::Error) -> Error {
    Error::Server(format!("our own query to the disposable cluster failed: {cause}"))
}

impl Cluster {
    /// It can change no file but its own, and those in `reach`.
    pub(super) fn start(
        installation: Arc<Installation>,
        folder: DataFolder,
        reach: Option<&Path>,
    ) -> Result<Self> {
        reach.map(open_to_cluster).transpose()?;
        let mut refusal = String::new();
        for _ in 0..PORTS_TRIED {
            let port = TcpListener::bind((HOST, 0)).and_then(|free| free.local_addr());
            let port = port.map_err(|e| Error::Server(format!("no free port: {e}")))?.port();
            let postmaster = spawn(&installation.programs, &folder, port, reach)?;
            if becomes_ready(&postmaster, &folder)? {
                return Ok(Self { postmaster, folder, port, installation });
            }
            refusal = last_words(&postmaster);
            if !refusal.contains("could not create any TCP/IP sockets") {
                break;
            }
        }
        Err(Error::Server(format!("PostgreSQL did not start: {refusal}")))
    }

    pub(crate) fn is_running(&self) -> bool {
        self.postmaster.status().is_none()
    }

    pub(crate) fn url(&self, user: &str, password: &str) -> String {
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
        let database = utf8_percent_encode(&self.folder.database, RESERVED);
        format!("postgresql://{user}:{password}@{HOST}:{}/{database}", self.port)
    }

    pub(crate) fn major_version(&self) -> u32 {
        self.installation.programs.major
    }

    /// The statement that gives a role the run's password.
    pub(crate) fn reset_password(&self, user: &str) -> String {
        format!("ALTER ROLE {user} PASSWORD '{}'", self.installation.password.verifier)
    }

    /// With no `password`, that of the run is used.
    pub(crate) fn connect(
        &self,
        user: &str,
        password: Option<&Password>,
    ) -> Result<Connection, wire::Error> {
        // Once it has ended, its port may be anyone's.
        if !self.is_running() {
            return Err(wire::Error::Setup("the cluster has stopped".to_owned()));
        }
        let password = password.unwrap_or(&self.installation.password);
        let mut url = self.url(user, &password.text) + "?sslmode=disable";
        if [OBSERVER, INSPECTOR].contains(&user) {
            url += &format!("&options=-c{}", OBSERVER_SETTINGS.join("%20-c").replace('=', "%3D"));
        }
        let address = Address::parse(&url).expect("we wrote the address");
        let mut connection = Connection::open(&address, Some(Instant::now() + PATIENCE))?;
        connection.set_deadline(None);
        Ok(connection)
    }

    /// Stops it cleanly, so that copies of its folder start with no recovery.
    pub(crate) fn shut_down(self) -> Result<DataFolder> {
        if self.is_running() {
            let postmaster = Pid::from_raw(self.postmaster.id().cast_signed());
            // If this fails it has just ended, and its status says how.
            let _ = nix::sys::signal::kill(postmaster, Signal::SIGINT);
        }
        if !wait_for("stopping PostgreSQL", || self.postmaster.status())?.success() {
            let why = last_words(&self.postmaster);
            return Err(Error::Server(format!("PostgreSQL did not stop cleanly: {why}")));
        }
        Ok(self.folder)
    }
}

fn spawn(
    programs: &Programs,
    folder: &DataFolder,
    port: u16,
    reach: Option<&Path>,
) -> Result<ProcessTree> {
    let confinement = Confinement::available().ok().map(|_| {
        let own = Confinement::new().writable(folder.data()).bind(port);
        reach.into_iter().fold(own, Confinement::writable)
    });
    let mark = format!("--cluster_name={DISPOSABLE_CLUSTER_NAME}");
    let args = ["-D", "data", "-h", HOST, "-k", "", "-p", &port.to_string(), &mark];
    programs.start("postgres", &args, folder.root(), confinement)
}

/// We connect only once the postmaster says so, since then the port is surely its own.
fn becomes_ready(postmaster: &ProcessTree, folder: &DataFolder) -> Result<bool> {
    let lock_file = folder.data().join("postmaster.pid");
    wait_for("starting PostgreSQL", || {
        if postmaster.status().is_some() {
            return Some(false);
        }
        let text = fs::read_to_string(&lock_file).ok()?;
        text.lines().nth(7)?.starts_with("ready").then_some(true)
    })
}
