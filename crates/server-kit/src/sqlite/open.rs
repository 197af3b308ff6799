//! Opening a database that already exists.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use crate::address::{is_address, printable};

/// Whether a connection may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    ReadWrite,
}

/// Why a database could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("--db is a database's address, and this server reads only SQLite files")]
    Address,
    #[error("there is no database at {}: give the path of an existing SQLite file", printable(.0))]
    Missing(PathBuf),
    #[error("{0:?} is a folder: give the path of an SQLite file")]
    Folder(PathBuf),
    #[error("{0:?} is not an SQLite database, or is encrypted: give the path of an SQLite file")]
    NotADatabase(PathBuf),
    #[error("{0:?} is damaged or incomplete: copy it again, or restore it from a backup")]
    Damaged(PathBuf),
    #[error(
        "a write to {0:?} was interrupted, and a read-only server cannot roll it back. Keep the \
         -journal file, and read the database once with a program that may write, such as sqlite3"
    )]
    Interrupted(PathBuf),
    #[error(
        "cannot open {}: {reason}. Check the permissions of the file and, for a database \
         in WAL mode, that its folder is writable. On a read-only mount, warehouse and scoped \
         can read it with --immutable",
        printable(.path)
    )]
    Unreadable { path: PathBuf, reason: String },
    #[error(
        "{0:?} holds changes that --immutable would miss. Leave the flag out, or close the program \
         that uses the database, or read it once with a program that may write, such as sqlite3"
    )]
    NotImmutable(PathBuf),
}

/// Opens an existing database, with [`add_functions`](super::add_functions) applied and a busy
/// timeout of five seconds. It never creates one, and never reads `path` as a URI. A
/// leading `~` is [expanded](expand_home).
pub fn open(path: &Path, access: Access) -> Result<Connection, OpenError> {
    let mode = match access {
        Access::ReadOnly => OpenFlags::SQLITE_OPEN_READ_ONLY,
        Access::ReadWrite => OpenFlags::SQLITE_OPEN_READ_WRITE,
    };
    open_with(&expand_home(path), |absolute| connect(absolute, mode))
}

/// As [`open`], for a file that nothing will change: SQLite takes no lock and makes no side file.
pub fn open_immutable(path: &Path) -> Result<Connection, OpenError> {
    let path = expand_home(path);
    for side in ["-wal", "-journal"].map(|suffix| side_file(&path, suffix)) {
        if is_in_use(&side) {
            return Err(OpenError::NotImmutable(side));
        }
    }
    open_with(&path, |absolute| {
        let bytes = absolute.as_os_str().as_encoded_bytes();
        let escaped: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
        let mode = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        connect(Path::new(&format!("file:{escaped}?immutable=1")), mode)
    })
}

/// Whether a write is under way, or was killed and left its journal.
pub fn has_journal(path: &Path) -> bool {
    is_in_use(&side_file(&expand_home(path), "-journal"))
}

/// Rolls back a write that was killed, which no read-only connection can. It is for servers that
/// may write. SQLite leaves a live write alone, and the next read reports any failure.
pub fn recover(path: &Path) {
    if has_journal(path) {
        let _ = open(path, Access::ReadWrite);
    }
}

/// SQLite keeps its side files beside the file that a link leads to.
fn side_file(path: &Path, suffix: &str) -> PathBuf {
    let mut side = fs::canonicalize(path).unwrap_or_else(|_| path.into()).into_os_string();
    side.push(suffix);
    side.into()
}

/// Replaces a leading `~` with the home folder. MCP clients start a server with no shell to do so.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) if !path.exists() => home.join(rest),
        _ => path.to_owned(),
    }
}

/// A log or a journal that SQLite has finished with is missing, empty, or starts with zeros.
fn is_in_use(side_file: &Path) -> bool {
    let mut first = [0];
    side_file.is_file()
        && fs::File::open(side_file).and_then(|mut file| file.read(&mut first)).is_ok()
        && first != [0]
}

fn open_with(
    path: &Path,
    connect: impl FnOnce(&Path) -> rusqlite::Result<Connection>,
) -> Result<Connection, OpenError> {
    let unreadable = |reason: String| OpenError::Unreadable { path: path.into(), reason };
    match fs::metadata(path) {
        Ok(found) if found.is_file() => {}
        Ok(found) if found.is_dir() => return Err(OpenError::Folder(path.into())),
        Ok(_) => return Err(OpenError::NotADatabase(path.into())),
        Err(_) if is_address(path) => return Err(OpenError::Address),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(OpenError::Missing(path.into()));
        }
        Err(error) => return Err(unreadable(error.to_string())),
    }
    // The bundled SQLite honours `file:` and `:memory:` whatever the flags. No absolute path
    // starts with either.
    let absolute = std::path::absolute(path).map_err(|error| unreadable(error.to_string()))?;
    connect(&absolute).map_err(|error| match error.sqlite_error() {
        Some(e) if e.code == ErrorCode::NotADatabase => OpenError::NotADatabase(path.into()),
        Some(e) if e.code == ErrorCode::DatabaseCorrupt => OpenError::Damaged(path.into()),
        Some(e) if e.extended_code.get() == ffi::SQLITE_READONLY_ROLLBACK => {
            OpenError::Interrupted(path.into())
        }
        _ => unreadable(error.to_string()),
    })
}

fn connect(path: &Path, mode: OpenFlags) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, mode | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    super::add_functions(&db)?;
    // SQLite looks at the file only when first asked. A lock is no reason to refuse it.
    db.busy_timeout(Duration::ZERO)?;
    if let Err(error) = db.query_row("PRAGMA schema_version", [], |_| Ok(()))
        && error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
    {
        return Err(error);
    }
    db.busy_timeout(Duration::from_secs(5))?;
    Ok(db)
}
