//! The open database, from one job to the next.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use blastradius_server_kit::sqlite::collations;
use rusqlite::{Connection, ErrorCode};

use super::advice;
use super::call::Call;
use super::failure::Unavailable;
use super::guard::Guarded;
use super::os::Version;
use super::shield::{self, Shield};
use super::wal::Wal;
use crate::settings::Settings;
use crate::wire::Filters;

impl Unavailable {
    /// Call it only with no connection open: see `Source::file`.
    pub(super) fn explain(&self, settings: &Settings) -> String {
        match (self, File::open(&settings.db)) {
            (Self::Sqlite(error), Ok(file)) if is_busy(error) => {
                format!("The query failed: database is locked. {}", advice::locked(&file))
            }
            _ => format!("The database is unavailable. Tell the user: {self}."),
        }
    }
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

pub(super) struct Source {
    db: Guarded,
    pub(super) shield: Option<Shield>,
    /// Whether a job has been answered from it.
    pub(super) is_used: bool,
    /// For looking at locks. Closing any descriptor of a file drops all the POSIX locks that the
    /// process has on it, so this and `wal` must outlive the connections.
    pub(super) file: Arc<File>,
    wal: Option<Wal>,
    /// Tells when the file has been replaced or overwritten. SQLite would not notice, and would go
    /// on answering from the old one.
    version: Option<Version>,
    immutable: bool,
}

impl Source {
    /// Opens the database, waiting at most `wait` for a lock to read its schema.
    pub(super) fn open(settings: &Settings, wait: Duration) -> Result<Self, Unavailable> {
        let version = Version::of(&settings.db);
        let real = settings.open()?;
        let file = Arc::new(File::open(&settings.db)?);
        real.busy_timeout(wait)?;
        let (db, shield) = match settings.restriction() {
            Some(policy) => {
                let (db, shield) = shield::raise(real, policy, settings)?;
                (db, Some(shield))
            }
            None => {
                let db = Guarded::new(real, settings, None)?;
                // The query that needs the schema will say why it cannot be read.
                if db.read_schema(Duration::ZERO).is_ok() {
                    collations::stand_in_for_utf16(&db, &db)?;
                }
                (db, None)
            }
        };
        let immutable = settings.immutable;
        Ok(Self { db, shield, is_used: false, file, wal: None, version, immutable })
    }

    /// The source for a job: the last one if it is still good, or else a new one.
    pub(super) fn ready(
        last: Option<Self>,
        settings: &Settings,
        filters: &Filters,
    ) -> Result<Self, Unavailable> {
        // The old connection closes before the new one opens: see `Source::file`.
        let kept = last.map(|mut last| last.resume(settings).map(|good| good.then_some(last)));
        let source = match kept.transpose()?.flatten() {
            Some(last) => last,
            None => Self::open(settings, settings.limits.lock_wait())?,
        };
        if let (false, Some(shield), Some(policy)) =
            (source.is_used, &source.shield, &settings.policy)
        {
            shield.check_still_filters(filters, policy)?;
        }
        Ok(source)
    }

    fn resume(&mut self, settings: &Settings) -> rusqlite::Result<bool> {
        let same_file = self.wal.as_mut().is_none_or(|wal| wal.resume(&self.file))
            && self.version.is_some()
            && self.version == Version::of(&settings.db);
        if !same_file || self.db.has_temp() {
            return Ok(false);
        }
        self.shield.as_ref().map_or(Ok(true), Shield::begin)
    }

    /// Gives up every lock. `None` if that took closing the database.
    pub(super) fn rest(mut self) -> Option<Self> {
        collations::forget();
        if let Some(shield) = &self.shield {
            shield.end();
        }
        if self.wal.is_none() && !self.immutable && Wal::is_used_by(&self.file) {
            self.wal = Some(self.with_real(Wal::open)?);
        }
        let released = self.wal.as_ref().is_none_or(|wal| wal.release(&self.file));
        released.then_some(self)
    }

    /// What is hidden because the policy does not name it.
    pub(super) fn unreviewed(&self) -> Vec<String> {
        self.shield.as_ref().map(|shield| shield.resolved().unreviewed.clone()).unwrap_or_default()
    }

    fn with_real<T>(&self, work: impl FnOnce(&Connection) -> T) -> T {
        match &self.shield {
            Some(shield) => shield.with_real(work),
            None => work(&self.db),
        }
    }

    pub(super) fn call<'a>(&'a self, settings: &'a Settings) -> Call<'a> {
        Call {
            db: &self.db,
            shield: self.shield.as_ref(),
            file: &self.file,
            limits: &settings.limits,
            names: &settings.names,
        }
    }
}
