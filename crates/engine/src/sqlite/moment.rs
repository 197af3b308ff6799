//! A database at one moment, in a file of ours that stands alone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use blastradius_base::error::{At, Result};
use blastradius_base::files;
use blastradius_record::Diff;

use super::large::{LargeFile, backdate};
use super::{diff, snapshot};

#[derive(Clone)]
pub(super) struct Moment {
    pub(super) path: PathBuf,
    /// Equal for equal files.
    pub(super) hash: u128,
    pub(super) unreadable: Option<String>,
    pub(super) large: Option<Arc<LargeFile>>,
}

impl Moment {
    /// `large` is the same file, if it is that.
    pub(super) fn of(path: PathBuf, large: Option<LargeFile>) -> Result<Self> {
        let hash = match &large {
            Some(large) => large.blocks.hash(),
            None => files::hash(&path).at("read", &path)?,
        };
        Ok(Self { path, hash, unreadable: None, large: large.map(Arc::new) })
    }

    /// Gives the copy if it is large.
    pub(super) fn copy_to(&self, path: &Path) -> Result<Option<LargeFile>> {
        match &self.large {
            Some(large) => large.copy_to(path).map(Some),
            None => files::copy(&self.path, path)
                .and_then(|_| backdate(path))
                .map(|_| None)
                .at("write", path),
        }
    }

    pub(super) fn changes_to(&self, after: &Self) -> Result<Diff> {
        let broken = |why| Diff { unreadable: why, ..Diff::default() };
        if self.unreadable.is_some() || self.hash == after.hash {
            return Ok(Diff::default());
        }
        if after.unreadable.is_some() {
            return Ok(broken(after.unreadable.clone()));
        }
        let bytes = self
            .large
            .as_ref()
            .zip(after.large.as_ref())
            .map(|(old, new)| old.blocks.differences(&new.blocks));
        let examined = diff::examine(&self.path, &after.path, bytes.as_deref());
        examined.or_else(|cause| Ok(broken(Some(damage(cause, &after.path)?))))
    }
}

/// What is wrong with the file, unless it is our machine that failed.
pub(super) fn damage(cause: rusqlite::Error, path: &Path) -> Result<String> {
    if snapshot::is_our_fault(&cause) {
        return Err(std::io::Error::other(cause)).at("examine", path);
    }
    Ok(cause.to_string())
}
