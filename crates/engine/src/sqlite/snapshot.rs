//! Copying a database that another process may be writing.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use blastradius_base::error::{At, Error, Result};
use blastradius_base::files::{self, Stamp, if_present, stamp};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, ErrorCode, OpenFlags};

/// The files that hold a database's content, as suffixes of its name.
pub(super) const PARTS: [&str; 3] = ["", "-wal", "-journal"];

pub(super) const KEEPS_CHANGING: &str = "it keeps changing; stop what writes to it";

/// Copies the database with its WAL or journal, and folds them in, so that `to` stands alone.
/// It is left in place when it turns out to be unreadable: it is evidence too.
///
/// `from` is never opened as a database.
pub(super) fn copy(from: &Path, to: &Path) -> Result<()> {
    if copy_files(from, to, 20)? {
        return Ok(());
    }
    Err(io::Error::other(KEEPS_CHANGING)).at("copy", from)
}

/// As [`copy`], for a user's database, whose application may never pause.
///
/// Reading through SQLite comes second because it takes a lock, for which the application's
/// writers must wait unless they use a WAL.
pub(super) fn copy_in_use(from: &Path, to: &Path) -> Result<()> {
    if copy_files(from, to, 2)? {
        return Ok(());
    }
    for suffix in PARTS {
        let torn = part(to, suffix);
        if_present(fs::remove_file(&torn)).at("remove", &torn)?;
    }
    match back_up(&from.canonicalize().at("read", from)?, to) {
        Ok(StepResult::Done) => Ok(()),
        // An application may keep its lock for good, and still pause.
        _ => copy(from, to),
    }
}

/// Gives `false` if the database changed during every try.
fn copy_files(from: &Path, to: &Path, tries: u32) -> Result<bool> {
    // The WAL lies beside the file itself, not beside a link to it.
    let real = from.canonicalize().at("read", from)?;
    if !real.is_file() {
        return Err(io::Error::other("it is not a file")).at("read", from);
    }
    for _ in 0..tries {
        let quiet = stamps(&real);
        for suffix in PARTS {
            copy_part(&part(&real, suffix), &part(to, suffix)).at("copy", from)?;
        }
        // A writer can tear one copy, but not so that a second read agrees with it.
        let untouched = quiet.is_some() && quiet == stamps(&real);
        if untouched
            || hashes(&real, &PARTS).at("read", from)? == hashes(to, &PARTS).at("read", to)?
        {
            fold(to).map_err(|cause| Error::Database { path: from.to_owned(), cause })?;
            return Ok(true);
        }
    }
    Ok(false)
}

/// Copies only the WAL and the journal. Gives `false` if they changed meanwhile.
pub(super) fn copy_logs(from: &Path, to: &Path) -> Result<bool> {
    for suffix in &PARTS[1..] {
        copy_part(&part(from, suffix), &part(to, suffix)).at("copy", from)?;
    }
    Ok(hashes(from, &PARTS[1..]).at("read", from)? == hashes(to, &PARTS[1..]).at("read", to)?)
}

/// Copies every page in one read transaction. Both paths are absolute.
fn back_up(from: &Path, to: &Path) -> rusqlite::Result<StepResult> {
    let source = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    source.busy_timeout(Duration::from_secs(5))?;
    let mut copy = Connection::open(to)?;
    copy.pragma_update(None, "synchronous", "OFF")?;
    Backup::new(&source, &mut copy)?.step(-1)
}

/// Whether it is our machine that failed, and not the file that is damaged.
pub(super) fn is_our_fault(cause: &rusqlite::Error) -> bool {
    use ErrorCode::{CannotOpen, DiskFull, OutOfMemory, SystemIoFailure};
    matches!(cause.sqlite_error_code(), Some(CannotOpen | DiskFull | OutOfMemory | SystemIoFailure))
}

/// Opens one of our own copies. The path is absolute, so SQLite never takes it for a URI.
pub(super) fn open(path: &Path) -> rusqlite::Result<Connection> {
    let db = open_as_is(path)?;
    db.pragma_update(None, "synchronous", "OFF")?;
    Ok(db)
}

/// Neither creates nor reads the file.
pub(super) fn open_as_is(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(path, flags)
}

pub(super) fn part(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

fn copy_part(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_file() || if_present(files::copy(from, to))?.is_none() {
        if_present(fs::remove_file(to))?;
    }
    Ok(())
}

/// `None` if any part was written a moment ago.
fn stamps(database: &Path) -> Option<Vec<Option<Stamp>>> {
    let of = |suffix| part(database, suffix).metadata().map_or(Some(None), |f| stamp(&f).map(Some));
    PARTS.into_iter().map(of).collect()
}

fn hashes(database: &Path, parts: &[&str]) -> io::Result<Vec<Option<u128>>> {
    let hash =
        |path: PathBuf| if path.is_file() { if_present(files::hash(&path)) } else { Ok(None) };
    parts.iter().map(|suffix| hash(part(database, suffix))).collect()
}

/// Reading rolls back a hot journal, and closing checkpoints the WAL.
pub(super) fn fold(path: &Path) -> rusqlite::Result<()> {
    open(path)?.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))
}
