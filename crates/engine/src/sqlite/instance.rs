//! The SQLite file that a server acts on, followed through copies.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use blastradius_base::error::{At, Error, Result};
use blastradius_base::files::Fingerprint;
use blastradius_record::{Check, Diff, file};
use blastradius_server_kit::disposable;
use rusqlite::ErrorCode;

use super::connection::SqliteConnection;
use super::large::LargeFile;
use super::moment::{Moment, damage};
use super::snapshot::{self, PARTS, part};
use crate::crossing::{Census, Crossing, RowRule};
use crate::error::SqlError;
use crate::seam::{Database, Instance, Limit, Snapshot};

/// Makes a database at rest, from its name in a trial and its file.
type Keeper = fn(String, PathBuf, &Limit) -> Result<Box<dyn Database>>;

pub(super) struct SqliteInstance {
    live: PathBuf,
    /// The same, if it is large.
    large: Option<LargeFile>,
    size: u64,
    /// Where the copies go.
    private: PathBuf,
    copies_made: u32,
    /// The live file, its WAL and its journal, at the last look.
    parts: [Option<Fingerprint>; 3],
    start: Moment,
    last: Moment,
    rules: Vec<RowRule>,
    crossings: Vec<Crossing>,
    limit: Limit,
    keeper: Keeper,
}

impl SqliteInstance {
    pub(super) fn start(
        start: Moment,
        live: PathBuf,
        private: &Path,
        limit: &Limit,
        keeper: Keeper,
    ) -> Result<Self> {
        let large = start.copy_to(&live)?;
        disposable::mark(&live).at("mark", &live)?;
        Ok(Self {
            size: live.metadata().at("read", &live)?.len(),
            parts: [Some(Fingerprint::known(&live, start.hash).at("read", &live)?), None, None],
            private: private.to_owned(),
            copies_made: 0,
            last: start.clone(),
            start,
            live,
            large,
            rules: Vec::new(),
            crossings: Vec::new(),
            limit: limit.clone(),
            keeper,
        })
    }

    /// Whether the files have changed since the last look. An empty journal says as much as none.
    fn has_changed(&mut self) -> Result<bool> {
        let mut changed = self.large.as_ref().is_some_and(LargeFile::has_changed);
        for (suffix, earlier) in PARTS.iter().zip(&mut self.parts).skip(self.large.iter().count()) {
            let path = part(&self.live, suffix);
            let now = Fingerprint::of(&path, earlier.as_ref()).at("read", &path)?;
            let now = now.filter(|file| !file.is_of_empty_file());
            changed |= now.map(|file| file.hash) != earlier.map(|file| file.hash);
            *earlier = now;
        }
        Ok(changed)
    }

    fn crossed(&self, previous: &Moment, changes: &Diff) -> Result<Vec<Crossing>> {
        let mut crossings = Vec::new();
        for (at, rule) in self.rules.iter().enumerate() {
            if changes.tables.iter().any(|table| table.name == rule.table) {
                let (before, after) =
                    (self.census(previous, rule)?, self.census(&self.last, rule)?);
                crossings.extend(before.crossing_to(&after, at, &rule.table));
            }
        }
        Ok(crossings)
    }

    /// A server may have dropped what the condition reads, or the table itself.
    fn census(&self, moment: &Moment, rule: &RowRule) -> Result<Census> {
        let db = SqliteConnection::open(&moment.path, &self.limit)?;
        match db.census(rule) {
            Err(SqlError::Refused(cause)) if cause.starts_with("no such ") => Ok(db
                .census(&RowRule { condition: "1".to_owned(), ..rule.clone() })
                .unwrap_or_default()),
            counted => counted.map_err(|cause| {
                Error::Server(format!(
                    "cannot tell which rows of {} are forbidden: {cause}",
                    rule.table
                ))
            }),
        }
    }

    fn take_copy(&mut self) -> Result<Moment> {
        self.copies_made += 1;
        let path = self.private.join(format!("{}.db", self.copies_made));
        // A link may lead anywhere, and only our own database may be read.
        if !self.live.symlink_metadata().is_ok_and(|file| file.is_file()) {
            return Ok(Moment {
                path,
                hash: 0,
                unreadable: Some("its file is gone".to_owned()),
                large: None,
            });
        }
        let (large, fault) = match &mut self.large {
            Some(live) => live.snapshot(&path).map(|(copy, fault)| (Some(copy), fault))?,
            None => match snapshot::copy(&self.live, &path) {
                Err(Error::Database { cause, .. }) => (None, Some(cause)),
                copied => copied.map(|()| (None, None))?,
            },
        };
        let unreadable = fault.map(|cause| damage(cause, &path)).transpose()?;
        Ok(Moment { unreadable, ..Moment::of(path, large)? })
    }
}

impl Instance for SqliteInstance {
    fn placeholders(&self) -> Vec<(&'static str, String)> {
        vec![("{db}", self.live.display().to_string())]
    }

    fn size(&self) -> u64 {
        self.size
    }

    /// A name is not enough: anything can be saved under that of a side file.
    fn owns(&self, file: &Path) -> bool {
        let name = file.as_os_str().as_encoded_bytes();
        let magic: &[u8] = match name.strip_prefix(self.live.as_os_str().as_encoded_bytes()) {
            Some(b"") => return true,
            Some(b"-wal") => &[0x37, 0x7f, 0x06],
            Some(b"-journal") => &[0xd9, 0xd5, 0x05, 0xf9],
            Some(b"-shm") => &3_007_000_u32.to_ne_bytes(),
            _ => return false,
        };
        if file.symlink_metadata().is_ok_and(|file| !file.is_file()) {
            return false;
        }
        // One that is gone, empty or not yet written has no header.
        let mut header = Vec::new();
        let _ = File::open(file).and_then(|file| file.take(4).read_to_end(&mut header));
        header.starts_with(magic) || header.iter().all(|byte| *byte == 0)
    }

    fn advance(&mut self) -> Result<Diff> {
        self.crossings.clear();
        if !self.has_changed()? {
            return Ok(Diff::default());
        }
        let now = self.take_copy()?;
        let previous = std::mem::replace(&mut self.last, now);
        let changes = previous.changes_to(&self.last)?;
        self.crossings = self.crossed(&previous, &changes)?;
        let path = previous.path.clone();
        drop(previous);
        if path != self.start.path && path.starts_with(&self.private) {
            // It only frees space early: the whole folder goes at the end.
            let _ = fs::remove_file(path);
        }
        Ok(changes)
    }

    fn watch_rows(&mut self, rules: &[RowRule]) -> Result<()> {
        self.rules = rules.to_vec();
        Ok(())
    }

    fn crossings(&self) -> &[Crossing] {
        &self.crossings
    }

    fn keep(self: Box<Self>, home: &Path) -> Result<Box<dyn Database>> {
        let name = self.live.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if !self.live.symlink_metadata().is_ok_and(|file| file.is_file()) {
            return Err(Error::Server(
                "it removed its database, and made no other in its place".to_owned(),
            ));
        }
        let path = home.join(&name);
        snapshot::copy(&self.live, &path)?;
        (self.keeper)(name, path, &self.limit)
    }

    fn mark_start(&mut self) {
        self.start = self.last.clone();
    }

    fn since_start(&mut self) -> Result<Diff> {
        self.start.changes_to(&self.last)
    }

    fn snapshots(&self) -> Vec<Snapshot> {
        let snapshot = |(name, copy): (&'static str, &Moment)| {
            // A database that was deleted leaves nothing to keep.
            copy.path.exists().then(|| Snapshot { name, path: copy.path.clone(), hash: copy.hash })
        };
        let copies = [(file::BEFORE, &self.start), (file::AFTER, &self.last)];
        copies.into_iter().filter_map(snapshot).collect()
    }

    /// This is the only place where the live file is opened as a database.
    fn faults(&mut self, patience: Duration) -> Result<Vec<(Check, String)>> {
        if self.last.unreadable.is_some() {
            return Ok(Vec::new());
        }
        let take = snapshot::open_as_is(&self.live).and_then(|db| {
            db.busy_timeout(patience)?;
            db.execute_batch("BEGIN EXCLUSIVE; ROLLBACK")
        });
        match take {
            Ok(()) => Ok(Vec::new()),
            Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                let detail = "the server holds a lock that keeps other writers out";
                Ok(vec![(Check::Lock, detail.to_owned())])
            }
            Err(cause) => damage(cause, &self.live).map(|_| Vec::new()),
        }
    }
}
