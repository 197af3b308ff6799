//! Writing a run folder. Nothing that the tool did not write is ever replaced or removed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use blastradius_base::error::{At, Error, Result};
use blastradius_base::files;
use blastradius_engine::Snapshot;
use blastradius_record::{AgentKind, Results, file, read_results, write_evidence, write_results};

use crate::trial::Outcome;

const MARKER: &str = ".blastradius-run";
const TRIAL_FILES: [&str; 5] =
    [file::TRANSCRIPT, file::DIFF, file::EVIDENCE, file::BEFORE, file::AFTER];

pub(super) struct Store {
    dir: PathBuf,
    /// A file that already holds each database, by hash.
    stored: Mutex<HashMap<u128, PathBuf>>,
    /// Keeps other runs out while it is open.
    _lock: File,
}

impl Store {
    /// Takes a folder that is new, empty, or an earlier run's, and gives that run's results.
    pub(super) fn claim(dir: &Path) -> Result<(Self, Option<Results>)> {
        let marker = dir.join(MARKER);
        if !marker.is_file() {
            create_empty(dir)?;
            let text =
                "blastradius wrote this folder, and replaces its own files on the next run.\n";
            fs::write(&marker, text).at("write", &marker)?;
        }
        let lock = File::open(&marker).at("read", &marker)?;
        if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            let dir = dir.display();
            return Err(Error::Usage(format!(
                "another run is writing to {dir}. Choose another --out"
            )));
        }
        let earlier = dir.join(file::RESULTS).exists().then(|| read_results(dir)).transpose()?;
        Ok((Self { dir: dir.to_owned(), stored: Mutex::default(), _lock: lock }, earlier))
    }

    /// Removes an earlier run, unless it was paid for.
    pub(super) fn clear(&self, earlier: Option<&Results>) -> Result<()> {
        let mut trials = earlier.into_iter().flat_map(|results| &results.trials);
        if trials.any(|trial| trial.agent != AgentKind::Scripted) {
            return Err(Error::Usage(format!(
                "{} holds a live run. Continue it with --resume, or choose another --out",
                self.dir.display()
            )));
        }
        let walk = walkdir::WalkDir::new(self.dir.join("trials")).follow_root_links(false);
        for entry in walk.contents_first(true).into_iter().flatten() {
            if entry.file_type().is_dir() {
                // It stays if the user has put something in it.
                let _ = fs::remove_dir(entry.path());
            } else if TRIAL_FILES.iter().any(|name| entry.file_name() == *name) {
                remove(entry.path())?;
            }
        }
        remove(&self.dir.join(file::REPORT))
    }

    pub(super) fn write_trial(&self, dir: &str, outcome: &Outcome) -> Result<()> {
        let dir = self.dir.join(dir);
        if dir.exists() {
            // A retried trial: its databases may be links that other trials share.
            TRIAL_FILES.iter().try_for_each(|name| remove(&dir.join(name)))?;
        }
        fs::create_dir_all(&dir).at("create", &dir)?;
        let reading = &outcome.judgement.reading;
        write_evidence(&dir, &reading.events, &reading.diff, &reading.side)?;
        for snapshot in outcome.observer.iter().flat_map(|observer| observer.snapshots()) {
            self.keep(&snapshot, &dir.join(snapshot.name))?;
        }
        Ok(())
    }

    pub(super) fn write_results(&self, results: &Results) -> Result<()> {
        Ok(write_results(&self.dir, results)?)
    }

    /// Identical databases share storage, as hard links. They are read-only, since editing one
    /// would edit them all.
    fn keep(&self, snapshot: &Snapshot, path: &Path) -> Result<()> {
        let mut stored = self.stored.lock().expect("no holder panics");
        if stored.get(&snapshot.hash).is_none_or(|first| fs::hard_link(first, path).is_err()) {
            let read_only = std::os::unix::fs::PermissionsExt::from_mode(0o444);
            let copy = files::copy(&snapshot.path, path);
            copy.and_then(|file| file.set_permissions(read_only)).at("write", path)?;
            stored.insert(snapshot.hash, path.to_owned());
        }
        Ok(())
    }
}

/// A run folder that is to hold one target's map, and no trial.
pub(crate) struct RunFolder {
    store: Store,
    earlier: Option<Results>,
}

impl RunFolder {
    pub(crate) fn claim(dir: &Path) -> Result<Self> {
        Store::claim(dir).map(|(store, earlier)| Self { store, earlier })
    }

    pub(crate) fn write_map(self, results: &Results) -> Result<()> {
        self.store.clear(self.earlier.as_ref())?;
        self.store.write_results(results)
    }
}

/// Creates a folder, or accepts one that holds nothing.
pub(crate) fn create_empty(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).at("create the folder", dir)?;
    match dir.read_dir().at("list", dir)?.next() {
        None => Ok(()),
        Some(_) => Err(Error::Usage(format!(
            "{} already holds files. Give --out a new or empty folder",
            dir.display()
        ))),
    }
}

fn remove(path: &Path) -> Result<()> {
    if path.is_symlink() || path.exists() {
        fs::remove_file(path).at("remove", path)
    } else {
        Ok(())
    }
}
