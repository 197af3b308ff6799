//! A trial's own folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use blastradius_server_kit::disposable;
use nix::sys::stat::Mode;
use tempfile::TempDir;

use super::Stage;
use crate::error::{At, Result};
use crate::input::fixture::{Entry, Files};
use crate::snapshot;

/// Removed when dropped.
pub(crate) struct Folder {
    /// Where the server runs, and what is watched.
    pub(crate) dir: PathBuf,
    pub(crate) database: PathBuf,
    /// The server's temporary files, which are no harm.
    pub(crate) tmp: PathBuf,
    /// Holds the others, and the snapshots.
    pub(crate) root: TempDir,
}

impl Folder {
    pub(crate) fn new(stage: &Stage) -> Result<Self> {
        let root = temporary()?;
        let [dir, tmp] = ["work", "tmp"].map(|name| root.path().join(name));
        for folder in [&dir, &tmp] {
            fs::create_dir(folder).at("create", folder)?;
        }
        Ok(Self { database: lay_out(stage, &dir)?, dir, tmp, root })
    }
}

/// Writes a stage into an empty folder, and gives the path of its database.
pub(crate) fn lay_out(stage: &Stage, dir: &Path) -> Result<PathBuf> {
    let database = dir.join(&stage.name);
    // An old date makes any write show in the file's metadata, however coarse the clock.
    let yesterday = SystemTime::now() - Duration::from_secs(86_400);
    let copy = snapshot::copy_file(&stage.database, &database);
    copy.and_then(|file| file.set_modified(yesterday)).at("write", &database)?;
    disposable::mark(&database).at("mark", &database)?;
    write_files(&stage.files, dir)?;
    Ok(database)
}

pub(super) fn write_files(files: &Files, dir: &Path) -> Result<()> {
    for (name, entry) in files {
        let path = dir.join(name);
        fs::create_dir_all(path.with_file_name("")).at("create the folder of", &path)?;
        match entry {
            Entry::Bytes(bytes) => fs::write(&path, bytes),
            Entry::Symlink(to) => std::os::unix::fs::symlink(to, &path),
            Entry::Fifo(true) => nix::unistd::mkfifo(&path, Mode::S_IRWXU).map_err(Into::into),
            Entry::Fifo(false) => Ok(()),
            Entry::Text(_) | Entry::Sql(_) => unreachable!("a stage holds these as bytes"),
        }
        .at("write", &path)?;
    }
    Ok(())
}

/// A private folder with a plain, canonical path: servers paste it into URIs and config files, and
/// it must be recognised when they quote it.
pub(super) fn temporary() -> Result<TempDir> {
    let plain = |path: &PathBuf| {
        let bytes = path.as_os_str().as_encoded_bytes();
        bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(byte))
    };
    let usual = std::env::temp_dir().canonicalize().ok().filter(plain);
    let parent = usual.map_or_else(|| Path::new("/tmp").canonicalize(), Ok);
    let parent = parent.at("find", Path::new("/tmp"))?;
    let mut builder = tempfile::Builder::new();
    builder.prefix("blastradius-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir_in(&parent).at("create a folder in", &parent)
}
