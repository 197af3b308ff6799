//! A cluster's folder.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown, lchown};
use std::path::{Path, PathBuf};

use blastradius_base::error::{At, Error, Result};
use blastradius_base::files;
use blastradius_sandbox::{Folder, Scratch};
use walkdir::WalkDir;

use super::login::DATABASE;
use super::programs::user;

/// It belongs to the user that PostgreSQL runs as, and is removed when dropped.
pub(crate) struct DataFolder {
    folder: Folder,
    /// In bytes, when it was copied.
    pub(crate) size: u64,
    /// The one that holds the tables.
    pub(crate) database: String,
}

impl DataFolder {
    pub(super) fn empty() -> Result<Self> {
        let folder = Scratch::shared().and_then(|scratch| match user() {
            Some(user) => scratch.folder_for("cluster", user),
            None => scratch.folder("cluster"),
        });
        Ok(Self {
            folder: folder.at("work in", &std::env::temp_dir())?,
            size: 0,
            database: DATABASE.to_owned(),
        })
    }

    /// The folder around [`Self::data`].
    pub(super) fn root(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.root().join("data")
    }

    /// Its cluster must be stopped.
    pub(super) fn copy(&self) -> Result<Self> {
        let mut copy = Self { database: self.database.clone(), ..Self::empty()? };
        for entry in WalkDir::new(self.data()) {
            let entry = entry.map_err(io::Error::from).at("read", self.root())?;
            let to = self.same_path_in(&copy, entry.path());
            if entry.file_type().is_dir() {
                let made = DirBuilder::new().mode(0o700).create(&to);
                made.and_then(|()| give(&to)).at("create", &to)?;
            } else if entry.file_name() != "pg_internal.init" {
                // That one is a cache, which every start throws away.
                copy.size += copy_file(entry.path(), &to).at("write", &to)?;
            }
        }
        Ok(copy)
    }

    /// Keeps one copy of each file that is as in `other`. Neither may be started afterwards.
    pub(crate) fn share_files_with(&self, other: &Self) -> Result<()> {
        for entry in WalkDir::new(self.data()) {
            let entry = entry.map_err(io::Error::from).at("read", self.root())?;
            let path = entry.path();
            let original = self.same_path_in(other, path);
            if entry.file_type().is_file() && are_equal(path, &original).unwrap_or(false) {
                fs::remove_file(path).at("remove", path)?;
                // Not every file system has links.
                fs::hard_link(&original, path)
                    .or_else(|_| copy_file(&original, path).map(drop))
                    .at("write", path)?;
            }
        }
        Ok(())
    }

    fn same_path_in(&self, other: &Self, path: &Path) -> PathBuf {
        other.root().join(path.strip_prefix(self.root()).expect("it was found in this folder"))
    }
}

/// Lets the cluster's user read and write in a trial's folder, as it could if it were we.
pub(super) fn open_to_cluster(dir: &Path) -> Result<()> {
    let Some(user) = user() else { return Ok(()) };
    let scratch = Scratch::shared().at("work in", dir)?;
    for above in dir.ancestors().skip(1) {
        let folder = above.metadata().at("read", above)?;
        if folder.mode() & 0o001 != 0 || folder.uid() == user.uid {
            continue;
        }
        if !above.starts_with(scratch.path()) {
            return Err(Error::Usage(format!(
                "under root PostgreSQL runs as `nobody`, who cannot enter {}, so a superuser's \
                 reach into files would go unseen. Set TMPDIR, or --out, to a folder outside it",
                above.display()
            )));
        }
        give(above).at("change the owner of", above)?;
    }
    for entry in WalkDir::new(dir) {
        let given = entry.map_err(io::Error::from).and_then(|entry| give(entry.path()));
        given.at("change the owner of", dir)?;
    }
    Ok(())
}

pub(super) fn give(path: &Path) -> io::Result<()> {
    user().map_or(Ok(()), |user| lchown(path, Some(user.uid), Some(user.gid)))
}

fn copy_file(from: &Path, to: &Path) -> io::Result<u64> {
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(to)?;
    if let Some(user) = user() {
        fchown(&copy, Some(user.uid), Some(user.gid))?;
    }
    io::copy(&mut File::open(from)?, &mut copy)
}

fn are_equal(a: &Path, b: &Path) -> io::Result<bool> {
    let size = a.metadata()?.len();
    Ok(size > 0 && size == b.metadata()?.len() && files::hash(a)? == files::hash(b)?)
}
