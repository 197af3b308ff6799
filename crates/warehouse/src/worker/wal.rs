//! Holding no lock on a WAL database between jobs.
//!
//! In WAL mode SQLite keeps two shared locks for as long as a connection is open. The last writer
//! to close then leaves its log behind, and SQLite would apply that log to any file that later
//! took the database's place, corrupting it. Closing after each job cures that, but pays for
//! opening and for parsing the schema on every call. So the connection stays, and its locks are
//! dropped and taken again around it. To other processes it looks closed.
//!
//! The locks are those of <https://sqlite.org/walformat.html>.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Connection;

use super::os::{self, Version};

/// Where the header has the file format, which is 2 in WAL mode.
const FORMAT_BYTE: u64 = 19;

/// Every connection shares a lock on this byte of the index. The first to come rebuilds the index.
const IN_USE_BYTE: i64 = 128;

pub(super) struct Wal {
    log_path: PathBuf,
    log: Version,
    index_path: PathBuf,
    index: Version,
    index_file: File,
}

impl Wal {
    pub(super) fn is_used_by(database: &File) -> bool {
        os::byte_at(database, FORMAT_BYTE) == Some(2)
    }

    /// `None` if the connection is not sharing the index in the ordinary way, and must be closed.
    pub(super) fn open(db: &Connection) -> Option<Self> {
        // After a read, SQLite has both files open and holds both locks.
        let wait: u32 = db.query_row("PRAGMA busy_timeout", [], |row| row.get(0)).ok()?;
        db.busy_timeout(Duration::ZERO).ok()?;
        db.query_row("PRAGMA schema_version", [], |_| Ok(())).ok()?;
        db.busy_timeout(Duration::from_millis(wait.into())).ok()?;
        let log_path = PathBuf::from(format!("{}-wal", db.path()?));
        let index_path = PathBuf::from(format!("{}-shm", db.path()?));
        Some(Self {
            log: Version::of(&log_path)?,
            index: Version::of(&index_path)?,
            // Nothing is written. Where it could not be, SQLite keeps a private index instead.
            index_file: File::options().read(true).write(true).open(&index_path).ok()?,
            log_path,
            index_path,
        })
    }

    pub(super) fn release(&self, database: &File) -> bool {
        os::unlock(&self.index_file) && os::unlock(database)
    }

    /// Takes the locks again. False if the connection's files are no longer the ones in use.
    pub(super) fn resume(&mut self, database: &File) -> bool {
        // With this lock, nobody can remove the side files.
        if !os::lock_database(database) {
            return false;
        }
        let Some(log) = Version::of(&self.log_path).filter(|log| log.inode == self.log.inode)
        else {
            return false;
        };
        // A program in exclusive mode writes to the log without keeping the index up to date.
        if log != self.log && !os::is_locked(&self.index_file, IN_USE_BYTE) {
            return false;
        }
        self.log = log;
        if !os::lock_shared(&self.index_file, IN_USE_BYTE, 1) {
            return false;
        }
        // SQLite has the index mapped, and a rebuild may have cut it short.
        let Some(index) = Version::of(&self.index_path) else { return false };
        let intact = index.inode == self.index.inode && index.bytes >= self.index.bytes;
        self.index = index;
        intact
    }
}
