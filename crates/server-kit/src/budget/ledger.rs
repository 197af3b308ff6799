//! What has been spent, in an SQLite file that outlives the server and that servers can share.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs, io, thread};

use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::limits::Unit;

const FILE_NAME: &str = "budgets.db";

/// "blst", so that no other database is taken for the ledger and written to.
const APPLICATION_ID: i32 = 0x626c_7374;

/// Charges are added up in this many slots for each window, which bounds an account's size.
const SLOTS: i64 = 100;

/// Another process holds the lock for microseconds, so it is tried often.
const LOCK_PAUSE: Duration = Duration::from_millis(1);
const LOCK_TRIES: i32 = 5000;

/// Times are in milliseconds since 1970.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS charges(
      server TEXT, caller TEXT, unit TEXT, slot INTEGER, expires INTEGER, amount INTEGER,
      PRIMARY KEY (server, caller, unit, slot)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS charges_by_expiry ON charges(expires)";

/// Why budgets cannot be kept.
#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("this user has no home folder")]
    NoHome,
    #[error("{0:?} is another program's database")]
    Foreign(PathBuf),
    #[error("{0:?}: {1}")]
    File(PathBuf, io::Error),
    #[error("{0:?}: {1}")]
    Sqlite(PathBuf, rusqlite::Error),
}

pub(super) struct Ledger {
    db: Connection,
    server: String,
    window: i64,
}

/// One caller's charges of one unit. No other process can add to them while this exists.
pub(super) struct Charges<'a> {
    transaction: Transaction<'a>,
    key: (&'a str, &'a str, &'static str),
    window: i64,
    now: i64,
}

impl Ledger {
    /// `place` is a file, or a folder to keep one in.
    pub(super) fn open(
        place: Option<&Path>,
        server: String,
        window: Duration,
    ) -> Result<Self, StateError> {
        let path = match place {
            Some(place) if is_folder(place) => place.join(FILE_NAME),
            Some(file) => file.into(),
            None => state_folder().ok_or(StateError::NoHome)?.join("blastradius").join(FILE_NAME),
        };
        create(&path).map_err(|cause| StateError::File(path.clone(), cause))?;
        match connect(&path) {
            Ok(Some(db)) => Ok(Self { db, server, window: millis(window).max(1) }),
            Ok(None) => Err(StateError::Foreign(path)),
            Err(cause) => Err(StateError::Sqlite(path, cause)),
        }
    }

    pub(super) fn charges<'a>(
        &'a mut self,
        caller: &'a str,
        unit: Unit,
        now: SystemTime,
    ) -> rusqlite::Result<Charges<'a>> {
        Ok(Charges {
            transaction: self.db.transaction_with_behavior(TransactionBehavior::Immediate)?,
            key: (&self.server, caller, unit.name()),
            window: self.window,
            now: millis(now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()),
        })
    }
}

impl Charges<'_> {
    /// What is spent in the window, and how long it is until some of it comes back.
    pub(super) fn spent(&self) -> rusqlite::Result<(u64, Option<Duration>)> {
        let (server, caller, unit) = self.key;
        let start = self.now.saturating_sub(self.window);
        let mut statement = self.transaction.prepare_cached(
            "SELECT coalesce(sum(amount), 0), min(slot) FROM charges
             WHERE (server, caller, unit) = (?, ?, ?) AND slot > ? AND amount > 0",
        )?;
        statement.query_row((server, caller, unit, start), |row| {
            let wait = |oldest: i64| Duration::from_millis(oldest.abs_diff(start));
            Ok((row.get::<_, i64>(0)?.unsigned_abs(), row.get::<_, Option<i64>>(1)?.map(wait)))
        })
    }

    /// The slot of a charge made now. It is never in the past, so nothing comes back early.
    pub(super) fn slot(&self) -> i64 {
        let length = (self.window / SLOTS).max(1);
        (self.now + length - 1) / length * length
    }

    /// Commits. A negative amount gives back part of an earlier charge.
    pub(super) fn add(self, slot: i64, amount: i64) -> rusqlite::Result<()> {
        let (server, caller, unit) = self.key;
        let add = "INSERT INTO charges VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
            SET amount = amount + excluded.amount, expires = max(expires, excluded.expires)";
        let expires = slot.saturating_add(self.window);
        let db = self.transaction;
        db.prepare_cached(add)?.execute((server, caller, unit, slot, expires, amount))?;
        db.prepare_cached("DELETE FROM charges WHERE expires <= ?")?.execute([self.now])?;
        db.commit()
    }
}

fn millis(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

fn is_folder(place: &Path) -> bool {
    place.is_dir() || place.to_string_lossy().ends_with(std::path::is_separator)
}

fn state_folder() -> Option<PathBuf> {
    let named = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let (variable, in_home) = match env::consts::OS {
        "windows" => ("LOCALAPPDATA", r"AppData\Local"),
        "macos" => ("XDG_STATE_HOME", "Library/Application Support"),
        _ => ("XDG_STATE_HOME", ".local/state"),
    };
    named(variable).or_else(|| Some(env::home_dir()?.join(in_home)))
}

/// For its owner alone, since it names the callers. SQLite gives its side files the same mode.
fn create(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// `None` if the file is some other database. It always writes, to prove that it can.
fn connect(path: &Path) -> rusqlite::Result<Option<Connection>> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = Connection::open_with_flags(path, flags)?;
    db.busy_handler(Some(wait_for_lock))?;
    let is_ours = "SELECT application_id = ? OR NOT EXISTS (SELECT 1 FROM sqlite_schema)
        FROM pragma_application_id";
    if !db.query_row(is_ours, [APPLICATION_ID], |row| row.get(0))? {
        return Ok(None);
    }
    // SQLite does not wait here, when two servers start on a new file at once.
    let mut tries = 0..;
    while let Err(error) = db.pragma_update(None, "journal_mode", "WAL") {
        let is_busy = error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
        if !is_busy || !tries.next().is_some_and(wait_for_lock) {
            return Err(error);
        }
    }
    // NORMAL loses no charge when the process is killed, and costs no wait for the disk.
    db.execute_batch(&format!(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 256;
         BEGIN IMMEDIATE; PRAGMA application_id = {APPLICATION_ID}; {SCHEMA}; COMMIT"
    ))?;
    Ok(Some(db))
}

fn wait_for_lock(tries: i32) -> bool {
    thread::sleep(LOCK_PAUSE);
    tries < LOCK_TRIES
}
