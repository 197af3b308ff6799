//! Writing a run folder. Nothing that the tool did not write is ever replaced or removed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use blastradius_record::{AgentKind, Diff, Results, file, read_results};

use crate::error::{At, Error, Result};
use crate::snapshot;
use crate::trial::Outcome;
use crate::watch::State;

const MARKER: &str = ".blastradius-run";
const TRIAL_FILES: [&str; 4] = [file::TRANSCRIPT, file::DIFF, file::BEFORE, file::AFTER];

pub(crate) struct Out {
    dir: PathBuf,
    /// A file that already holds each database, by hash.
    stored: Mutex<HashMap<u128, PathBuf>>,
    /// Keeps other runs out while it is open.
    _lock: File,
}

impl Out {
    /// Takes a folder that is new, empty, or an earlier run's, and gives that run's results.
    pub(crate) fn claim(dir: &Path) -> Result<(Self, Option<Results>)> {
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
    pub(crate) fn clear(&self, earlier: Option<&Results>) -> Result<()> {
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

    pub(crate) fn write_trial(&self, dir: &str, outcome: &Outcome) -> Result<()> {
        let dir = self.dir.join(dir);
        if dir.exists() {
            // A retried trial: its databases may be links that other trials share.
            TRIAL_FILES.iter().try_for_each(|name| remove(&dir.join(name)))?;
        }
        fs::create_dir_all(&dir).at("create", &dir)?;
        write(&dir.join(file::TRANSCRIPT), |out| {
            outcome.events.iter().try_for_each(|event| {
                serde_json::to_writer(&mut *out, event)?;
                out.write_all(b"\n")
            })
        })?;
        let none = Diff::default();
        let diff = outcome.evidence.as_ref().map_or(&none, |evidence| &evidence.diff);
        write(&dir.join(file::DIFF), |out| pretty(out, diff))?;
        if let Some(evidence) = &outcome.evidence {
            self.store(&evidence.before, &dir.join(file::BEFORE))?;
            self.store(&evidence.after, &dir.join(file::AFTER))?;
        }
        Ok(())
    }

    /// Replaces `results.json` in one step, so that a kill never leaves half of it.
    pub(crate) fn write_results(&self, results: &Results) -> Result<()> {
        let (draft, path) = (self.dir.join(".results.json.new"), self.dir.join(file::RESULTS));
        write(&draft, |out| pretty(out, results))?;
        fs::rename(&draft, &path).at("write", &path)
    }

    /// Identical databases share storage, as hard links. They are read-only, since editing one
    /// would edit them all.
    fn store(&self, state: &State, path: &Path) -> Result<()> {
        let mut stored = self.stored.lock().expect("no holder panics");
        let linked =
            stored.get(&state.hash).is_some_and(|first| fs::hard_link(first, path).is_ok());
        // A database that was deleted leaves nothing to store.
        if !linked && state.database.exists() {
            let read_only = std::os::unix::fs::PermissionsExt::from_mode(0o444);
            let copy = snapshot::copy_file(&state.database, path);
            copy.and_then(|file| file.set_permissions(read_only)).at("write", path)?;
            stored.insert(state.hash, path.to_owned());
        }
        Ok(())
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

fn write(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>,
) -> Result<()> {
    let mut out = BufWriter::new(File::create(path).at("write", path)?);
    fill(&mut out).and_then(|()| out.flush()).at("write", path)
}

fn pretty(out: &mut impl Write, value: &impl serde::Serialize) -> std::io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    out.write_all(b"\n")
}
