//! Copying files, and telling cheaply whether one has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::Path;

use blastradius_record::{FileChange, FileEvent};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// A larger file is known by its size alone.
const MAX_HASHED_BYTES: u64 = 2 << 30;

/// Metadata that vouches for a file's content while it stays the same.
pub type Stamp = [i64; 6];

/// `None` for a file that was written a moment ago.
#[cfg(unix)]
pub fn stamp(file: &Metadata) -> Option<Stamp> {
    use std::os::unix::fs::MetadataExt;
    use std::time::Duration;

    /// A file that was written this recently may be written again without its date changing.
    const CLOCK_TICK: Duration = Duration::from_secs(2);

    let settled = file.modified().ok()?.elapsed().ok()? > CLOCK_TICK;
    let size = file.size().cast_signed();
    let inode = file.ino().cast_signed();
    settled.then(|| [size, inode, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()])
}

/// Here a file's dates can all be set back, so they vouch for nothing.
#[cfg(not(unix))]
pub fn stamp(_: &Metadata) -> Option<Stamp> {
    None
}

/// What a file held when it was last looked at.
#[derive(Clone, Copy)]
pub struct Fingerprint {
    pub hash: u128,
    stamp: Option<Stamp>,
}

impl Fingerprint {
    /// For a file that we have just written, and whose hash we know.
    pub fn known(path: &Path, hash: u128) -> io::Result<Self> {
        Ok(Self { hash, stamp: stamp(&path.metadata()?) })
    }

    /// `None` if there is no such file. Links are not followed, and pipes are not opened.
    pub fn of(path: &Path, earlier: Option<&Self>) -> io::Result<Option<Self>> {
        let Some(file) = if_present(path.symlink_metadata())? else { return Ok(None) };
        let stamp = stamp(&file);
        if let Some(same) = earlier.filter(|earlier| stamp.is_some() && earlier.stamp == stamp) {
            return Ok(Some(*same));
        }
        let hash = match file.len() {
            _ if file.is_symlink() => {
                fs::read_link(path).map(|to| xxh3_128(to.as_os_str().as_encoded_bytes()))
            }
            _ if !file.is_file() => Ok(xxh3_128(format!("{:?}", file.file_type()).as_bytes())),
            size @ MAX_HASHED_BYTES.. => Ok(size.into()),
            _ => hash(path),
        };
        Ok(if_present(hash)?.map(|hash| Self { hash, stamp }))
    }

    pub fn is_of_empty_file(&self) -> bool {
        self.hash == xxh3_128(&[])
    }
}

/// A folder's files, by the path that records give them.
pub type Listing = BTreeMap<String, Fingerprint>;

pub fn compare(before: &Listing, after: &Listing) -> Vec<FileChange> {
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let change = |path: &String| {
        let change = match (before.get(path), after.get(path)) {
            (None, _) => FileEvent::Created,
            (_, None) => FileEvent::Removed,
            (Some(old), Some(new)) if old.hash != new.hash => FileEvent::Changed,
            _ => return None,
        };
        Some(FileChange { path: path.clone(), change })
    };
    paths.into_iter().filter_map(change).collect()
}

pub fn hash(path: &Path) -> io::Result<u128> {
    let mut file = File::open(path)?;
    let mut hasher = Xxh3::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.digest128()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// Unlike `fs::copy`, this does not carry over a read-only mode.
pub fn copy(from: &Path, to: &Path) -> io::Result<File> {
    let mut source = File::open(from)?;
    let mut copy = File::create(to)?;
    io::copy(&mut source, &mut copy)?;
    Ok(copy)
}

/// A server's files come and go at any moment.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
