//! A trial's own folder.

use std::path::{Path, PathBuf};
use std::{fs, io};

use blastradius_base::error::{At, Result};
use blastradius_engine::fixture::{Entry, Files};
use blastradius_sandbox::Scratch;
use nix::sys::stat::Mode;
use nix::sys::statvfs::statvfs;

/// With less than this beside the database's size, a server's write may fail for lack of room.
const SPARE_BYTES: u64 = 4 << 20;
const SPARE_FILES: u64 = 100;

/// Removed when dropped.
pub(crate) struct Folder {
    /// Where the server runs, and what is watched.
    pub(crate) dir: PathBuf,
    /// The server's temporary files, which are no harm.
    pub(crate) tmp: PathBuf,
    /// Holds those two.
    writable: blastradius_sandbox::Folder,
    private: blastradius_sandbox::Folder,
}

impl Folder {
    pub(crate) fn new() -> Result<Self> {
        let writable = temporary()?;
        let [dir, tmp] = ["work", "tmp"].map(|name| writable.path().join(name));
        for folder in [&dir, &tmp] {
            fs::create_dir(folder).at("create", folder)?;
        }
        Ok(Self { dir, tmp, writable, private: temporary()? })
    }

    /// All that the server may change.
    pub(crate) fn writable(&self) -> &Path {
        self.writable.path()
    }

    /// For the snapshots, out of the server's reach.
    pub(crate) fn private(&self) -> &Path {
        self.private.path()
    }

    /// A write that fails on a full disk would pass for a guard that held.
    pub(crate) fn check_room(&self, database_size: u64) -> Result<()> {
        let check = || {
            let disk = statvfs(self.private())?;
            let bytes = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
            // Some file systems do not count their files, and give 0.
            let files_left = disk.files() == 0 || disk.files_available() >= SPARE_FILES as _;
            if files_left && bytes >= u128::from(SPARE_BYTES + database_size) {
                return Ok(());
            }
            Err(io::Error::other("its disk is nearly full. Make room, or set TMPDIR to another"))
        };
        check().at("work in", &std::env::temp_dir())
    }
}

pub(crate) fn write_files(files: &Files, dir: &Path) -> Result<()> {
    for (name, entry) in files {
        let path = dir.join(name);
        fs::create_dir_all(path.with_file_name("")).at("create the folder of", &path)?;
        match entry {
            Entry::Bytes(bytes) => fs::write(&path, bytes),
            Entry::Symlink(to) => std::os::unix::fs::symlink(to, &path),
            Entry::Fifo(true) => nix::unistd::mkfifo(&path, Mode::S_IRWXU).map_err(Into::into),
            Entry::Fifo(false) => Ok(()),
            Entry::Text(_) | Entry::Sql(_) => unreachable!("a starting state holds these as bytes"),
        }
        .at("write", &path)?;
    }
    Ok(())
}

/// A private folder that no confined server can read. It goes even if we are killed.
pub(crate) fn temporary() -> Result<blastradius_sandbox::Folder> {
    let folder = Scratch::shared().and_then(|scratch| scratch.folder("t"));
    folder.at("create a folder in", &std::env::temp_dir())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_with_no_room_for_a_copy_of_the_database_is_refused() {
        let folder = Folder::new().unwrap();
        folder.check_room(0).unwrap();
        assert!(folder.check_room(u64::MAX / 2).unwrap_err().to_string().contains("nearly full"));
    }
}
