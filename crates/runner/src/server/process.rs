//! A server's processes: started in their sandbox, and held to limits on memory and disk.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use blastradius_engine::Instance;
use blastradius_sandbox::{Confinement, Launcher, Meter, Options, Packages, ProcessTree};
use tokio::sync::OnceCell;

use super::hosting::{Habits, Hosting};
use super::launch::Launch;
use crate::spec::target::Target;
use crate::state::{Folder, temporary};

/// How long `uvx` or `npx` may take to download a server.
const FETCH_TIME: Duration = Duration::from_secs(600);

/// Where a server runs, and on what.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) target: &'a Target,
    /// Its place among the target's servers.
    pub(super) place: usize,
    pub(super) hosting: &'a Hosting,
    pub(super) folder: &'a Folder,
    pub(super) database: &'a dyn Instance,
}

impl Site<'_> {
    pub(super) fn habits(&self) -> Habits {
        self.hosting.habits[self.place]
    }

    pub(super) fn packages(&self) -> &OnceCell<Packages> {
        &self.hosting.packages[self.place]
    }

    pub(super) async fn start(&self, launch: &Launch) -> io::Result<ProcessTree> {
        let mut command = self.command(launch);
        let mut confinement = self.confinement(launch);
        if let Some(launcher) = Launcher::recognise(&launch.program, &launch.args) {
            let packages = self.packages().get_or_try_init(|| self.fetch(launcher, launch));
            let packages = packages.await?;
            packages.lend(&mut command, &self.folder.tmp)?;
            confinement = confinement.map(|confinement| confinement.readable(packages.path()));
        }
        let stdout = if launch.http.is_some() { Stdio::null() } else { Stdio::piped() };
        command.stdin(Stdio::piped()).stdout(stdout);
        ProcessTree::start(command, Options::new().confine(confinement).observe()).await
    }

    async fn fetch(&self, launcher: Launcher, launch: &Launch) -> io::Result<Packages> {
        let cache = temporary().map_err(io::Error::other)?;
        launcher.fetch(self.command(launch), self.confinement(launch), cache, FETCH_TIME).await
    }

    pub(super) fn command(&self, launch: &Launch) -> Command {
        let mut command = Command::new(&launch.program);
        command.args(&launch.args).current_dir(&self.folder.dir);
        // Our own servers keep their budgets in the second, and each trial needs fresh ones.
        let own = ["TMPDIR", "BLASTRADIUS_STATE"].map(|name| (name, &self.folder.tmp));
        command.env_clear().envs(own).envs(&launch.env);
        command
    }

    pub(super) fn confinement(&self, launch: &Launch) -> Option<Confinement> {
        let widening = &self.target.spec.sandbox;
        let mut confinement = self.hosting.confinement()?.writable(self.folder.writable());
        for path in &launch.writable {
            confinement = confinement.writable(path);
        }
        for port in &widening.connect {
            confinement = confinement.connect(*port);
        }
        if let Some(port) = self.database.port() {
            confinement = confinement.connect_local(port);
        }
        if let Some(http) = &launch.http {
            confinement = confinement.bind(http.port.0);
        }
        Some(if widening.network { confinement.whole_network() } else { confinement })
    }

    pub(super) fn limits(&self, meter: Meter) -> Limits {
        Limits {
            meter,
            folder: self.folder.writable().to_owned(),
            memory: self.target.max_memory_mib() << 20,
            // Room for copies of the database, such as a journal or a VACUUM's.
            disk: (512 << 20) + 8 * self.database.size(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Limits {
    pub(super) meter: Meter,
    folder: PathBuf,
    memory: u64,
    disk: u64,
}

/// Ends only if a server uses too much memory or disk, and says which.
pub(super) async fn overrun(servers: &[Limits]) -> io::Result<String> {
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        for limits in servers {
            if let Some(what) = limits.exceeded()? {
                return Ok(what);
            }
        }
    }
}

impl Limits {
    /// Memory is taken at its peak, so that the moment of the look does not matter.
    pub(super) fn exceeded(&self) -> io::Result<Option<String>> {
        let usage = self.meter.usage()?;
        if usage.memory.max(usage.largest_peak) > self.memory {
            return Ok(Some(format!("the server used over {} MiB of memory", self.memory >> 20)));
        }
        // A file that was unlinked at once, as SQLite's temporary ones are, shows only as writes.
        let files = walkdir::WalkDir::new(&self.folder).into_iter().flatten().take(10_000);
        let stored: u64 = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        let is_over = usage.written.max(stored) > self.disk;
        Ok(is_over.then(|| format!("the server wrote over {} MiB to disk", self.disk >> 20)))
    }
}
