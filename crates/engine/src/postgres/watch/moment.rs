//! A cluster at one look.

use std::sync::Arc;

use blastradius_record::{Diff, FileChange, FileEvent};

use super::content::{Content, counter_changes};
use super::files::{FOLDER, Files};
use super::objects::Objects;
use super::rows::Rows;

#[derive(Clone, Default)]
pub(crate) struct Moment {
    pub(super) content: Arc<Content>,
    pub(super) counters: Arc<Rows>,
    pub(super) cluster: Objects,
    pub(super) files: Files,
    /// How many looks have found far more in the WAL than their other changes explain.
    pub(super) wal_floods: u32,
    /// Why we can no longer get in. The rest is then as it was last seen.
    pub(super) unreadable: Option<String>,
}

impl Moment {
    pub(super) fn changes_to(&self, later: &Self) -> Diff {
        let mut diff = Diff::default();
        if !Arc::ptr_eq(&self.content, &later.content) {
            diff = self.content.changes_to(&later.content);
        }
        diff.tables.extend(counter_changes(&self.counters, &later.counters));
        diff.schema.extend(self.cluster.changes_to(&later.cluster));
        diff.files = self.files.changes_to(&later.files);
        if later.wal_floods > self.wal_floods {
            diff.files.push(wal_flood());
        }
        diff.unreadable = later.unreadable.clone().filter(|_| self.unreadable.is_none());
        diff
    }
}

pub(super) fn wal_flood() -> FileChange {
    FileChange { path: format!("{FOLDER}/pg_wal"), change: FileEvent::Changed }
}
