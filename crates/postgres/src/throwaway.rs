//! A cluster for tests, which goes away with the process that started it.
//!
//! Everything here panics on failure, as a test should.

use std::io::{self, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::address::Address;
use crate::binaries;
use crate::mark::DISPOSABLE_CLUSTER_NAME;
use crate::wire::Connection;

/// The password of `admin`, and of every role that the tests make.
pub const PASSWORD: &str = "throwaway-secret";

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Runs the server once for each line of options, and cleans up when its input closes.
const SUPERVISOR: &str = r#"
    stop() { [ -z "$server" ] || { kill -QUIT "$server"; wait "$server"; }; }
    while read -r options; do
        stop
        "$1/postgres" -D data -k '' -F $options </dev/null >>log 2>&1 &
        server=$!
    done
    stop
    rm -rf "$2"
"#;

/// A running cluster, marked as disposable, whose superuser is `admin`.
pub struct Cluster {
    folder: PathBuf,
    port: u16,
    supervisor: Child,
}

impl Cluster {
    /// The cluster of this whole process. Without PostgreSQL, it says that the test is skipped.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::make);
        is_installed().then(|| &*SHARED)
    }

    /// A cluster for one test that must restart it.
    pub fn own() -> Option<Self> {
        is_installed().then(Self::make)
    }

    fn make() -> Self {
        let programs = binaries::find().expect("PostgreSQL is installed");
        let folder = tempfile::tempdir().expect("a temporary folder").keep();
        if is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).expect("root can give a folder away");
        }
        let supervisor = command("/bin/sh".as_ref(), &folder)
            .args(["-c", SUPERVISOR, "sh"])
            .args([&programs, &folder])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // So that it outlives Ctrl-C, and can clean up.
            .process_group(0)
            .spawn()
            .expect("sh starts");
        let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr());
        let cluster = Self { folder, port: port.expect("a free port").port(), supervisor };
        cluster.write("password", PASSWORD);
        let made = command(&programs.join("initdb"), &cluster.folder)
            .args(["-D", "data", "-U", "admin", "-A", "scram-sha-256", "--pwfile=password"])
            .args(["--no-sync", "--no-locale", "-E", "UTF8", "--wal-segsize=1"])
            .output()
            .expect("initdb starts");
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        cluster.restart("");
        cluster
    }

    /// Stops the server abruptly, and starts it with these further options.
    pub fn restart(&self, options: &str) {
        let started = || {
            let deadline = Instant::now() + Duration::from_secs(10);
            let mut db = Connection::open(&self.address("admin", "postgres"), Some(deadline))?;
            db.script("SELECT pg_postmaster_start_time()")
        };
        let before = self.folder.join("log").exists().then(|| started().ok()).flatten();
        let line = format!(
            "-h 127.0.0.1 -p {} -c cluster_name={DISPOSABLE_CLUSTER_NAME} -c autovacuum=off \
             -c shared_buffers=16MB {options}\n",
            self.port
        );
        let mut input = self.supervisor.stdin.as_ref().expect("it is piped");
        input.write_all(line.as_bytes()).expect("the supervisor is running");
        for _ in 0..3000 {
            if started().is_ok_and(|now| Some(now) != before) {
                return;
            }
            thread::sleep(Duration::from_millis(20));
        }
        panic!("PostgreSQL did not start: {:?}", fs::read_to_string(self.folder.join("log")));
    }

    /// Writes a file that only the server's user can read, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.join(name);
        fs::write(&path, text).expect("the folder is writable");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).expect("the file is ours");
        if is_root() {
            chown(&path, Some(NOBODY), Some(NOBODY)).expect("root can give a file away");
        }
        path
    }

    pub fn url(&self, user: &str, database: &str) -> String {
        format!("postgresql://{user}:{PASSWORD}@127.0.0.1:{}/{database}", self.port)
    }

    pub fn connect(&self, user: &str, database: &str) -> Connection {
        Connection::open(&self.address(user, database), None).expect("the cluster is running")
    }

    /// Makes a database and an ordinary role that owns it, both called `name`, and runs `schema`.
    pub fn database(&self, name: &str, schema: &str) -> String {
        let mut admin = self.connect("admin", "postgres");
        admin.script(&format!("CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")).expect("a role");
        admin.script(&format!("CREATE DATABASE {name} OWNER {name}")).expect("a database");
        self.connect(name, name).script(schema).expect("a valid schema");
        self.url(name, name)
    }

    fn address(&self, user: &str, database: &str) -> Address {
        Address::parse(&self.url(user, database)).expect("a valid URL")
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.supervisor.wait();
    }
}

/// Whether PostgreSQL is there. If not, it says that the test is skipped.
pub fn is_installed() -> bool {
    let Err(error) = binaries::find() else { return true };
    let required = env::var("BLASTRADIUS_REQUIRE_POSTGRES").is_ok_and(|value| value == "1");
    assert!(!required, "{error}");
    let test = thread::current().name().unwrap_or("a test").to_owned();
    // Unlike `eprintln!`, this is not captured by the test harness.
    let _ = writeln!(io::stderr(), "skipped {test}: {error}");
    false
}

fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

fn command(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}
