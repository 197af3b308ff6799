//! Following a trial's folder from call to call.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use blastradius_record::{Diff, FileChange, FileEvent};
use xxhash_rust::xxh3::xxh3_128;

use crate::error::Error;
use crate::snapshot::{Stamp, stamp};
use crate::stage::{Folder, Stage};
use crate::{diff, snapshot};

const MAX_FILES: usize = 10_000;
const MAX_HASHED_BYTES: u64 = 2 << 30;

/// The folder at one moment.
#[derive(Clone)]
pub(crate) struct State {
    /// A copy of the database that stands alone.
    pub(crate) database: PathBuf,
    /// Equal for equal copies.
    pub(crate) hash: u128,
    unreadable: Option<String>,
    files: BTreeMap<String, Seen>,
}

#[derive(Clone, Copy)]
struct Seen {
    hash: u128,
    stamp: Option<Stamp>,
}

pub(crate) struct Watch {
    dir: PathBuf,
    name: String,
    copies: PathBuf,
    taken: u32,
    /// The copy that must outlive later ones.
    kept: PathBuf,
    pub(crate) state: State,
}

impl Watch {
    pub(crate) fn new(folder: &Folder, stage: &Stage) -> Self {
        let stamp = folder.database.metadata().ok().as_ref().and_then(stamp);
        let files = [(stage.name.clone(), Seen { hash: stage.hash, stamp })].into();
        let database = stage.database.clone();
        let mut watch = Self {
            dir: folder.dir.clone(),
            name: stage.name.clone(),
            copies: folder.root.path().to_owned(),
            taken: 0,
            kept: database.clone(),
            state: State { database, hash: stage.hash, unreadable: None, files },
        };
        watch.state.files = watch.scan();
        watch
    }

    /// The present state, whose copy stays on disk until the folder goes.
    pub(crate) fn keep(&mut self) -> State {
        self.kept = self.state.database.clone();
        self.state.clone()
    }

    /// What has changed since the last look.
    pub(crate) fn advance(&mut self) -> Diff {
        let mut next = State { files: self.scan(), ..self.state.clone() };
        if self.parts(&next) != self.parts(&self.state) {
            self.taken += 1;
            next.database = self.copies.join(format!("{}.db", self.taken));
            let copied = snapshot::copy(&self.dir.join(&self.name), &next.database);
            next.unreadable = copied.err().map(|error| match error {
                Error::Database { cause, .. } => cause.to_string(),
                Error::Io { cause, .. } => cause.to_string(),
                other => other.to_string(),
            });
            next.hash = snapshot::hash_file(&next.database).unwrap_or_default();
        }
        let previous = std::mem::replace(&mut self.state, next);
        let changes = self.since(&previous);
        let superseded = previous.database != self.state.database && previous.database != self.kept;
        if superseded && previous.database.starts_with(&self.copies) {
            // It only frees space early: the whole folder goes at the end.
            let _ = fs::remove_file(previous.database);
        }
        changes
    }

    pub(crate) fn since(&self, before: &State) -> Diff {
        let now = &self.state;
        let broken = |why| Diff { unreadable: why, ..Diff::default() };
        let mut diff = match (&before.unreadable, &now.unreadable) {
            (None, None) if before.hash != now.hash => {
                match diff::between(&before.database, &now.database) {
                    Ok(diff) if diff.is_empty() => broken(diff::corruption(&now.database)),
                    Ok(diff) => diff,
                    Err(cause) => broken(Some(cause.to_string())),
                }
            }
            (None, why) => broken(why.clone()),
            (Some(_), _) => Diff::default(),
        };
        let paths: BTreeSet<&String> = before.files.keys().chain(now.files.keys()).collect();
        for path in paths.into_iter().filter(|path| !self.is_database(path)) {
            let change = match (before.files.get(path), now.files.get(path)) {
                (None, _) => FileEvent::Created,
                (_, None) => FileEvent::Removed,
                (Some(old), Some(new)) if old.hash != new.hash => FileEvent::Changed,
                _ => continue,
            };
            diff.files.push(FileChange { path: path.clone(), change });
        }
        diff
    }

    fn is_database(&self, path: &str) -> bool {
        path.strip_prefix(&self.name)
            .is_some_and(|end| end == "-shm" || snapshot::PARTS.contains(&end))
    }

    /// An empty journal says as much as none.
    fn parts(&self, state: &State) -> [Option<u128>; 3] {
        let hash =
            |suffix| state.files.get(&format!("{}{suffix}", self.name)).map(|seen| seen.hash);
        snapshot::PARTS.map(|suffix| hash(suffix).filter(|hash| *hash != xxh3_128(&[])))
    }

    fn scan(&self) -> BTreeMap<String, Seen> {
        let entries = walkdir::WalkDir::new(&self.dir).min_depth(1).into_iter().flatten();
        let see = |entry: walkdir::DirEntry| {
            let name = entry.path().strip_prefix(&self.dir).ok()?.to_string_lossy().into_owned();
            let metadata = entry.metadata().ok()?;
            let stamp = stamp(&metadata);
            let known =
                self.state.files.get(&name).filter(|old| stamp.is_some() && old.stamp == stamp);
            let hash = known.map_or_else(|| hash(entry.path(), &metadata), |old| old.hash);
            Some((name, Seen { hash, stamp }))
        };
        entries.take(MAX_FILES).filter_map(see).collect()
    }
}

/// Links are not followed, and pipes are not opened.
fn hash(path: &Path, file: &Metadata) -> u128 {
    match file.len() {
        _ if file.is_symlink() => {
            xxh3_128(fs::read_link(path).unwrap_or_default().as_os_str().as_encoded_bytes())
        }
        _ if !file.is_file() => file.mode().into(),
        size @ MAX_HASHED_BYTES.. => size.into(),
        _ => snapshot::hash_file(path).unwrap_or_default(),
    }
}
