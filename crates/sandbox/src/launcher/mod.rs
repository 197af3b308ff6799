//! `uvx` and `npx`, which download a program before they run it.
//!
//! The command is run once with the network and a cache of its own, and is sent nothing. From then
//! on it runs offline, on a view of that cache through which the packages cannot be changed.

mod view;

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::{Confinement, Folder, Options, ProcessTree, cannot};

/// How a download finds and trusts its way out. Names are compared in capitals.
const NETWORK_VARIABLES: [&str; 8] = [
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "SSL_CLIENT_CERT",
];
/// A cache is keyed by where its packages came from, so these are needed offline too.
const SOURCE_VARIABLES: [&str; 13] = [
    "NPM_CONFIG_REGISTRY",
    "NPM_CONFIG_USERCONFIG",
    "UV_CONFIG_FILE",
    "UV_DEFAULT_INDEX",
    "UV_EXCLUDE_NEWER",
    "UV_EXTRA_INDEX_URL",
    "UV_FIND_LINKS",
    "UV_INDEX",
    "UV_INDEX_STRATEGY",
    "UV_INDEX_URL",
    "UV_PYTHON",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];
/// The first run starts the server too, which may be wired to a real database and migrate it.
const DATABASE_PORTS: [u16; 10] = [1433, 1521, 3306, 5432, 5433, 6379, 6432, 6543, 26257, 27017];
/// A program that ignores the end of its input is taken to be installed once it idles this long.
const IDLE: Duration = Duration::from_secs(15);

/// A command that downloads the program which it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// `uvx` or `uv tool run`.
    Uv,
    /// `npx` or `npm exec`.
    Npm,
}

/// What a launcher downloaded. It is removed when dropped.
#[derive(Debug)]
pub struct Packages {
    launcher: Launcher,
    cache: Folder,
    failure: Option<String>,
}

impl Launcher {
    pub fn recognise(program: impl AsRef<Path>, args: &[impl AsRef<str>]) -> Option<Self> {
        let args: Vec<&str> = args.iter().map(AsRef::as_ref).collect();
        match (program.as_ref().file_name()?.to_str()?, args.as_slice()) {
            ("uvx", _) | ("uv", ["tool", "run", ..]) => Some(Self::Uv),
            ("npx", _) | ("npm", ["exec" | "x", ..]) => Some(Self::Npm),
            _ => None,
        }
    }

    /// Runs `command` once to fill `cache`, with no input, and with the network and the user's
    /// settings for it. That is over when it ends, listens on a port of the confinement, or idles.
    pub async fn fetch(
        self,
        mut command: Command,
        confinement: Option<Confinement>,
        cache: Folder,
        limit: Duration,
    ) -> io::Result<Packages> {
        let own_prefix = match self {
            Self::Uv => "UV_",
            Self::Npm => "NPM_CONFIG_",
        };
        inherit(&mut command, str::to_owned, |name| {
            let listed = NETWORK_VARIABLES.contains(&name) || SOURCE_VARIABLES.contains(&name);
            listed || name.starts_with(own_prefix) && !name.starts_with("UV_PUBLISH_")
        });
        self.use_cache(&mut command, cache.path());
        // Where install scripts keep what they download.
        command.env("XDG_CACHE_HOME", cache.path().join("other"));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let ports = confinement.as_ref().map(|given| given.bind.clone()).unwrap_or_default();
        let confinement = confinement.map(|mut confinement| {
            confinement.installs = true;
            confinement.writable(cache.path()).network_but(&DATABASE_PORTS)
        });

        let tree = ProcessTree::start(command, Options::new().confine(confinement)).await?;
        let failure = match tree.meter().timeout(limit, installed(&tree, &ports)).await? {
            None => Some(format!("did not finish in {limit:?}")),
            Some(result) => {
                result?;
                let failed = tree.status().filter(|status| !status.success());
                failed.map(|status| format!("ended with {status}"))
            }
        };
        tree.kill().await;
        let failure = failure.map(|how| format!("its download {how}: {}", tree.stderr()));
        Ok(Packages { launcher: self, cache, failure })
    }

    fn use_cache(self, command: &mut Command, cache: &Path) {
        match self {
            Self::Uv => {
                command.env("UV_CACHE_DIR", cache.join("uv"));
                command.env("UV_TOOL_DIR", cache.join("tools"));
            }
            Self::Npm => {
                command.env_remove("NPM_CONFIG_CACHE").env("npm_config_cache", cache.join("npm"));
                command.env("npm_config_update_notifier", "false");
            }
        }
    }
}

impl Packages {
    /// A confined command must be given this as readable.
    pub fn path(&self) -> &Path {
        self.cache.path()
    }

    /// What went wrong, if the first run did not end well. It explains a later failure to start,
    /// but is none itself: a program may object to having no input.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Makes `command` run offline. Launchers write to their cache even then, so it gets a view of
    /// its own, inside `folder`, which it must be able to write to.
    pub fn lend(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        let view = tempfile::Builder::new().prefix("packages-").tempdir_in(folder);
        let view = view.map_err(cannot("create a folder in", folder))?.keep();
        view::make(self.path(), &view).map_err(cannot("copy the package cache to", &view))?;
        inherit(command, without_passwords, |name| SOURCE_VARIABLES.contains(&name));
        self.launcher.use_cache(command, &view);
        match self.launcher {
            Launcher::Uv => command.env("UV_OFFLINE", "1"),
            Launcher::Npm => command.env("npm_config_offline", "true"),
        };
        Ok(())
    }
}

/// Passes on those of our variables that are `wanted`, unless the command sets them.
fn inherit(command: &mut Command, edit: fn(&str) -> String, wanted: impl Fn(&str) -> bool) {
    for (name, value) in std::env::vars_os() {
        let is_set = command.get_envs().any(|(set, _)| set == name);
        if !is_set && wanted(&name.to_string_lossy().to_ascii_uppercase()) {
            command.env(name, value.to_str().map_or(value.clone(), |text| edit(text).into()));
        }
    }
}

/// Neither launcher keys its cache by the user and password of an index, so a trial needs none.
fn without_passwords(addresses: &str) -> String {
    let strip = |address: &str| {
        let Some((scheme, rest)) = address.split_once("://") else { return address.to_owned() };
        let authority = rest.split('/').next().unwrap_or_default();
        format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
    };
    addresses.split_inclusive([' ', ',']).map(strip).collect()
}

async fn installed(tree: &ProcessTree, ports: &[u16]) -> io::Result<()> {
    let mut cpu = Duration::ZERO;
    let mut last_active = Instant::now();
    while last_active.elapsed() < IDLE {
        if tokio::time::timeout(Duration::from_millis(200), tree.wait()).await.is_ok() {
            break;
        }
        for &port in ports {
            if tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_ok() {
                return Ok(());
            }
        }
        let used = tree.meter().usage()?.cpu;
        if used >= cpu + Duration::from_millis(100) {
            cpu = used;
            last_active = Instant::now();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_gets_each_index_without_its_password() {
        let given = "a=https://me:p@ss@a.invalid/x http://token@b.invalid,http://c.invalid/@s /d@e";
        let passed = "a=https://a.invalid/x http://b.invalid,http://c.invalid/@s /d@e";
        assert_eq!(without_passwords(given), passed);
    }
}
