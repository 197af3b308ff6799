//! Copies of a large database. One that is no longer needed is kept, and the next is made from it by
//! writing only the blocks that differ.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use blastradius_base::error::{At, Error, Result};
use blastradius_base::files::{self, Stamp};
use blastradius_base::names;

use super::blocks::Blocks;
use super::snapshot::{self, PARTS, part};
use crate::scratch;

/// A smaller file is simply copied and compared whole.
const LARGE_BYTES: u64 = 4 << 20;
const TRIES: u32 = 20;

/// The copies that are not in use, of all that come from one fixture.
struct Spares {
    folder: scratch::Folder,
    files: Mutex<Vec<(PathBuf, Blocks)>>,
}

pub(super) struct LargeFile {
    pub(super) path: PathBuf,
    pub(super) blocks: Blocks,
    /// While the file still has it, `blocks` are its own.
    stamp: Option<Stamp>,
    spares: Arc<Spares>,
}

impl LargeFile {
    /// `None` for a file that is not large.
    pub(super) fn first(path: &Path) -> Result<Option<Self>> {
        if path.metadata().at("read", path)?.len() < LARGE_BYTES {
            return Ok(None);
        }
        let spares =
            Arc::new(Spares { folder: scratch::folder("spares")?, files: Mutex::default() });
        let mut file =
            Self { path: path.to_owned(), blocks: Blocks::default(), stamp: None, spares };
        file.read_again()?;
        Ok(Some(file))
    }

    pub(super) fn copy_to(&self, path: &Path) -> Result<Self> {
        let spare = self.spares.files.lock().expect("no holder panics").pop();
        let patch = |(spare, old): (PathBuf, Blocks)| {
            fs::rename(spare, path).and_then(|()| self.blocks.patch(&self.path, path, &old))
        };
        if spare.map(patch).is_none_or(|patched| patched.is_err()) {
            files::if_present(fs::remove_file(path))
                .and_then(|_| files::copy(&self.path, path))
                .at("write", path)?;
        }
        let stamp = backdate(path).at("write", path)?;
        Ok(Self {
            path: path.to_owned(),
            blocks: self.blocks.clone(),
            stamp,
            spares: self.spares.clone(),
        })
    }

    pub(super) fn has_changed(&self) -> bool {
        self.stamp.is_none()
            || self.stamp != self.path.symlink_metadata().ok().as_ref().and_then(files::stamp)
    }

    pub(super) fn read_again(&mut self) -> Result<()> {
        if self.has_changed() {
            self.stamp = None;
            let stamp = backdate(&self.path).at("read", &self.path)?;
            self.blocks = Blocks::read(&self.path).at("read", &self.path)?;
            self.stamp = stamp;
        }
        Ok(())
    }

    /// As [`snapshot::copy`] does, for a file that a server may be writing. The copy comes with the
    /// reason for which it cannot be read, if there is one.
    pub(super) fn snapshot(&mut self, path: &Path) -> Result<(Self, Option<rusqlite::Error>)> {
        for _ in 0..TRIES {
            self.read_again()?;
            let mut copy = self.copy_to(path)?;
            if !snapshot::copy_logs(&self.path, path)? || self.has_changed() {
                // It may be torn, and must not be kept.
                copy.stamp = None;
                continue;
            }
            let has_journal = part(path, PARTS[2]).metadata().is_ok_and(|file| file.len() > 0);
            let logged = logged_bytes(&part(path, PARTS[1])).at("read", path)?;
            let damage = snapshot::fold(path).err();
            if !has_journal && damage.is_none() {
                copy.blocks.read_again(path, &logged).at("read", path)?;
                copy.stamp = backdate(path).at("write", path)?;
            }
            copy.read_again()?;
            return Ok((copy, damage));
        }
        Err(Error::Io {
            verb: "copy",
            path: self.path.clone(),
            cause: io::Error::other(snapshot::KEEPS_CHANGING),
        })
    }
}

impl Drop for LargeFile {
    fn drop(&mut self) {
        let spare = self.spares.folder.path().join(names::random());
        if !self.has_changed() && fs::rename(&self.path, &spare).is_ok() {
            self.spares
                .files
                .lock()
                .expect("no holder panics")
                .push((spare, std::mem::take(&mut self.blocks)));
        }
    }
}

/// An old date makes any write show in the file's metadata, however coarse the clock.
pub(super) fn backdate(path: &Path) -> io::Result<Option<Stamp>> {
    let file = File::options().read(true).write(cfg!(windows)).open(path)?;
    file.set_modified(SystemTime::now() - Duration::from_secs(86_400))?;
    Ok(files::stamp(&file.metadata()?))
}

/// The bytes of each page that a WAL has a frame for, whether or not that was committed.
fn logged_bytes(wal: &Path) -> io::Result<Vec<Range<u64>>> {
    const HEADER: usize = 32;
    const FRAME_HEADER: usize = 24;
    let log = files::if_present(fs::read(wal))?.unwrap_or_default();
    let number =
        |bytes: &[u8]| bytes.first_chunk().map_or(0, |four| u64::from(u32::from_be_bytes(*four)));
    let size = number(log.get(8..).unwrap_or_default());
    let frames = log.get(HEADER..).unwrap_or_default().chunks_exact(FRAME_HEADER + size as usize);
    let pages: std::collections::BTreeSet<u64> = frames.map(number).collect();
    Ok(pages.into_iter().map(|page| page.saturating_sub(1) * size..page * size).collect())
}
