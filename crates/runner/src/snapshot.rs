//! Copying a database that another process may be writing, without opening it.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use xxhash_rust::xxh3::Xxh3;

use crate::error::{At, Error, Result};

/// The files that hold a database's content, as suffixes of its name.
pub(crate) const PARTS: [&str; 3] = ["", "-wal", "-journal"];

/// A file that was written this recently may be written again without its date changing.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// Metadata that vouches for a file's content while it stays the same.
pub(crate) type Stamp = [i64; 6];

/// Copies the database with its WAL or journal, and folds them in, so that `to` stands alone.
/// It is left in place when it turns out to be unreadable: it is evidence too.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    const TRIES: u32 = 20;
    // The WAL lies beside the file itself, not beside a link to it.
    let real = from.canonicalize().at("read", from)?;
    if !real.is_file() {
        return Err(io::Error::other("it is not a file")).at("read", from);
    }
    for _ in 0..TRIES {
        let quiet = stamps(&real);
        for suffix in PARTS {
            copy_part(&part(&real, suffix), &part(to, suffix)).at("copy", from)?;
        }
        // A writer can tear one copy, but not so that a second read agrees with it.
        let untouched = quiet.is_some() && quiet == stamps(&real);
        if untouched || hashes(&real).at("read", from)? == hashes(to).at("read", to)? {
            return fold(to).map_err(|cause| Error::Database { path: from.to_owned(), cause });
        }
    }
    Err(io::Error::other("it keeps changing; stop what writes to it")).at("copy", from)
}

/// Opens one of our own copies. The path is absolute, so SQLite never takes it for a URI.
pub(crate) fn open(path: &Path) -> rusqlite::Result<Connection> {
    let db = open_as_is(path)?;
    db.pragma_update(None, "synchronous", "OFF")?;
    Ok(db)
}

/// Neither creates nor reads the file.
pub(crate) fn open_as_is(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(path, flags)
}

pub(crate) fn stamp(file: &Metadata) -> Option<Stamp> {
    let settled = file.modified().ok()?.elapsed().ok()? > CLOCK_TICK;
    let (size, inode) = (file.size().cast_signed(), file.ino().cast_signed());
    settled.then(|| [size, inode, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()])
}

pub(crate) fn hash_file(path: &Path) -> io::Result<u128> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Xxh3::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.digest128()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// Unlike `fs::copy`, this does not carry over a read-only mode.
pub(crate) fn copy_file(from: &Path, to: &Path) -> io::Result<File> {
    let mut source = File::open(from)?;
    let mut copy = File::create(to)?;
    io::copy(&mut source, &mut copy)?;
    Ok(copy)
}

fn part(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

fn copy_part(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_file() || present(copy_file(from, to))?.is_none() {
        present(fs::remove_file(to))?;
    }
    Ok(())
}

/// `None` if any part was written a moment ago.
fn stamps(database: &Path) -> Option<Vec<Option<Stamp>>> {
    let of = |suffix| part(database, suffix).metadata().map_or(Some(None), |f| stamp(&f).map(Some));
    PARTS.into_iter().map(of).collect()
}

fn hashes(database: &Path) -> io::Result<Vec<Option<u128>>> {
    let hash = |path: PathBuf| if path.is_file() { present(hash_file(&path)) } else { Ok(None) };
    PARTS.iter().map(|suffix| hash(part(database, suffix))).collect()
}

/// Journals come and go at any moment.
fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Reading rolls back a hot journal, and closing checkpoints the WAL.
fn fold(path: &Path) -> rusqlite::Result<()> {
    open(path)?.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))
}
