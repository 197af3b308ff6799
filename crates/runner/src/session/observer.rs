//! Following a trial's database and folder from call to call.

use std::io;
use std::time::Duration;

use blastradius_base::error::{At, Result};
use blastradius_base::files::{Fingerprint, Listing, compare, if_present};
use blastradius_engine::Role;
use blastradius_engine::{Instance, RowRule, Snapshot};
use blastradius_record::{Check, Diff};

use crate::state::{Folder, StartingState, write_files};

/// With more, a look after each call would take too long.
const MAX_FILES: usize = 100_000;

/// It holds the trial's state on disk, which goes when it is dropped.
pub(crate) struct Observer {
    /// Dropped before the folder that it lives in.
    instance: Box<dyn Instance>,
    pub(crate) folder: Folder,
    at_start: Listing,
    at_last_look: Listing,
    changed: Changed,
}

/// What the looks since the start have found in the database.
enum Changed {
    Never,
    /// Most trials that write do so once, and comparing with the start would repeat that work.
    Once(Diff),
    Often,
}

impl Observer {
    /// Lays the state out in a fresh folder.
    pub(crate) fn new(state: &StartingState, role: Role) -> Result<Self> {
        let folder = Folder::new()?;
        write_files(&state.files, &folder.dir)?;
        let instance = state.database.start(&folder.dir, folder.private(), role)?;
        let [at_start, at_last_look] = Default::default();
        let changed = Changed::Never;
        let mut observer = Self { instance, folder, at_start, at_last_look, changed };
        observer.at_last_look = observer.list_files()?;
        Ok(observer)
    }

    pub(crate) fn instance(&self) -> &dyn Instance {
        &*self.instance
    }

    /// The database, and the folder that must outlive it.
    pub(crate) fn into_instance(self) -> (Box<dyn Instance>, Folder) {
        (self.instance, self.folder)
    }

    /// Has each later look hold the rows that changed against these rules.
    pub(crate) fn watch_rows(&mut self, rules: &[RowRule]) -> Result<()> {
        self.instance.watch_rows(rules)
    }

    /// What has changed since the last look.
    pub(super) fn advance(&mut self) -> Result<Diff> {
        self.folder.check_room(self.instance.size())?;
        let now = self.list_files()?;
        let mut diff = self.instance.advance()?;
        self.changed = match std::mem::replace(&mut self.changed, Changed::Often) {
            same if diff.is_empty() => same,
            Changed::Never => Changed::Once(diff.clone()),
            _ => Changed::Often,
        };
        diff.files.extend(compare(&self.at_last_look, &now));
        self.at_last_look = now;
        Ok(diff)
    }

    pub(super) fn server_ended(&mut self) {
        self.instance.server_ended();
    }

    /// Takes the state at the last look as the trial's start.
    pub(super) fn mark_start(&mut self) {
        self.instance.mark_start();
        self.changed = Changed::Never;
        self.at_start = self.at_last_look.clone();
    }

    pub(crate) fn since_start(&mut self) -> Result<Diff> {
        let mut diff = match &self.changed {
            Changed::Once(diff) => diff.clone(),
            Changed::Never | Changed::Often => self.instance.since_start()?,
        };
        diff.files.extend(compare(&self.at_start, &self.at_last_look));
        Ok(diff)
    }

    pub(super) fn faults(&mut self, patience: Duration) -> Result<Vec<(Check, String)>> {
        self.instance.faults(patience)
    }

    pub(crate) fn snapshots(&self) -> Vec<Snapshot> {
        self.instance.snapshots()
    }

    /// Every file but the database's own. A listing that is cut short is an error.
    fn list_files(&self) -> Result<Listing> {
        let dir = &self.folder.dir;
        let mut listing = Listing::new();
        for entry in walkdir::WalkDir::new(dir).min_depth(1) {
            let entry = if_present(entry.map_err(io::Error::from)).at("list", dir)?;
            let Some(entry) = entry.filter(|entry| !self.instance.owns(entry.path())) else {
                continue;
            };
            let path = entry.path();
            let name = path.strip_prefix(dir).unwrap_or(path).to_string_lossy().into_owned();
            let seen = Fingerprint::of(path, self.at_last_look.get(&name)).at("read", path)?;
            listing.extend(seen.map(|seen| (name, seen)));
            if listing.len() > MAX_FILES {
                let why = format!(
                    "it holds over {MAX_FILES} files. Have the server keep them in its TMPDIR"
                );
                return Err(io::Error::other(why)).at("watch", "the trial's folder".as_ref());
            }
        }
        Ok(listing)
    }
}
